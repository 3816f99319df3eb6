"""Automatic Compact Dictionary Learning (Song, Zhang, Liu, Rahimpour and Qi 2016).

`paper` has the authors' procedure, and `classifier` our version, which needs no settings.
"""
