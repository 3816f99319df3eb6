_target_: acdl.DPLClassifier
about: {title: DPL, role: baseline, family: dpl}
n_components: null
tau: 0.05
alpha: [0.003, 0.0001]
gamma: [0.0001, 0.01]
max_iter: 10
priors: true # a metric that weighs all classes alike turns it off
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    alpha: tag(log,interval(0.00001,0.03))
    gamma: tag(log,interval(0.00001,0.1))
