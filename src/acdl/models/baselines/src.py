"""Sparse-representation classification (Wright, Yang, Ganesh, Sastry and Ma 2009)."""

from acdl._utils.checks import check_positive
from acdl._utils.types import Array
from acdl.models.baselines.solvers.residuals import ResidualClassifier


class SRCClassifier(ResidualClassifier):
    """Minimise ‖y − xD‖² + γ‖x‖₁ over all training samples D; the best-fitting class wins.

    Nothing is trained. The penalty stands in for the paper's bound on the residual. Prediction
    holds an n_samples × n_samples Gram matrix.

    Parameters
    ----------
    gamma : float
        The ℓ1 penalty, for rows of unit length.
    standardize : "auto" or bool
        First give every column the same deviation. "auto" does so where their units differ.
    normalize : bool
        Scale each row to unit length first.

    Attributes
    ----------
    components_ : ndarray (n_components_, n_features)
        The non-zero training samples.
    atom_classes_ : ndarray (n_components_,)
        Each atom's position in `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import SRCClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SRCClassifier()
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self, *, gamma: float = 0.01, standardize: bool | str = "auto", normalize: bool = True
    ) -> None:
        self.gamma = gamma
        self.standardize = standardize
        self.normalize = normalize

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        return 32 * n_rows**2

    def _fit(self, rows: Array, labels: Array) -> None:
        check_positive(gamma=self.gamma)
        nonzero = rows.any(axis=1)
        self.components_, self.atom_classes_ = rows[nonzero], labels[nonzero]

    def _score_classes(self, rows: Array) -> Array:
        return -self._global_residuals(rows, self._encode(rows))
