_target_: acdl.models.acdl.ACDLClassifier
about: {title: ACDL, role: automatic, family: acdl}
alpha: 0.1
gamma: 20.0
delta: 2.0
epsilon: [0.4, 0.6, 0.8, 0.9] # it sets the size, so each value is a point of the curve
sum_to_one: true
nonnegative: true
init: tuned
reduction: tuned
radius: tuned # the method depends on the features' scale; null keeps theirs
max_atoms: 4000
max_iter: tuned
tol: 0.001
search:
  curve: epsilon
  choices:
    - {init: exact, reduction: nearest, radius: 3.0, max_iter: 15}
    - {init: exact, reduction: nearest, radius: 1.0, max_iter: 15}
    - {init: identity, reduction: nearest, radius: 3.0, max_iter: 15} # Algorithm 1 as printed
    - {init: random, reduction: pairs, radius: 10.0, max_iter: 50} # the authors' demo
