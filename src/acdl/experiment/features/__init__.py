"""The stage `features`: splits, validation folds, and extractors fitted on training rows."""
