# Algorithm 1 as the paper prints it.
defaults: [acdl, _self_]
about: {title: ACDL as printed, role: ablation}
init: identity
reduction: nearest
radius: [3.0, 10.0, 1.0, null]
max_iter: 50
