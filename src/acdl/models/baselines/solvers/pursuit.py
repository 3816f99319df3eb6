"""Classifiers that code by OMP and decide by a linear map of the codes."""

import numpy as np

from acdl._numerics.linalg import one_hot, solve_ridge
from acdl._utils.checks import check_optional_counts
from acdl._utils.stored import COEF, Stored
from acdl._utils.types import Array
from acdl.coding.omp import omp_encode
from acdl.models.base import SphericalClassifier

_MOST_NONZERO = 30


class PursuitClassifier(SphericalClassifier):
    _stored = {"coef_": COEF, "n_nonzero_": Stored("", predicts=False)}

    n_nonzero: int | None
    n_nonzero_: int

    def _choose_sparsity(self, n_features: int, n_atoms: int) -> None:
        check_optional_counts(n_nonzero=self.n_nonzero)
        # A code with as many non-zeros as features fits anything, and so tells nothing.
        default = min(_MOST_NONZERO, -(-n_features // 4))
        self.n_nonzero_ = int(min(self.n_nonzero or default, n_features, n_atoms))

    def _encode(self, rows: Array) -> Array:
        return omp_encode(rows, self.components_, self.n_nonzero_)

    def _fit_ridge(self, atoms: Array, codes: Array, labels: Array) -> None:
        """Keep the atoms that `codes` use, and regress the labels on them."""
        used = codes.any(axis=0)
        self.components_ = atoms[used]
        self.coef_ = label_ridge(codes[:, used], labels).T


def label_ridge(codes: Array, labels: Array) -> Array:
    """(XᵀX + I)⁻¹XᵀH for one-hot labels H; (n_atoms, n_classes)."""
    targets = one_hot(labels, int(np.max(labels)) + 1, codes.dtype)
    return solve_ridge(codes.T @ codes, codes.T @ targets, 1.0)
