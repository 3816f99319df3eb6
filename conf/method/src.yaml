_target_: acdl.SRCClassifier
about: {title: SRC, role: baseline, family: src}
gamma: [0.01, 0.1, 0.3, 0.002]
sparse_error: false # true allows for corrupted or occluded features
normalize: true
preprocessing: auto
standardize: false # `preprocessing` does it, for all methods alike
search:
  ranges:
    gamma: tag(log,interval(0.001,0.5))
