# acdl run -m hydra/launcher=joblib hydra.launcher.n_jobs=4 ...
# The sweep's fits share this many processes, as in joblib: -1 is one for each core.
n_jobs: -1
# Hydra's plugin has these too. They have no effect here.
backend: loky
prefer: processes
require: null
verbose: 0
timeout: null
pre_dispatch: 2*n_jobs
batch_size: auto
temp_folder: null
max_nbytes: null
mmap_mode: r
