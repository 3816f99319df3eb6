_target_: acdl.KSVDClassifier
about: {title: K-SVD, role: baseline, family: ksvd}
n_components: null
n_nonzero: [null, 5, 1, 60]
max_iter: 10
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    n_nonzero: tag(log,range(1,61))
