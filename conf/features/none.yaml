# The same, but the baselines get the features as they are.
_target_: null
preprocess: false
