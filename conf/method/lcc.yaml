_target_: acdl.LCCClassifier
about: {title: Online LCC, role: baseline, family: lcc}
n_components: null
adaptor: [gaussian, euclidean]
alpha: 0.1
sigma: 1.5
n_neighbors: [50, 10]
solver: online
batch_size: 64
max_iter: 5
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    n_neighbors: tag(log,range(3,101))
