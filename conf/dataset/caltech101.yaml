defaults:
  - base
  - override /features@_global_.features: spm
title: Caltech101, spatial pyramid features, 30% for training
credit: Fei-Fei, Fergus and Perona (CC BY 4.0).
notes:
  - The published figures at 3,060 atoms are for 30 images per class, not for this split.
source: {reader: class_folders}
download:
  folder: caltech101
  urls: [https://data.caltech.edu/records/mzrjq-6wc02/files/]
  files:
    caltech-101.zip: sha256:331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91
expect: {samples: 9144, classes: 102}
split: {train: 0.3, random_rows: true}
sizes: [102, 161, 510]
tuning: {up_to: 161, once_above: 510}
settings:
  # Table 5. On all 3,000 features, one fit of these procedures takes from minutes to hours.
  acdl_paper: {alpha: 0.1, gamma: 10.0, delta: 2.0, preprocessing: discriminant}
published:
  - {method: src, size: 3060, accuracy: 70.7}
  - {method: sdl, size: 3060, accuracy: 75.3}
  - {method: ksvd, size: 3060, accuracy: 73.0}
  - {method: dksvd, size: 3060, accuracy: 73.0}
  - {method: lcksvd1, size: 3060, accuracy: 73.4}
  - {method: lcksvd2, size: 3060, accuracy: 73.6}
  - {method: copar, size: 2048, accuracy: 83.3}
  - {method: acdl_printed, size: 161, accuracy: 76.3}
