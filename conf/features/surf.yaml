defaults:
  - sparse_pca@then
  - _self_
_target_: acdl.features.SurfWords
n_words: 1000
max_keypoints: 1000
max_side: 640
