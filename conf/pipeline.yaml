# What `dvc repro` runs. Names are files of conf/dataset and conf/method.

# Every data set gets the leading methods and its controls.
datasets: [digits, mnist5k_lenet, mnist5k_spm, multiview]
leading: [acdl, acdl_plus]

# These also get the other methods. Sized ones are trained at each size, and at ACDL's.
compared: [digits]
sized: [ksvd, dksvd, lcksvd1, lcksvd2, sdl, fddl, copar, lcc]
unsized: [src, acdl_no_s2o, acdl_no_nn]
