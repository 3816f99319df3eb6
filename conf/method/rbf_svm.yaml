_target_: acdl.models.controls.svm.RbfSVM
about: {title: RBF-SVM, role: control, family: rbf_svm, scales_columns: true}
per_column: [false, true]
C: [10.0, 1.0]
gamma: [1.0, 0.3, 3.0]
