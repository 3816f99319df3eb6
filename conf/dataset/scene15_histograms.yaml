defaults:
  - scene15
  - override /features@_global_.features: spm_histograms
title: Scene15, Lazebnik's histograms
notes: []
sizes: [15, 45, 122]
split: {repeats: 2}
controls: [intersection_svm, logistic, lda, nearest, kmeans, rbf_svm]
published:
  - {method: intersection_svm, size: null, accuracy: 81.4}
