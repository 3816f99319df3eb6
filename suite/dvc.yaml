# The suite's two parts, each to one report across its problems. One stage takes all of a part's
# problems from their files to their results. It keeps its work, so it goes on where it stopped.
vars:
  - parts: [suite_development, suite_report]
    stage: python -m acdl.experiment.runners.stages

stages:
  configure:
    foreach: ${parts}
    do:
      wdir: ..
      cmd: ${stage} ${item} configure
      always_changed: true
      deps: [conf]
      outs:
        - data/settings/${item}: {cache: false}

  study:
    foreach: ${parts}
    do:
      wdir: ..
      cmd: ${stage} ${item} study
      deps:
        - data/settings/${item}/study.json
      outs:
        - data/studies/${item}: {cache: false, persist: true}
        - data/results/${item}: {cache: false}

  summary:
    foreach: ${parts}
    do:
      wdir: ..
      cmd: ${stage} ${item} summary
      deps:
        - data/settings/${item}/summary.json
        - data/results/${item}
      outs:
        - reports/summary/${item}: {cache: false}
