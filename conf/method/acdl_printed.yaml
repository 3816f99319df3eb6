# Algorithm 1 as the paper prints it. The paper's data sets give it Table 5's settings.
defaults: [acdl, _self_]
about: {title: ACDL as printed, role: ablation, family: acdl_paper, scales_columns: false, note: ""}
preprocessing: auto
epsilon: [0.6, 0.4, 0.8] # Table 5 has the first two
init: identity
reduction: nearest
radius: [3.0, 1.0, 10.0] # the paper does not say how its features were scaled
search: {by_turns: true}
