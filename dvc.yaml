# A study. Each data set goes features → acdl → baselines → evaluate → report.
# No command edits this file, so add stages as you like. If one of yours makes data for the study,
# name its output under `deps` in `configure`.
vars:
  - conf/pipeline.yaml
params: [conf/pipeline.yaml, conf/dataset, conf/method]
metrics: [data/metrics/pipeline]
plots:
  - data/curves/pipeline: {template: conf/curves.vega.json, x: size, y: accuracy}

stages:
  # Writes a plan for each stage. A plan changes with the stage's settings, data and code, wherever
  # those lie, so it is the stage's one source of change. `acdl plan` says what would be trained.
  configure:
    cmd: acdl stage configure
    always_changed: true
    outs:
      # With `persist`, DVC deletes nothing. A stage removes only files that it wrote.
      - data/settings/pipeline: &in_dvc {persist: true}

  # Splits the data, and fits the extractors. Only `evaluate` reads the test labels.
  features:
    foreach: ${datasets}
    do:
      cmd: acdl stage features pipeline ${item}
      deps:
        - data/settings/pipeline/${item}/features.json
      outs:
        - data/features/${item}: *in_dvc
        - data/labels/${item}: *in_dvc

  # Trains the methods that choose their own size.
  acdl:
    foreach: ${datasets}
    do:
      cmd: acdl stage acdl pipeline ${item}
      deps:
        - data/settings/pipeline/${item}/acdl.json
        - data/features/${item}
      outs:
        - data/fits/${item}/acdl: *in_dvc

  # Trains the others, also at the sizes that those chose.
  baselines:
    foreach: ${datasets}
    do:
      cmd: acdl stage baselines pipeline ${item}
      deps:
        - data/settings/pipeline/${item}/baselines.json
        - data/features/${item}
        - data/fits/${item}/acdl
      outs:
        - data/fits/${item}/baselines: *in_dvc

  evaluate:
    foreach: ${datasets}
    do:
      cmd: acdl stage evaluate pipeline ${item}
      deps:
        - data/settings/pipeline/${item}/evaluate.json
        - data/features/${item}
        - data/fits/${item}
        - data/labels/${item}
      outs:
        - data/results/pipeline/${item}: *in_dvc
        - data/models/${item}: *in_dvc
        - data/metrics/pipeline/${item}.json: *in_dvc

  report:
    foreach: ${datasets}
    do:
      cmd: acdl stage report pipeline ${item}
      deps:
        - data/settings/pipeline/${item}/report.json
        - data/results/pipeline/${item}
      outs:
        - reports/${item}: &in_git {cache: false, persist: true}
        - data/curves/pipeline/${item}.csv: *in_dvc

  summary:
    cmd: acdl stage summary
    deps: [data/settings/pipeline/summary.json, data/results/pipeline, data/curves/pipeline]
    outs:
      - reports/summary/pipeline: *in_git

  # The named sweeps of conf/pipeline.yaml, each with a report of its own.
  sweeps:
    cmd: acdl stage sweeps
    deps: [data/settings/pipeline/sweeps.json]
    outs:
      - data/sweeps/pipeline: *in_dvc
      - reports/sweeps: *in_git

  track:
    cmd: acdl stage track
    always_changed: true # MLflow's store is no output, and may be new or elsewhere
    deps: [reports/summary/pipeline, reports/sweeps]

  toy:
    cmd: acdl stage toy # Fig. 1 of the paper
    deps: [data/settings/pipeline/toy.json]
    outs:
      - reports/toy/figure1.png: *in_git
