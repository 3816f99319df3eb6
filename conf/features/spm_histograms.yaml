# Lazebnik's form, for the intersection kernel.
defaults: [spm, _self_]
n_words: 400
pooling: histogram
step: 8
