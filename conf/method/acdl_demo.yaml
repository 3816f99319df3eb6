# The procedure of the authors' demo.
defaults: [acdl_printed, _self_]
about: {title: "ACDL, the demo's procedure"}
epsilon: 0.4
init: random
reduction: pairs
