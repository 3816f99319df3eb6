_target_: acdl.models.controls.histograms.HistogramNeighbour
about: {title: Naikal's ℓ1 neighbour, role: control, family: naikal}
preprocessing: none # it reads the features for what they mean
