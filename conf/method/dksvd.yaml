_target_: acdl.DKSVDClassifier
about: {title: D-KSVD, role: baseline, family: dksvd}
n_components: null
beta: [0.001, 1.0]
n_nonzero: [null, 5]
max_iter: 10
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    beta: tag(log,interval(0.0001,10))
    n_nonzero: tag(log,range(1,61))
