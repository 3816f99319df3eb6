# The stages of ../dvc.yaml on the paper's data sets. They have a file of their own so that a bare
# `dvc repro` needs no download. A test keeps the two alike. Nothing here is in DVC's cache, or every
# `dvc exp run` and `dvc checkout` would complain of outputs that were never made.
vars:
  - ../conf/paper.yaml
  - {suite: paper, root: .., stage: python -m acdl.experiment.runners.stages}

stages:
  configure:
    wdir: ${root}
    cmd: ${stage} ${suite} configure
    always_changed: true
    deps: [conf]
    outs:
      - data/settings/${suite}: {cache: false}

  features:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} ${suite} features ${item}
      deps:
        - data/settings/${suite}/${item}/features.json
      outs:
        - data/features/${item}: {cache: false}

  train:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} ${suite} train ${item}
      deps:
        - data/settings/${suite}/${item}/train.json
        - data/features/${item}
      outs:
        # Kept, so that only the methods that changed are trained again.
        - data/models/${item}: {persist: true, cache: false}

  evaluate:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} ${suite} evaluate ${item}
      deps:
        - data/settings/${suite}/${item}/evaluate.json
        - data/features/${item}
        - data/models/${item}
      outs:
        - data/results/${suite}/${item}: {cache: false}

  report:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: ${stage} ${suite} report ${item}
      deps:
        - data/settings/${suite}/${item}/report.json
        - data/results/${suite}/${item}
      outs:
        - reports/${item}/README.md: {cache: false}
        - reports/${item}/summary.csv: {cache: false}
        - reports/${item}/summary.tex: {cache: false}
        - reports/${item}/table.csv: {cache: false}
        - reports/${item}/table.md: {cache: false}
        - reports/${item}/table.tex: {cache: false}
        - reports/${item}/results.csv: {cache: false}
        - reports/${item}/timings.csv: {cache: false}
        - reports/${item}/accuracy.pdf: {cache: false}
        - reports/${item}/numbers.pdf: {cache: false}
        - reports/${item}/pictures: {cache: false}
      metrics:
        - reports/${item}/metrics.json: {cache: false}
      plots:
        - reports/${item}/accuracy.png: {cache: false}
        - reports/${item}/numbers.png: {cache: false}
        - reports/${item}/curves.csv:
            {cache: false, template: conf/curves.vega.json, x: size, y: accuracy, title: "${item}"}

  summary:
    wdir: ${root}
    cmd: ${stage} ${suite} summary
    deps:
      - data/settings/${suite}/summary.json
      - data/results/${suite}
    outs:
      - reports/summary/${suite}: {cache: false}

  track:
    wdir: ${root}
    cmd: ${stage} ${suite} track
    always_changed: true
    deps:
      - data/settings/${suite}/track.json
      - data/results/${suite}
      - reports/summary/${suite}

  # Section 4.5: ACDL's accuracy and size over γ and ε.
  map:
    wdir: ${root}
    cmd: >-
      acdl run -m dataset=mnist dataset.split.repeats=3 method=acdl
      method.init=random method.reduction=pairs method.radius=null
      method.gamma=5,10,15,20,25,30 method.epsilon=0.2,0.4,0.6,0.8
      hydra.sweep.dir=reports/map
    deps:
      - data/settings/${suite}/mnist/features.json
      - data/settings/${suite}/mnist/train.json
    outs:
      - reports/map/map.png: {cache: false}
      - reports/map/runs.csv: {cache: false}
