_target_: acdl.LCKSVDClassifier
about: {title: LC-KSVD1, role: baseline, family: lcksvd1}
n_components: null
variant: 1
alpha: [0.0001, 0.1]
n_nonzero: [null, 5]
max_iter: 10
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    alpha: tag(log,interval(0.00001,1))
    n_nonzero: tag(log,range(1,61))
