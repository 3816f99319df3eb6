# For those who have the images: set source.path.
defaults:
  - bmw
  - override /features@_global_.features: surf
title: BMW, from images
credit: Naikal, Yang and Sastry.
notes:
  - Camera 2 at even vantage points gives the 160 training images; all others are the test set.
source: {reader: bmw_images}
download: null
expect: {samples: 1600, classes: 20}
