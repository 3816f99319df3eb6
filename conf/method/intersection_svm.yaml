_target_: acdl.models.controls.histograms.IntersectionSVM
about: {title: Intersection-kernel SVM, role: control, family: intersection_svm}
C: [10.0, 1.0, 100.0]
preprocessing: none # it reads the features for what they mean
