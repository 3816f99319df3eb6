# The suite's development part, for `make suite`. pipeline.yaml describes the keys.
problems: development
leading: [acdl_plus, mlp, boosting]
overrides: [dataset.split.repeats=1]
preface: >-
  The suite's development part. ACDL+'s defaults were chosen on these problems, so its figures here
  are optimistic.
