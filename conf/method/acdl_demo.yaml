# The procedure of the authors' demo.
defaults: [acdl_printed, _self_]
about: {title: "ACDL, the demo's procedure"}
epsilon: [0.6, 0.4, 0.7]
init: random
reduction: pairs
alternate: false
