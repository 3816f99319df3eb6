"""Classifiers that code by the lasso and prefer the class whose atoms fit best."""

import numpy as np
from numpy.typing import ArrayLike

from acdl._numerics.folds import stratified_sample
from acdl._numerics.linalg import principal_axes, squared_norms, unit_rows
from acdl._numerics.threads import thread_map
from acdl._utils.stored import ATOM_CLASSES, Stored
from acdl._utils.types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.coding.chunks import gram_matrix
from acdl.coding.lasso import lasso_encode
from acdl.models.base import SphericalClassifier

SHARED = -1
_UNEVEN = 1.2  # times as many rows in the largest class as in the smallest
_JUDGED_ROWS = 1000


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


class PriorsClassifier(ResidualClassifier):
    """A residual ignores how rare a class is. With `priors`, each score gains w·log(its share)."""

    _stored = {
        "prior_weight_": Stored("", predicts=False, since=4),
        "log_priors_": Stored("classes", predicts=False, since=4),
    }

    priors: bool

    def _settle(self, rows: Array, labels: Array) -> None:
        """w does best on the training rows, and is 0 unless that gains a standard error."""
        counts = np.bincount(labels)
        self.prior_weight_, self.log_priors_ = 0.0, np.log(counts / len(labels))
        if not self.priors or counts.max() < _UNEVEN * counts.min():
            return
        chosen = stratified_sample(labels, _JUDGED_ROWS, np.random.RandomState(0))
        scores = self._score_classes(self._as_floats(rows[chosen]))
        unit = float(np.ptp(scores, axis=1).max() / np.ptp(self.log_priors_))
        weights = [0.0, *unit * np.geomspace(1e-4, 1.01, 60)]
        guesses = [(scores + weight * self.log_priors_).argmax(axis=1) for weight in weights]
        best = int(np.argmax([np.count_nonzero(own == labels[chosen]) for own in guesses]))
        gains = (guesses[best] == labels[chosen]).astype(int) - (guesses[0] == labels[chosen])
        if gains.sum() > np.linalg.norm(gains):
            self.prior_weight_ = float(weights[best])

    def _scores(self, X: ArrayLike) -> Array:
        scores = super()._scores(X)
        return scores + self.prior_weight_ * self.log_priors_ if self.prior_weight_ else scores

    def count_numbers(self) -> int:
        return super().count_numbers() + (len(self.classes_) - 1) * bool(self.prior_weight_)


def _quadratic(codes: Array, gram: Array, linear: Array) -> Array:
    return np.einsum("ij,ij->i", codes, codes @ gram - 2 * linear)


def principal_atoms(rows: Array, n_atoms: int) -> Array:
    """The rows' mean direction and leading principal axes; past their rank, rows themselves."""
    mean = rows.mean(axis=0, keepdims=True)
    axes = principal_axes(rows - mean, n_atoms - 1)[1]
    spread_out = rows[np.linspace(0, len(rows) - 1, n_atoms - 1 - len(axes)).astype(np.intp)]
    return unit_rows(np.vstack([mean, axes, spread_out]))
