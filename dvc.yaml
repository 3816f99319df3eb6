# `configure` resolves conf/ into one small file per stage, with a hash of the code that the stage
# imports. So an edit to a setting, to your data or to the source reruns only what it reaches.
# paper/dvc.yaml repeats these stages for the lists in conf/paper.yaml.
vars:
  - conf/pipeline.yaml
  - root: .
    stage: python -m acdl.experiment.runners.stages pipeline
    settings: data/settings/pipeline
    results: data/results/pipeline # apart, or `track` would pull in the other suite

stages:
  configure:
    wdir: ${root}
    cmd: ${stage} configure
    always_changed: true
    deps: [conf]
    outs:
      - ${settings}: {cache: false}

  fetch:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} fetch ${item}
      deps:
        - ${settings}/${item}/fetch.json
      outs:
        - data/raw/${item}.npz

  features:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} features ${item}
      deps:
        - ${settings}/${item}/features.json
        - data/raw/${item}.npz
      outs:
        - data/features/${item}

  train:
    matrix: {dataset: "${datasets}", method: "${leading}"}
    <<: &training
      wdir: ${root}
      cmd: ${stage} train ${item.dataset} ${item.method}
      deps:
        - ${settings}/${item.dataset}/train-${item.method}.json
        - data/features/${item.dataset}
      outs:
        - data/models/${item.dataset}/${item.method}

  train_unsized:
    matrix: {dataset: "${compared}", method: "${unsized}"}
    <<: *training

  train_sized:
    matrix: {dataset: "${compared}", method: "${sized}"}
    <<: *training
    deps:
      - ${settings}/${item.dataset}/train-${item.method}.json
      - data/features/${item.dataset}
      - data/models/${item.dataset}/acdl/size.json

  controls:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} controls ${item}
      deps:
        - ${settings}/${item}/controls.json
        - data/features/${item}
        - data/models/${item}/acdl/size.json
      outs:
        - data/models/${item}/controls

  evaluate:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} evaluate ${item}
      deps:
        - ${settings}/${item}/evaluate.json
        - data/features/${item}
        - data/models/${item}
      outs:
        # Kept, so that only the models that changed are tested again.
        - ${results}/${item}: {persist: true}

  report:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} report ${item}
      deps:
        - ${settings}/${item}/report.json
        - ${results}/${item}
      outs:
        - reports/${item}/README.md: {cache: false}
        - reports/${item}/results.csv: {cache: false}
      metrics:
        - reports/${item}/metrics.json: {cache: false}
      plots:
        - reports/${item}/accuracy.png: {cache: false}

  track:
    wdir: ${root}
    cmd: ${stage} track
    always_changed: true
    deps:
      - ${settings}/track.json
      - ${results}

  toy:
    cmd: ${stage} toy
    deps:
      - ${settings}/toy.json
    metrics:
      - reports/toy/metrics.json: {cache: false}
    plots:
      - reports/toy/figure1.png: {cache: false}
