defaults:
  - base
  - override /features@_global_.features: pixels
title: Fashion-MNIST, the first 5,000 images
credit: Xiao, Rasul and Vollgraf (2017), MIT licence.
source: {reader: idx}
download:
  folder: fashion_mnist
  urls: [https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/]
  files:
    train-images-idx3-ubyte.gz: md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d
    train-labels-idx1-ubyte.gz: md5:25c81989df183df01b3e8a0aad5dffbe
    t10k-images-idx3-ubyte.gz: md5:bef4ecab320f06d8554ea6380940ec79
    t10k-labels-idx1-ubyte.gz: md5:bb300cfdad3c16e7a12a480ee83cd310
expect: {samples: 70000, classes: 10}
split: {first: 5000, repeats: 1, random_rows: true}
sizes: [20, 50, 150]
