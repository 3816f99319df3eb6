_target_: acdl.LRSDLClassifier
about: {title: LRSDL, role: baseline, family: lrsdl}
n_components: null
n_shared: null
alpha: 0.005
beta: 0.05
eta: 0.01
gamma: [0.02, 0.15]
rule: tuned
mean_weight: tuned
max_iter: 10
priors: true # a metric that weighs all classes alike turns it off
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  choices: # the second is DICTOL's rule
    - {rule: global, mean_weight: 0.5}
    - {rule: local, mean_weight: 0.0}
  ranges:
    gamma: tag(log,interval(0.002,0.5))
