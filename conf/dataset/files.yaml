# Your own data. Start a file of your own with `defaults: [files]`, and set `source`.
defaults: [base]
source:
  reader: files
  path: null # a table, or a folder or zip of images
  label: null # the column or variable of classes; for images also folder, folder:2 or name:REGEX
  test: null # a separate test set
  groups: null # a column whose equal values must stay on one side of every split, or as for label
  group_pattern: null # a regular expression that finds the group in each of those values
  time: null # a column that puts the rows in order, and is no feature
  fold_column: null # a column that names each row's fold, and is no feature
  ignore: []
  include: [] # features, though they look like a clock, an id or a copy of the label
  categorical: [] # columns whose numbers are codes of categories
  header: null # false for a table without one; true if it has one that looks like data
  header_rows: null # how many rows the header has, if more than one
  sheet: null # of a workbook; null is the first visible one
  encoding: utf-8 # of a text table
  zip_encoding: utf-8 # of the names in a zip
  decimal: null # "." or ","
  variable: null # the matrix of features in an NPZ or MATLAB file
  samples: null # rows or columns
