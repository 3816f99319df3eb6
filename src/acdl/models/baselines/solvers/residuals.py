"""Deciding by the class whose atoms fit a row best, and where such atoms start."""

from dataclasses import dataclass

import numpy as np

from acdl._numerics.linalg import principal_axes, squared_norms, unit_rows
from acdl._numerics.threads import thread_map
from acdl._utils.types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.coding.chunks import gram_matrix
from acdl.models.weights import WeightedRows

SHARED = -1  # the class of an atom that all classes may use


@dataclass(frozen=True)
class ClassAtoms:
    atoms: Array
    owners: Array  # each atom's class, or SHARED
    n_classes: int

    def global_residuals(self, rows: Array, codes: Array) -> Array:
        """‖y − xD‖² with only each class's part of the code; (n_samples, n_classes)."""
        products = rows @ self.atoms.T
        costs = [
            _quadratic(codes[:, own], gram_matrix(self.atoms[own]), products[:, own])
            for own in map(self._open_to, range(self.n_classes))
        ]
        return np.column_stack(costs) + squared_norms(rows)[:, None]

    def local_costs(
        self, rows: Array, gamma: float, pull: float = 0.0, anchors: Array | None = None
    ) -> Array:
        """The least ‖y − xD‖² + γ‖x‖₁ + pull·‖x − anchor‖² over each class's atoms alone."""
        products = rows @ self.atoms.T

        def cost(label: int) -> Array:
            own = self._open_to(label)
            anchor = np.zeros(len(own)) if anchors is None else anchors[label, own]
            gram = gram_matrix(self.atoms[own]) + pull * np.eye(len(own))
            linear = np.ascontiguousarray(products[:, own] + pull * anchor, np.float64)
            codes = np.zeros(linear.shape)
            options = {"nonnegative": False, "sum_to_one": False}
            QuadraticCoder(gram, rows.dtype, alpha=gamma / 2, **options)(linear, codes)
            penalties = gamma * np.abs(codes).sum(axis=1) + pull * anchor @ anchor
            return _quadratic(codes, gram, linear) + penalties

        costs = thread_map(cost, range(self.n_classes))
        return np.column_stack(costs) + squared_norms(rows)[:, None]

    def _open_to(self, label: int) -> Array:
        return np.flatnonzero((self.owners == label) | (self.owners == SHARED))


def _quadratic(codes: Array, gram: Array, linear: Array) -> Array:
    return np.einsum("ij,ij->i", codes, codes @ gram - 2 * linear)


def principal_atoms(data: WeightedRows, n_atoms: int) -> Array:
    """The rows' mean direction and leading principal axes; past their rank, rows themselves."""
    rows, weights = data.rows, data.weight_column
    mean = (weights * rows).mean(axis=0, keepdims=True) / weights.mean()
    axes = principal_axes(np.sqrt(weights) * (rows - mean), n_atoms - 1)[1]
    spread_out = rows[np.linspace(0, len(rows) - 1, n_atoms - 1 - len(axes)).astype(np.intp)]
    return unit_rows(np.vstack([mean, axes, spread_out]))
