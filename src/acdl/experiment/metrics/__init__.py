"""The stage `evaluate`: from predictions and test labels to results, and their form on disk."""
