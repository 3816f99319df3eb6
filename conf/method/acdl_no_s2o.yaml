defaults: [acdl, _self_]
about: {title: ACDL without sum-to-one, role: ablation, variant_of: acdl}
sum_to_one: false
