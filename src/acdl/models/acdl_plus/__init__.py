"""ACDL+: metric, reduction path, task-driven tuning and the choice of size."""
