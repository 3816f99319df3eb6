# The suite's report part: `make suite PART=report`.
# The steps are those of ../../dvc.yaml, with one stage for each data set.
vars:
  - ../../conf/suite_report.yaml

stages:
  configure:
    wdir: ../..
    cmd: acdl stage configure suite_report --reports data/reports
    always_changed: true
    outs:
      - data/settings/suite_report: &local {cache: false, persist: true}

  report:
    foreach: ${datasets}
    do:
      wdir: ../..
      cmd:
        - acdl stage features suite_report ${item} --reports data/reports
        - acdl stage acdl suite_report ${item} --reports data/reports
        - acdl stage baselines suite_report ${item} --reports data/reports
        - acdl stage evaluate suite_report ${item} --reports data/reports
        - acdl stage report suite_report ${item} --reports data/reports
      deps:
        - data/settings/suite_report/${item}
      outs:
        # With `cache: true` here, `dvc push` shares these four.
        - data/features/${item}: &shared {cache: false, persist: true}
        - data/fits/${item}: *shared
        - data/models/${item}: *shared
        - data/results/suite_report/${item}: *shared
        - data/reports/${item}: *local

  summary:
    wdir: ../..
    cmd: acdl stage summary suite_report
    deps: [data/settings/suite_report/summary.json, data/results/suite_report]
    outs:
      - reports/summary/suite_report: *local

  track:
    wdir: ../..
    cmd: acdl stage track suite_report --reports data/reports
    always_changed: true
    deps: [reports/summary/suite_report]
