_target_: acdl.ProtoNNClassifier
about: {title: ProtoNN, role: baseline, family: protonn}
n_components: null
n_dimensions: null
gamma: [2.0, 1.0]
loss: cross_entropy
density: 1.0
learning_rate: [0.03, 0.003]
max_iter: 1000
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    gamma: tag(log,interval(0.3,5))
    learning_rate: tag(log,interval(0.001,0.1))
