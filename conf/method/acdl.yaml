_target_: acdl.models.acdl.ACDLClassifier
about: {title: ACDL, role: automatic, family: acdl}
alpha: 0.1
gamma: 20.0
delta: 2.0
epsilon: 0.4
sum_to_one: true
nonnegative: true
init: random
reduction: pairs
# The method depends on the features' scale, so validation chooses one. null keeps theirs.
radius: [3.0, 10.0, 1.0, null]
max_atoms: 4000
max_iter: 50
tol: 0.001
