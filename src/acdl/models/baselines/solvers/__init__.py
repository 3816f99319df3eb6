"""The numerical steps that several baselines share."""
