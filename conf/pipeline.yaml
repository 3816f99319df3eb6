# The study that `dvc repro` runs. Names are options of conf/dataset and conf/method.
datasets: [digits, mnist5k_lenet, mnist5k_spm, multiview]

# Each data set also gets its own `controls`.
methods: [
  acdl, acdl_plus, lcksvd2, sdl, fddl, ksvd, dksvd, lcksvd1, copar, lcc, src, acdl_no_s2o, acdl_no_nn,
]

# Methods that are not for every data set.
only_on:
  ksvd: [digits]
  dksvd: [digits]
  lcksvd1: [digits]
  copar: [digits]
  lcc: [digits]
  src: [digits]
  acdl_no_s2o: [digits]
  acdl_no_nn: [digits]

variants: {} # for ablations, such as {fddl_local: {of: fddl, set: {rule: local}}}
trials: null # each method's budget of settings to try; null tries its lists
preprocessing: null # null lets validation choose; or none, standardize, whiten or discriminant
highlight: [acdl_plus, acdl] # these stand out in figures, and the first is tested against all others
overrides: [] # for every data set, as on the command line: [dataset.split.repeats=5]
sweeps: {} # by name, as `acdl run -m` takes them: {noise: "method=sdl dataset.corruption.noise=0,1"}
preface: "" # the first paragraph of the report across data sets
