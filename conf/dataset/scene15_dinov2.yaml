defaults:
  - scene15
  - override /features@_global_.features: backbone
title: Scene15, DINOv2-small features
notes: []
sizes: [15, 45, 122, 450]
published: []
