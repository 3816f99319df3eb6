_target_: acdl.models.controls.linear.ShrinkageLDA
about: {title: Shrinkage LDA, role: control, family: lda, scales_columns: true}
per_column: [false, true]
shrinkage: [0.5, 0.1, 0.9, 0.01, 0.99, 0.0001]
search: {by_turns: true} # one setting at a time, twice over
