defaults:
  - base
  - override /features@_global_.features: surf
title: Synthetic views, SURF words with sparse PCA
credit: Warped from photographs shipped with scikit-learn (danielbuechele and vultilion, CC BY 2.0) and Matplotlib (US Navy).
notes:
  - These views are synthetic. They exercise the extractor, and say nothing of real buildings.
source: {reader: multiview, n_views: 30}
split: {train: 10, repeats: 1, random_rows: true}
controls: [naikal, logistic, lda, nearest, kmeans, rbf_svm]
settings:
  surf: {n_words: 200}
