defaults:
  - bmw
  - override /features@_global_.features: roots
title: BMW, square roots of all words' frequencies
controls: [logistic, lda, nearest, kmeans, rbf_svm]
published: []
