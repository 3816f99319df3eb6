"""Benchmark sources, users' files and splits. Internal."""
