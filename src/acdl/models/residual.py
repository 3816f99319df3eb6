"""Classifiers that code by the lasso and prefer the class whose atoms fit best."""

import numpy as np

from acdl._numerics.linalg import principal_axes, squared_norms, unit_rows
from acdl._numerics.threads import thread_map
from acdl._utils.types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.coding.chunks import gram_matrix
from acdl.coding.lasso import lasso_encode
from acdl.models.base import SphericalClassifier
from acdl.storage.attributes import ATOM_CLASSES

SHARED = -1


class ResidualClassifier(SphericalClassifier):
    _stored = {"atom_classes_": ATOM_CLASSES}

    gamma: float
    atom_classes_: Array  # each atom's position in `classes_`, or SHARED

    def _encode(self, rows: Array) -> Array:
        return lasso_encode(rows, self.components_, self.gamma / 2)

    def _atoms_of(self, label: int) -> Array:
        return np.flatnonzero((self.atom_classes_ == label) | (self.atom_classes_ == SHARED))

    def _global_residuals(self, rows: Array, codes: Array) -> Array:
        """‖y − xD‖² with only each class's part of the code; (n_samples, n_classes)."""
        products = rows @ self.components_.T
        costs = []
        for own in map(self._atoms_of, range(len(self.classes_))):
            gram = gram_matrix(self.components_[own])
            costs.append(_quadratic(codes[:, own], gram, products[:, own]))
        return np.column_stack(costs) + squared_norms(rows)[:, None]

    def _local_costs(self, rows: Array, pull: float = 0.0, anchors: Array | None = None) -> Array:
        """The least ‖y − xD‖² + γ‖x‖₁ + pull·‖x − anchor‖² over each class's atoms alone."""
        products = rows @ self.components_.T

        def cost(label: int) -> Array:
            own = self._atoms_of(label)
            anchor = np.zeros(len(own)) if anchors is None else anchors[label, own]
            gram = gram_matrix(self.components_[own]) + pull * np.eye(len(own))
            linear = np.ascontiguousarray(products[:, own] + pull * anchor, np.float64)
            codes = np.zeros(linear.shape)
            options = {"nonnegative": False, "sum_to_one": False}
            QuadraticCoder(gram, rows.dtype, alpha=self.gamma / 2, **options)(linear, codes)
            penalties = self.gamma * np.abs(codes).sum(axis=1) + pull * anchor @ anchor
            return _quadratic(codes, gram, linear) + penalties

        costs = thread_map(cost, range(len(self.classes_)))
        return np.column_stack(costs) + squared_norms(rows)[:, None]


def _quadratic(codes: Array, gram: Array, linear: Array) -> Array:
    return np.einsum("ij,ij->i", codes, codes @ gram - 2 * linear)


def principal_atoms(rows: Array, n_atoms: int) -> Array:
    """The rows' mean direction and leading principal axes; past their rank, rows themselves."""
    mean = rows.mean(axis=0, keepdims=True)
    axes = principal_axes(rows - mean, n_atoms - 1)[1]
    spread_out = rows[np.linspace(0, len(rows) - 1, n_atoms - 1 - len(axes)).astype(np.intp)]
    return unit_rows(np.vstack([mean, axes, spread_out]))
