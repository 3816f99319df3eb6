defaults: [acdl, _self_]
about: {title: ACDL without sum-to-one, role: ablation}
sum_to_one: false
