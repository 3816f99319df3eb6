defaults:
  - caltech101_30_per_class
  - override /features@_global_.features: backbone
title: Caltech101, DINOv2-small features, 30 per class for training
notes: [Up to 15 images of each class are tested.]
split: {max_per_class: 45}
