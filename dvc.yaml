# The stages of a study. `configure` resolves its configs into a small file per stage, with hashes
# of the data and the code, so that an edit reruns only what it reaches.
vars:
  - conf/pipeline.yaml
  - {study: pipeline, root: ., reports: reports, drawing: src/acdl/experiment/reporting}

# For `dvc exp show` and `dvc params diff`. These have no say in what reruns.
params: [conf/method, conf/features]

stages:
  configure:
    wdir: ${root}
    cmd: acdl stage configure ${study}
    always_changed: true
    deps: [conf]
    outs:
      - data/settings/${study}: {cache: false}

  features:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage features ${study} ${item}
      deps:
        - data/settings/${study}/${item}/features.json
      outs:
        - data/features/${item}: {cache: false}

  train:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage train ${study} ${item} --reports ${reports}
      deps:
        - data/settings/${study}/${item}/train.json
        - data/features/${item}
      outs:
        - data/models/${item}: &kept {cache: false, persist: true}
        - ${reports}/${item}/results: *kept
        - data/trained/${study}/${item}.json: *kept

  report:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage report ${study} ${item} --reports ${reports}
      deps:
        - ${reports}/${item}/results
        - ${drawing}
      outs:
        - ${reports}/${item}/README.md: *kept

  collect:
    wdir: ${root}
    cmd: acdl stage collect ${study} --reports ${reports}
    deps:
      - data/trained/${study}
      - conf/${study}.yaml
    outs:
      - reports/summary/${study}/results: *kept

  summary:
    wdir: ${root}
    cmd: acdl stage summary ${study}
    deps:
      - reports/summary/${study}/results
      - ${drawing}
    outs:
      - reports/summary/${study}/README.md: *kept

  track:
    wdir: ${root}
    cmd: acdl stage track ${study} --reports ${reports}
    always_changed: true
    deps:
      - reports/summary/${study}/README.md

  metrics:
    cmd: acdl stage metrics ${study}
    deps:
      - reports/summary/${study}/results
    metrics:
      - data/metrics
    plots:
      - data/curves.csv: {template: conf/curves.vega.json, x: size, y: accuracy}

  toy:
    cmd: acdl stage toy ${study}
    deps:
      - conf/dataset/toy.yaml
      - src/acdl/coding
      - src/acdl/experiment/runners/toy.py
      - src/acdl/models/acdl
      - src/acdl/models/ksvd.py
    outs:
      - reports/toy/figure1.png: *kept
