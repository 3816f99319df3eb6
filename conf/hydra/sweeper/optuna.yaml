# acdl run -m hydra/sweeper=optuna method=sdl 'method.purity=interval(0,2)'
n_trials: 20
direction: maximize # the validation score; [maximize, minimize] also seeks a small size
params: {} # the settings to search, if they are not on the command line
sampler:
  seed: 0
