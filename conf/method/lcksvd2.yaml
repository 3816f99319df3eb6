_target_: acdl.models.ksvd.LCKSVDClassifier
about: {title: LC-KSVD2, role: baseline, family: lcksvd2}
n_components: null
variant: 2
alpha: 0.01
beta: [0.1, 4.0]
n_nonzero: [null, 5]
max_iter: 10
normalize: true
