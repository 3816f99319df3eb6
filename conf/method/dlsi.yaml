_target_: acdl.DLSIClassifier
about: {title: DLSI, role: baseline, family: dlsi}
n_components: null
alpha: [0.02, 0.15]
eta: [0.005, 0.05]
max_iter: 10
priors: true # a metric that weighs all classes alike turns it off
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    alpha: tag(log,interval(0.002,0.5))
    eta: tag(log,interval(0.0005,0.5))
