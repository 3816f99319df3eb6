# For tables: standardise the columns if that validates better, but only for methods that do not
# scale columns themselves.
_target_: null
standardise: true
