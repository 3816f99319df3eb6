"""Automatic Compact Dictionary Learning (Song, Zhang, Liu, Rahimpour and Qi 2016)."""

from acdl.models.acdl.classifier import ACDLClassifier

__all__ = ["ACDLClassifier"]
