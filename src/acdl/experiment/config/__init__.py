"""Hydra's configs in, specs out."""
