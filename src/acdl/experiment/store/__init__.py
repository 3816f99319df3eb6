"""Features, models and results on disk, so that work resumes and stages can be apart."""
