# The procedure of the authors' demo, at one ε. The paper's data sets give it Table 5's settings.
defaults: [acdl, _self_]
about: {title: "ACDL, the demo's procedure", role: ablation, family: acdl_demo}
epsilon: 0.4
init: random
reduction: pairs
radius: [3.0, 10.0, 1.0, null]
max_iter: 50
