_target_: acdl.models.fddl.FDDLClassifier
about: {title: FDDL, role: baseline, family: fddl}
n_components: null
alpha: 0.005
beta: 0.05
gamma: [0.02, 0.15]
rule: [global, local]
mean_weight: 0.5
max_iter: 10
normalize: true
