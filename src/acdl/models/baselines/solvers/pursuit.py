"""What the methods that code by OMP share: their sparsity, and a ridge fit to the labels."""

import numpy as np

from acdl._numerics.linalg import one_hot, solve_ridge
from acdl._utils.types import Array
from acdl.models.weights import WeightedRows

_MOST_NONZERO = 30


def sparsity(n_nonzero: int | None, n_features: int, n_atoms: int) -> int:
    """A code with as many non-zeros as features fits anything, and so tells nothing."""
    default = min(_MOST_NONZERO, -(-n_features // 4))
    return int(min(n_nonzero or default, n_features, n_atoms))


def label_ridge(codes: Array, targets: Array) -> Array:
    """(XᵀX + I)⁻¹XᵀH; (n_atoms, n_classes)."""
    return solve_ridge(codes.T @ codes, codes.T @ targets, 1.0)


def ridge_classifier(atoms: Array, codes: Array, targets: Array) -> tuple[Array, Array]:
    """The atoms that the codes use, and their `coef_`."""
    used = codes.any(axis=0)
    return atoms[used], label_ridge(codes[:, used], targets).T


def by_weight(data: WeightedRows) -> tuple[Array, Array]:
    """Rows and one-hot labels times √weight. Codes by OMP scale with their rows."""
    roots = np.sqrt(data.weight_column)
    return roots * data.rows, roots * one_hot(data.labels, data.n_classes, data.rows.dtype)
