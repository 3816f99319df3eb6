# The kernel form of any method (Golts and Elad): rows whose inner products approximate an RBF
# kernel's. Columns are standardised first, so that the default width suits them.
_target_: sklearn.preprocessing.StandardScaler
then:
  _target_: sklearn.kernel_approximation.Nystroem
  kernel: rbf
  gamma: null # 1 / the number of columns
  n_components: 300
