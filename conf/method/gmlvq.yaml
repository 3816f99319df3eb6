_target_: acdl.GMLVQClassifier
about: {title: GMLVQ, role: baseline, family: gmlvq}
n_components: null
n_dimensions: null
steepness: [10.0, 2.0]
max_iter: [60, 10]
class_weight: null
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    steepness: tag(log,interval(0.5,50))
    max_iter: tag(log,range(5,201))
