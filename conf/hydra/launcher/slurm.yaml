# acdl run -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
# The sweep's fits go to Dask workers in jobs like these.
partition: null
account: null
qos: null
constraint: null
array_parallelism: 32 # the most jobs at a time
cpus_per_task: 4 # a worker for each
mem_gb: 16
timeout_min: 240
setup: [] # lines of shell that run first
