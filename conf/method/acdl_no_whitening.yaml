defaults: [acdl, _self_]
about: {title: ACDL without whitening, role: ablation, variant_of: acdl}
whiten: false
