_target_: acdl.models.controls.prototypes.NearestNeighbour
about: {title: 1-NN, role: control, family: nearest, scales_columns: true}
per_column: [false, true]
