# The stages of a study. Each data set goes features → acdl → baselines → evaluate → report.
# `configure` resolves the configs into a plan for each stage, which also covers the installed code
# and libraries. Below each "Found by", it lists the files that the stage reads. Add yours above it.
vars:
  - conf/pipeline.yaml
  - {study: pipeline, root: ., file: dvc.yaml, reports: reports}

metrics: [data/metrics/pipeline]
plots:
  - data/curves/pipeline: {template: conf/curves.vega.json, x: size, y: accuracy}

stages:
  configure:
    wdir: ${root}
    cmd: acdl stage configure ${study} --file ${file} --reports ${reports}
    always_changed: true
    params:
      - conf/${study}.yaml:
    outs:
      - data/settings/${study}: &in_dvc {cache: true}

  features:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage features ${study} ${item}
      deps:
        - data/settings/${study}/${item}/features.json
        # Found by `configure` for features:
        - src/acdl/_numerics
        - src/acdl/_utils
        - src/acdl/datasets
        - src/acdl/experiment/building.py
        - src/acdl/experiment/config
        - src/acdl/experiment/features
        - src/acdl/experiment/keys.py
        - src/acdl/experiment/metrics
        - src/acdl/experiment/records.py
        - src/acdl/experiment/schema.py
        - src/acdl/experiment/scores.py
        - src/acdl/experiment/store.py
        - src/acdl/experiment/workflows/against.py
        - src/acdl/experiment/workflows/stages
        - src/acdl/features
        - src/acdl/models/base.py
        - src/acdl/models/sizes.py
        - src/acdl/models/weights.py
        - src/acdl/storage
        - src/acdl/tables
      params:
        - conf/dataset/digits.yaml:
        - conf/dataset/mnist5k_lenet.yaml:
        - conf/dataset/mnist5k_spm.yaml:
        - conf/dataset/multiview.yaml:
        - conf/features/lenet.yaml:
        - conf/features/sparse_pca.yaml:
        - conf/features/spm.yaml:
        - conf/features/surf.yaml:
      outs:
        # The stage finds here what it has done before, and removes what is no longer wanted.
        - data/features/${item}: &store {cache: true, persist: true}
        - data/labels/${item}: *in_dvc

  acdl:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage acdl ${study} ${item}
      deps:
        - data/settings/${study}/${item}/acdl.json
        - data/features/${item}
        # Found by `configure` for acdl:
        - src/acdl/_numerics
        - src/acdl/_utils
        - src/acdl/coding
        - src/acdl/experiment/building.py
        - src/acdl/experiment/features
        - src/acdl/experiment/fitting
        - src/acdl/experiment/keys.py
        - src/acdl/experiment/metrics
        - src/acdl/experiment/records.py
        - src/acdl/experiment/schema.py
        - src/acdl/experiment/scores.py
        - src/acdl/experiment/store.py
        - src/acdl/experiment/workflows/stages
        - src/acdl/models/acdl
        - src/acdl/models/acdl_plus
        - src/acdl/models/base.py
        - src/acdl/models/explaining.py
        - src/acdl/models/preprocessing.py
        - src/acdl/models/self_validating.py
        - src/acdl/models/sizes.py
        - src/acdl/models/sparse_projection.py
        - src/acdl/models/weights.py
        - src/acdl/storage
      params:
        - conf/method/acdl.yaml:
        - conf/method/acdl_no_nn.yaml:
        - conf/method/acdl_no_s2o.yaml:
        - conf/method/acdl_plus.yaml:
        - conf/pipeline.yaml: [methods]
      outs:
        - data/fits/${item}/acdl: *store

  baselines:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage baselines ${study} ${item}
      deps:
        - data/settings/${study}/${item}/baselines.json
        - data/features/${item}
        - data/fits/${item}/acdl
        # Found by `configure` for baselines:
        - src/acdl/_numerics
        - src/acdl/_utils
        - src/acdl/coding
        - src/acdl/experiment/building.py
        - src/acdl/experiment/features
        - src/acdl/experiment/fitting
        - src/acdl/experiment/keys.py
        - src/acdl/experiment/metrics
        - src/acdl/experiment/records.py
        - src/acdl/experiment/schema.py
        - src/acdl/experiment/scores.py
        - src/acdl/experiment/store.py
        - src/acdl/experiment/workflows/stages
        - src/acdl/models/base.py
        - src/acdl/models/baselines/base.py
        - src/acdl/models/baselines/copar.py
        - src/acdl/models/baselines/fddl.py
        - src/acdl/models/baselines/ksvd.py
        - src/acdl/models/baselines/sdl.py
        - src/acdl/models/baselines/solvers
        - src/acdl/models/baselines/src.py
        - src/acdl/models/controls
        - src/acdl/models/lcc.py
        - src/acdl/models/preprocessing.py
        - src/acdl/models/sizes.py
        - src/acdl/models/weights.py
        - src/acdl/storage
      params:
        - conf/method/copar.yaml:
        - conf/method/dksvd.yaml:
        - conf/method/fddl.yaml:
        - conf/method/kmeans.yaml:
        - conf/method/ksvd.yaml:
        - conf/method/lcc.yaml:
        - conf/method/lcksvd1.yaml:
        - conf/method/lcksvd2.yaml:
        - conf/method/lda.yaml:
        - conf/method/logistic.yaml:
        - conf/method/naikal.yaml:
        - conf/method/nearest.yaml:
        - conf/method/network.yaml:
        - conf/method/rbf_svm.yaml:
        - conf/method/sdl.yaml:
        - conf/method/src.yaml:
        - conf/pipeline.yaml: [methods]
      outs:
        - data/fits/${item}/baselines: *store

  evaluate:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage evaluate ${study} ${item} --reports ${reports}
      deps:
        - data/settings/${study}/${item}/evaluate.json
        - data/features/${item}
        - data/fits/${item}/acdl
        - data/fits/${item}/baselines
        - data/labels/${item}
        # Found by `configure` for evaluate:
        - src/acdl/_numerics
        - src/acdl/_utils
        - src/acdl/experiment/features
        - src/acdl/experiment/fitting
        - src/acdl/experiment/metrics
        - src/acdl/experiment/records.py
        - src/acdl/experiment/schema.py
        - src/acdl/experiment/scores.py
        - src/acdl/experiment/store.py
        - src/acdl/experiment/workflows/stages
        - src/acdl/storage
      outs:
        - ${reports}/${item}/results: &in_git {cache: false, persist: true}
        - data/models/${item}: *in_dvc
        - data/metrics/${study}/${item}.json: *in_dvc

  report:
    foreach: ${datasets}
    do:
      wdir: ${root}
      cmd: acdl stage report ${study} ${item} --reports ${reports}
      deps:
        - data/settings/${study}/report.json
        - ${reports}/${item}/results
        # Found by `configure` for report:
        - src/acdl/_utils
        - src/acdl/experiment/metrics
        - src/acdl/experiment/records.py
        - src/acdl/experiment/reporting
        - src/acdl/experiment/schema.py
        - src/acdl/experiment/scores.py
        - src/acdl/experiment/workflows/stages
      outs:
        - ${reports}/${item}/README.md: *in_git
        - ${reports}/${item}/accuracy.png: *in_git
        - ${reports}/${item}/numbers.png: *in_git
        - ${reports}/${item}/pictures: {cache: false}
        - ${reports}/${item}/ablations.csv: *in_dvc
        - ${reports}/${item}/ablations.md: *in_dvc
        - ${reports}/${item}/ablations.tex: *in_dvc
        - ${reports}/${item}/accuracy.pdf: *in_dvc
        - ${reports}/${item}/curves.csv: *in_dvc
        - ${reports}/${item}/macros.tex: *in_dvc
        - ${reports}/${item}/metrics.json: *in_dvc
        - ${reports}/${item}/numbers.pdf: *in_dvc
        - ${reports}/${item}/preprocessing.md: *in_dvc
        - ${reports}/${item}/preprocessing.tex: *in_dvc
        - ${reports}/${item}/results.csv: *in_dvc
        - ${reports}/${item}/summary.csv: *in_dvc
        - ${reports}/${item}/summary.md: *in_dvc
        - ${reports}/${item}/summary.tex: *in_dvc
        - ${reports}/${item}/table.csv: *in_dvc
        - ${reports}/${item}/table.md: *in_dvc
        - ${reports}/${item}/table.tex: *in_dvc
        - ${reports}/${item}/timings.csv: *in_dvc
        - data/curves/${study}/${item}.csv: *in_dvc

  summary:
    wdir: ${root}
    cmd: acdl stage summary ${study} --reports ${reports}
    deps:
      - data/settings/${study}/summary.json
      - data/metrics/${study}
      # Found by `configure` for summary:
      - reports/digits/results
      - reports/mnist5k_lenet/results
      - reports/mnist5k_spm/results
      - reports/multiview/results
      - src/acdl/_utils
      - src/acdl/experiment/metrics
      - src/acdl/experiment/records.py
      - src/acdl/experiment/reporting
      - src/acdl/experiment/schema.py
      - src/acdl/experiment/scores.py
      - src/acdl/experiment/workflows/stages
    outs:
      - reports/summary/${study}/results: *in_git
      - reports/summary/${study}/README.md: *in_git
      - reports/summary/${study}/numbers.png: *in_git
      - reports/summary/${study}/ranks.png: *in_git
      - reports/summary/${study}/ablations.csv: *in_dvc
      - reports/summary/${study}/ablations.md: *in_dvc
      - reports/summary/${study}/ablations.tex: *in_dvc
      - reports/summary/${study}/macros.tex: *in_dvc
      - reports/summary/${study}/numbers.pdf: *in_dvc
      - reports/summary/${study}/pairs.csv: *in_dvc
      - reports/summary/${study}/ranks.csv: *in_dvc
      - reports/summary/${study}/ranks.md: *in_dvc
      - reports/summary/${study}/ranks.pdf: *in_dvc
      - reports/summary/${study}/ranks.tex: *in_dvc
      - reports/summary/${study}/report.pdf: *in_dvc
      - reports/summary/${study}/results.csv: *in_dvc
      - reports/summary/${study}/table.csv: *in_dvc
      - reports/summary/${study}/table.md: *in_dvc
      - reports/summary/${study}/table.tex: *in_dvc
      - reports/summary/${study}/timings.csv: *in_dvc

  track:
    wdir: ${root}
    cmd: acdl stage track ${study} --reports ${reports}
    always_changed: true # MLflow's store is no output, and may be new or elsewhere
    deps:
      - reports/summary/${study}/results
      - data/curves/${study}

  toy:
    cmd: acdl stage toy
    deps:
      - conf/acdl.yaml
      # Found by `configure` for toy:
      - src/acdl/_numerics
      - src/acdl/_utils
      - src/acdl/coding
      - src/acdl/datasets
      - src/acdl/experiment/building.py
      - src/acdl/experiment/config
      - src/acdl/experiment/metrics
      - src/acdl/experiment/records.py
      - src/acdl/experiment/reporting
      - src/acdl/experiment/schema.py
      - src/acdl/experiment/scores.py
      - src/acdl/experiment/workflows/stages
      - src/acdl/features
      - src/acdl/models/acdl
      - src/acdl/models/base.py
      - src/acdl/models/baselines/base.py
      - src/acdl/models/baselines/ksvd.py
      - src/acdl/models/baselines/solvers
      - src/acdl/models/explaining.py
      - src/acdl/models/preprocessing.py
      - src/acdl/models/sizes.py
      - src/acdl/models/weights.py
      - src/acdl/tables
    params:
      - conf/dataset/toy.yaml:
      - conf/method/acdl_demo.yaml:
      - conf/method/acdl_printed.yaml:
      - conf/method/lcksvd2.yaml:
    outs:
      - reports/toy/figure1.png: *in_git
