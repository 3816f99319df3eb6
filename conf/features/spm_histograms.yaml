# Lazebnik's form, for the intersection kernel. Her step of 8 pixels validated worse.
defaults: [spm, _self_]
n_words: 400
pooling: histogram
patch_size: 16
step: 4
