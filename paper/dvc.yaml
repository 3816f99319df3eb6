# The stages of ../dvc.yaml on the paper's data sets. They have a file of their own so that a bare
# `dvc repro` needs no download. A test keeps the two alike.
vars:
  - ../conf/paper.yaml
  - root: ..
    stage: python -m acdl.experiment.runners.stages paper
    settings: data/settings/paper
    results: data/results/paper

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

  # Section 4.5: ACDL's accuracy and size over γ and ε.
  map:
    wdir: ${root}
    cmd:
      - >-
        acdl run -m dataset=mnist dataset.split.repeats=3 method=acdl
        method.gamma=5,10,15,20,25,30 method.epsilon=0.2,0.4,0.6,0.8 hydra.sweep.dir=data/map
      - mkdir -p reports/map && cp data/map/map.png data/map/runs.csv reports/map/
    deps:
      - ${settings}/mnist/features.json
      - ${settings}/mnist/train-acdl.json
    outs:
      - reports/map/map.png: {cache: false}
      - reports/map/runs.csv: {cache: false}
