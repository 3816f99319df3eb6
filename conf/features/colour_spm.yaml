# The default for your own pictures. Colour counts as much as helps on the training pictures.
defaults: [spm, _self_]
colour: auto
