# What `make paper` runs. pipeline.yaml describes the keys.
datasets:
  - mnist
  - bmw
  - scene15
  - scene15_dinov2
  - caltech101
  - caltech101_dinov2
leading: [acdl, acdl_plus]

compared: [mnist, bmw, scene15, scene15_dinov2, caltech101, caltech101_dinov2]
sized: [ksvd, dksvd, lcksvd1, lcksvd2, sdl, fddl, copar, lcc]
unsized: [src, acdl_demo]
# The paper ablates on BMW. On thousands of features, each ablation would take hours.
also:
  bmw: [acdl_no_s2o, acdl_no_nn]
  mnist: [acdl_no_s2o, acdl_no_nn]
preface: >-
  ACDL+'s constants were first found with these test sets in view, and its step for wide data
  answers a loss seen on Caltech101. So its rank here is optimistic.
