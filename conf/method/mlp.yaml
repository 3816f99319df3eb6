_target_: acdl.models.controls.network.HiddenLayer
about: {title: One hidden layer, role: control, family: mlp, scales_columns: true}
n_components: null # hidden units
per_column: [false, true]
alpha: [1.0, 0.1, 10.0]
max_iter: 150
