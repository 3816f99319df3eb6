_target_: acdl.models.controls.linear.Logistic
about: {title: Logistic regression, role: control, family: logistic, scales_columns: true}
per_column: [false, true]
C: [300.0, 10.0, 0.3, 10000.0, 0.01]
search: {by_turns: true} # one setting at a time, twice over
