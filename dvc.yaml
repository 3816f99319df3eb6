# `configure` resolves conf/ into one small file per stage, with a hash of the code that the stage
# imports. So an edit to a setting, to your data or to the source reruns only what it reaches.
vars:
  - conf/pipeline.yaml
  - {suite: pipeline, root: ., stage: python -m acdl.experiment.runners.stages}

# For `dvc exp show` and `dvc params diff`. These have no say in what reruns.
params: [conf/method, conf/features]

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
        - data/features/${item}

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
        - data/models/${item}: {persist: true}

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
        - data/results/${suite}/${item}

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

  toy:
    cmd: ${stage} ${suite} toy
    deps:
      - data/settings/${suite}/toy.json
    metrics:
      - reports/toy/metrics.json: {cache: false}
    plots:
      - reports/toy/figure1.png: {cache: false}
