# What `make paper` runs. pipeline.yaml describes the keys.
datasets: [mnist, bmw, scene15, scene15_dinov2, caltech101, caltech101_dinov2]
methods: [
  acdl, acdl_plus, ksvd, dksvd, lcksvd1, lcksvd2, sdl, fddl, copar, lcc, src,
  acdl_printed, acdl_demo, acdl_no_s2o, acdl_no_nn,
]
# The paper ablates on BMW. On thousands of features, each ablation would take hours.
only_on:
  acdl_no_s2o: [bmw, mnist]
  acdl_no_nn: [bmw, mnist]
preface: >-
  ACDL+'s constants were first found with these test sets in view, and its step for wide data
  answers a loss seen on Caltech101. So its rank here is optimistic.
