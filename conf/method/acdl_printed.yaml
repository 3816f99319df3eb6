# Algorithm 1 as the paper prints it.
defaults: [acdl, _self_]
about: {title: ACDL as printed, role: ablation}
init: identity
reduction: nearest
