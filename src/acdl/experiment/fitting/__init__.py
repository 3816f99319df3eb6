"""The stages `acdl` and `baselines`. Its modules call each other in this order:

scheduling → workers or cluster → unit → fitter → restarts → tuning → views
"""
