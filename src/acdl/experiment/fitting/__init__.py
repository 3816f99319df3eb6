"""The stages `acdl` and `baselines`: scheduling → unit → fitter → tuning."""
