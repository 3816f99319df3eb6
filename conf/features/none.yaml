# The data are features already.
_target_: null
