# The suite's report part, for `make suite`. pipeline.yaml describes the keys.
datasets: [
  satimage, optdigits, mfeat-factors, mfeat-morphological, jm1, diabetes, ilpd, vote, breast-w,
  autos, banknote-authentication, BASEHOCK, warpPIE10P, Prostate-GE,
]
methods: [acdl_plus, acdl, lcksvd2, sdl, fddl, dlsi, lrsdl, dpl, gmlvq, protonn, mlp, boosting]
preface: The suite's report part. No default was chosen on these problems.
