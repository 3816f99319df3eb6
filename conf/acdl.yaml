# One experiment. The data set comes last, so that it can choose its own features.
defaults:
  - _self_
  - features: auto
  - method: acdl_plus
  - dataset: digits
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweeper:
    params: {} # OmegaConf cannot merge a command line's into null
  job:
    name: acdl
