_target_: acdl.LCKSVDClassifier
about: {title: LC-KSVD2, role: baseline, family: lcksvd2}
n_components: null
variant: 2
alpha: 0.0001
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
