"""scikit-learn estimators. Internal: the public ones are exported by `acdl`."""
