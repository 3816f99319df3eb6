defaults: [files]
title: Extended Yale B, 32×32 pixels
credit: Images by Georghiades, Belhumeur and Kriegman (2001), and Lee, Ho and Kriegman (2005); this copy is from DarrenZZhang/BDLRR.
source: {variable: fea, label: gnd}
download:
  folder: yaleb
  urls:
    - https://raw.githubusercontent.com/DarrenZZhang/BDLRR/fc6b9142531d88f0f460f754196cb7b83be39674/Datasets/
  files:
    YaleB_32x32.mat: sha256:3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99
expect: {samples: 2414, classes: 38}
image_shape: [32, 32]
image_order: F
split: {train: 32, random_rows: true}
sizes: [38, 152, 570]
