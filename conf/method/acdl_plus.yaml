_target_: acdl.models.plus.classifier.ACDLPlusClassifier
about: {title: ACDL+, role: automatic, family: acdl_plus}
n_components: auto
class_weight: null
whiten: true
tune: true
