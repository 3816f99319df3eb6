_target_: acdl.SDLClassifier
about: {title: SDL, role: baseline, family: sdl}
n_components: null
n_neighbors: null
purity: 0.5
n_nonzero: [null, 5, 1, 60]
normalize: true
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    n_nonzero: tag(log,range(1,61))
