defaults: [base]
title: The toy problem of Fig. 1
source: {reader: toy}
settings:
  acdl_paper: {alpha: 0.1, gamma: 1.0, delta: 1.0, epsilon: 0.4, radius: null}
  lcksvd2: {n_components: 3, n_nonzero: 1, beta: 0.1}
