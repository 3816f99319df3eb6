# The data are features already. Validation chooses each method's preprocessing.
_target_: null
