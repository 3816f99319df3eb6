# acdl run -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
# Set MLFLOW_TRACKING_URI to a server: SQLite is not safe on a network file system.
defaults:
  - submitit_slurm

cpus_per_task: 4
mem_gb: 16
timeout_min: 240
array_parallelism: 32
setup:
  - export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
