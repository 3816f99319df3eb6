# Every data set starts from these keys.
title: null
credit: null
notes: []

source:
  reader: files
  path: null # your own copy: a file, a folder or an archive
download: null # {folder: its name in ACDL_MIRROR, urls: [base addresses], files: {name: checksum}}
expect: null # {samples: N, classes: C}, checked after reading

split:
  train: 0.7 # a fraction, or a count per class; unused if the data come with a test set
  repeats: 3
  sample: null # keep one division and one extractor, and draw this many training rows per repeat
  first: null # train on only the first rows
  max_per_class: null # use at most this many samples of a class, for training and test together
  min_per_class: null # leave out classes with fewer samples
  max_train: null # bounds on the two parts, which scikit-learn's train_test_split then draws
  max_test: null
  folds: null # this many stratified folds, in place of random splits
  time_order: false # train on the earlier rows, and test on `repeats` stretches of the later ones
  random_rows: false # true splits at random even where rows that lie together are alike

sizes: null # atoms for the methods that take a size; null is 1, 2, 4 and 8 per class
tuning:
  metric: accuracy # or balanced_accuracy or macro_f1: chooses settings, and ranks the methods
  candidates: null # try only this many settings, spread over each grid
  up_to: null # larger sizes reuse the settings chosen at the last size up to this
  once_above: null # larger sizes are trained on the first split only
controls: [logistic, lda, nearest, kmeans, rbf_svm]

settings: {} # by method family or features name; they override those files' values
published: [] # {method, size, accuracy}: cited in the report; the method also trains at that size
