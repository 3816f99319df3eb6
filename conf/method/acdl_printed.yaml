# Algorithm 1 as the paper prints it. The paper's data sets give it Table 5's settings.
_target_: acdl.PaperACDL
about: {title: ACDL as printed, role: ablation, family: acdl_paper}
epsilon: [0.6, 0.4, 0.8] # Table 5 has the first two
alpha: 0.1
gamma: 20.0
delta: 2.0
init: identity
reduction: nearest
alternate: true
sum_to_one: true
nonnegative: true
radius: [3.0, 1.0, 10.0] # the paper does not say how its features were scaled
max_iter: 50
tol: 0.001
max_atoms: 4000
class_weight: null
preprocessing: auto
search: {by_turns: true}
