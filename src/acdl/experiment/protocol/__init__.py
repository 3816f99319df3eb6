"""Extract, tune, train and evaluate: written once, for every runner."""
