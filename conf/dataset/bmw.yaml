defaults:
  - base
  - override /features@_global_.features: sparse_pca
title: BMW, SURF words with sparse PCA
credit: Images by Naikal, Yang and Sastry; histograms by Lam and Kim (ppnathan/SPCA).
notes:
  - The histograms are not those of ACDL's authors. The paper's rule (camera 2, even vantage
    points) gives 160 training images, not the 320 that it states. The other cameras' 1,280 are
    the test set, so repeats differ only in their seeds.
source: {reader: bmw_histograms}
download:
  folder: bmw
  urls:
    - https://raw.githubusercontent.com/ppnathan/SPCA/7a957041543892b13d804045c90eb562d41aee09/FeatureSelection/
  files:
    raw_features.mat: sha256:f0663f474f361ca4d8ccef93e8cc5957435d89ced5d3c3a5641a5fde29dd2d20
    test_histogram.mat: sha256:4c440072720a6f7bb6a8c145d8dc0e606a9f7fe2a3f9bf4e62504d94f6b43d8e
expect: {samples: 1440, classes: 20}
split: {random_rows: true}
sizes: [20, 40, 80, 160]
controls: [naikal, logistic, lda, nearest, kmeans, rbf_svm]
settings:
  acdl_paper: {alpha: 0.1, gamma: 20.0, delta: 2.0} # Table 5
published:
  - {method: naikal, size: null, accuracy: 84.5}
  - {method: fddl, size: 320, accuracy: 74.0}
  - {method: sdl, size: 200, accuracy: 90.8}
  - {method: sdl, size: 109, accuracy: 90.1}
  - {method: copar, size: 200, accuracy: 69.5}
  - {method: copar, size: 100, accuracy: 73.8}
  - {method: lcksvd1, size: 200, accuracy: 89.9}
  - {method: lcksvd1, size: 109, accuracy: 89.8}
  - {method: lcksvd2, size: 200, accuracy: 90.4}
  - {method: lcksvd2, size: 109, accuracy: 89.7}
  - {method: acdl_printed, size: 109, accuracy: 90.2}
  # These two are for the paper's procedure. Ours stand beside them.
  - {method: acdl_no_s2o, size: 127, accuracy: 81.0}
  - {method: acdl_no_nn, size: 80, accuracy: 76.0}
