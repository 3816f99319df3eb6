# The dictionary baselines do not whiten, so this shows how much of ACDL's lead is left without it.
defaults: [acdl, _self_]
about: {title: ACDL without whitening, role: ablation, variant_of: acdl}
whiten: false
