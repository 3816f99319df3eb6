_target_: acdl.models.controls.svm.RbfSVM
about: {title: RBF-SVM, role: control, family: rbf_svm, scales_columns: true}
per_column: [false, true]
whiten: [null, 0.9, 0.5, 0.1] # the shrinkage of the scatter within classes
gamma: [1.0, 0.3, 3.0, 0.1, 10.0, 0.03, 30.0, 0.01]
C: [10.0, 1.0, 100.0, 0.1, 1000.0]
search: {by_turns: true} # one setting at a time, twice over
