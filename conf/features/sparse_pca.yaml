# For histograms of words. `then` chains a further step.
_target_: acdl.features.SparsePCASelector
n_components: 2
sparsity: 0.3
then:
  _target_: acdl.features._plain.UnitLength
  power: 1.0
