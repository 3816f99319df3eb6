_target_: acdl.models.controls.boosting.Boosting
about: {title: Gradient boosting, role: control, family: boosting, scales_columns: true}
min_samples_leaf: [20, 4]
max_leaf_nodes: [31, 6]
learning_rate: 0.1
l2_regularization: 0.1
max_iter: 100
