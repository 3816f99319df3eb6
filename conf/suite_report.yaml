# The suite's report part, for `make suite`. pipeline.yaml describes the keys.
problems: report
leading: [acdl_plus, acdl, lcksvd2, sdl, fddl, dlsi, lrsdl, dpl, gmlvq, protonn, mlp, boosting]
preface: The suite's report part. No default was chosen on these problems.
