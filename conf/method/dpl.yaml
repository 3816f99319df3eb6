_target_: acdl.models.dpl.DPLClassifier
about: {title: DPL, role: baseline, family: dpl}
n_components: null
tau: 0.05
alpha: [0.003, 0.0001]
gamma: [0.0001, 0.01]
max_iter: 10
normalize: true
standardize: false # `features` does it, for all methods alike
