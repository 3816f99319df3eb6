# The paper's study: `make paper`.
# The steps are those of ../dvc.yaml, with one stage for each data set.
vars:
  - ../conf/paper.yaml

stages:
  configure:
    wdir: ..
    cmd: acdl stage configure paper
    always_changed: true
    outs:
      - data/settings/paper: &local {cache: false, persist: true}

  report:
    foreach: ${datasets}
    do:
      wdir: ..
      cmd:
        - acdl stage features paper ${item}
        - acdl stage acdl paper ${item}
        - acdl stage baselines paper ${item}
        - acdl stage evaluate paper ${item}
        - acdl stage report paper ${item}
      deps:
        - data/settings/paper/${item}
      outs:
        # With `cache: true` here, `dvc push` shares these four.
        - data/features/${item}: &shared {cache: false, persist: true}
        - data/fits/${item}: *shared
        - data/models/${item}: *shared
        - data/results/paper/${item}: *shared
        - reports/${item}: *local

  summary:
    wdir: ..
    cmd: acdl stage summary paper
    deps: [data/settings/paper/summary.json, data/results/paper]
    outs:
      - reports/summary/paper: *local

  track:
    wdir: ..
    cmd: acdl stage track paper
    always_changed: true
    deps: [reports/summary/paper]
