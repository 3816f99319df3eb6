_target_: acdl.features.SpatialPyramid
n_words: 1024
pooling: max
n_levels: 3
n_components: 3000
patch_size: [16, 24, 32]
step: 6
coding: llc
max_side: 300
