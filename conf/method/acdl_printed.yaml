# Algorithm 1 as the paper prints it. The paper's data sets give it Table 5's settings.
defaults: [acdl, _self_]
about: {title: ACDL as printed, role: ablation, family: acdl_paper, scales_columns: false, note: ""}
epsilon: 0.6
init: identity
reduction: nearest
radius: [3.0, 10.0, 1.0, null] # the paper does not say how its features were scaled
