_target_: acdl.COPARClassifier
about: {title: DL-COPAR, role: baseline, family: copar}
n_components: null
n_shared: null
alpha: 0.005
eta: 0.01
gamma: [0.02, 0.15]
rule: [global, local]
max_iter: 10
priors: true # a metric that weighs all classes alike turns it off
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    gamma: tag(log,interval(0.002,0.5))
