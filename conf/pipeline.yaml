# What `dvc repro` runs. Names are options of conf/dataset and conf/method.
# Every data set gets the leading methods and its controls.
datasets: [digits, mnist5k_lenet, mnist5k_spm, multiview]
leading: [acdl, acdl_plus, lcksvd2, sdl, fddl]

# These also get the other methods: those that take a size, and those that do not.
compared: [digits]
sized: [ksvd, dksvd, lcksvd1, copar, lcc]
unsized: [src, acdl_no_s2o, acdl_no_nn]

also: {} # further methods for one data set: {multiview: [gmlvq]}
problems: null # development or report: also that part of suite_problems.yaml
overrides: [] # for every data set, as on the command line: [dataset.split.repeats=5]
preface: "" # the first paragraph of the report across data sets
