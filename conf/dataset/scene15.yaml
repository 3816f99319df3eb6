defaults:
  - base
  - override /features@_global_.features: spm
title: Scene15, spatial pyramid features
credit: Lazebnik, Schmid and Ponce (2006), building on Oliva and Torralba, and Fei-Fei and Perona.
notes:
  - The published figures very likely rest on precomputed features, and are not comparable.
source: {reader: class_folders}
download:
  folder: scene15
  urls:
    - https://web.archive.org/web/20070829035029/http://www-cvr.ai.uiuc.edu/ponce_grp/data/scene_categories/
  files:
    scene_categories.zip: md5:58828019197b2ad0a7efb472e7a85c2a
expect: {samples: 4485, classes: 15}
split: {train: 100, random_rows: true}
sizes: [15, 45, 122, 450]
tuning: {up_to: 122}
settings:
  acdl_paper: {alpha: 0.1, gamma: 5.0, delta: 2.0} # Table 5
published:
  - {method: fddl, size: 317, accuracy: 73.5}
  - {method: fddl, size: 170, accuracy: 54.1}
  - {method: copar, size: 1024, accuracy: 85.4}
  - {method: lcksvd1, size: 450, accuracy: 90.4}
  - {method: lcksvd2, size: 450, accuracy: 92.9}
  - {method: dksvd, size: 450, accuracy: 89.1}
  - {method: sdl, size: 450, accuracy: 84.7}
  - {method: sdl, size: 122, accuracy: 93.0}
  - {method: acdl_printed, size: 122, accuracy: 93.6}
