_target_: acdl.models.controls.prototypes.KMeansPrototypes
about: {title: k-means prototypes, role: control, family: kmeans, scales_columns: true}
n_components: null
per_column: [false, true]
whiten: [null, 0.5]
cosine: [false, true]
priors: true # a metric that weighs all classes alike turns it off
