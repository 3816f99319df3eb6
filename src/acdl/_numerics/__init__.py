"""Compilation, linear algebra, k-means, folds and threads."""
