defaults:
  - scene15
  - override /features@_global_.features: backbone
title: Scene15, DINOv2-small features
notes: []
published: []
