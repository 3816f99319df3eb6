# The suite's development part: `make suite PART=development`.
# The steps are those of ../../dvc.yaml, with one stage for each data set.
vars:
  - ../../conf/suite_development.yaml

stages:
  configure:
    wdir: ../..
    cmd: acdl stage configure suite_development --reports data/reports
    always_changed: true
    outs:
      - data/settings/suite_development: &local {cache: false, persist: true}

  report:
    foreach: ${datasets}
    do:
      wdir: ../..
      cmd:
        - acdl stage features suite_development ${item} --reports data/reports
        - acdl stage acdl suite_development ${item} --reports data/reports
        - acdl stage baselines suite_development ${item} --reports data/reports
        - acdl stage evaluate suite_development ${item} --reports data/reports
        - acdl stage report suite_development ${item} --reports data/reports
      deps:
        - data/settings/suite_development/${item}
      outs:
        # With `cache: true` here, `dvc push` shares these four.
        - data/features/${item}: &shared {cache: false, persist: true}
        - data/fits/${item}: *shared
        - data/models/${item}: *shared
        - data/results/suite_development/${item}: *shared
        - data/reports/${item}: *local

  summary:
    wdir: ../..
    cmd: acdl stage summary suite_development
    deps: [data/settings/suite_development/summary.json, data/results/suite_development]
    outs:
      - reports/summary/suite_development: *local

  track:
    wdir: ../..
    cmd: acdl stage track suite_development --reports data/reports
    always_changed: true
    deps: [reports/summary/suite_development]
