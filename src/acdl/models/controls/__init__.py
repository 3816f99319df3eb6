"""Classifiers without a learned dictionary, which stand beside them in every comparison."""
