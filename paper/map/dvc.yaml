# Section 4.5: ACDL's accuracy and size over γ and ε, by the authors' demo, with all else fixed.
stages:
  map:
    wdir: ../..
    cmd:
      - >-
        acdl run -m dataset=mnist dataset.split.repeats=3 method=acdl_demo
        method.gamma=5,10,15,20,25,30 method.epsilon=0.2,0.4,0.6,0.8
        method.radius=3 method.preprocessing=none hydra.sweep.dir=multirun/map
      - cp multirun/map/map.png multirun/map/runs.csv reports/map
    deps:
      - data/settings/paper/mnist/acdl.json
      - data/features/mnist
    outs:
      - reports/map/map.png: {cache: false, persist: true}
      - reports/map/runs.csv: {cache: false, persist: true}
