_target_: acdl.models.dlsi.DLSIClassifier
about: {title: DLSI, role: baseline, family: dlsi}
n_components: null
alpha: [0.02, 0.15]
eta: [0.005, 0.05]
max_iter: 10
normalize: true
standardize: false # `features` does it, for all methods alike
