_target_: acdl.models.gmlvq.GMLVQClassifier
about: {title: GMLVQ, role: baseline, family: gmlvq}
n_components: null
n_dimensions: null
steepness: [10.0, 2.0]
max_iter: [60, 10]
standardize: false # `features` does it, for all methods alike
