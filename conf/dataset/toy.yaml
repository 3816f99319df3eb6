defaults: [base]
title: The toy problem of Fig. 1
source: {reader: toy}
split: {random_rows: true} # its points are independent, though listed cluster by cluster
settings:
  acdl_paper: {alpha: 0.1, gamma: 1.0, delta: 1.0, epsilon: 0.4, radius: null, preprocessing: none}
  lcksvd2: {n_components: 3, n_nonzero: 1, beta: 0.1}
