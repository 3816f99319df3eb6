# What `make paper` runs. pipeline.yaml describes the keys.
datasets: [mnist, bmw, scene15, scene15_dinov2, caltech101, caltech101_dinov2]
methods: [
  acdl, acdl_plus, ksvd, dksvd, lcksvd1, lcksvd2, sdl, fddl, copar, lcc, src,
  acdl_printed, acdl_demo, acdl_no_s2o, acdl_no_nn, acdl_no_whitening,
]
# The paper ablates on BMW. On thousands of features, the other variants are very slow.
only_on:
  acdl_no_s2o: [bmw, mnist]
  acdl_no_nn: [bmw, mnist]
  acdl_demo: [bmw, mnist]
  acdl_printed: [bmw, mnist, scene15]
  acdl_no_whitening: [bmw, mnist, scene15, caltech101]
preface: >-
  Some of these test sets were in view when the defaults of ACDL and ACDL+ were chosen, so their
  ranks here are optimistic: see "What was in view" in reports/README.md.
