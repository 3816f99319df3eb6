_target_: acdl.models.copar.COPARClassifier
about: {title: DL-COPAR, role: baseline, family: copar}
n_components: null
n_shared: null
alpha: 0.005
eta: 0.01
gamma: [0.02, 0.15]
rule: [global, local]
max_iter: 10
normalize: true
standardize: false # `features` does it, for all methods alike
