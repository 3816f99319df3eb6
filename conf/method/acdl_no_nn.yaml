defaults: [acdl, _self_]
about: {title: ACDL without non-negativity, role: ablation, variant_of: acdl}
nonnegative: false
