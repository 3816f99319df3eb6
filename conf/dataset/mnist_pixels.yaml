defaults:
  - mnist
  - override /features@_global_.features: pixels
title: MNIST, pixels
notes: []
split: {sample: null, repeats: 1}
sizes: [50, 100, 200, 400]
tuning: {candidates: 1}
controls: [logistic, lda, nearest, kmeans, rbf_svm]
published: []
