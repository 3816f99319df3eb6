"""Putting a table's columns in common units, where that helps."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from acdl._numerics.folds import stratified_sample, validation_folds
from acdl._utils.types import FLOATS, Array
from acdl.models.standardizing import offsets
from acdl.storage.attributes import Storable, Stored

_FOLDS = 5
_HELD_OUT = 1000
_MOST_ROWS = 10_000
MEAN = 2.0  # what `mean_` becomes


class StandardColumns(OneToOneFeatureMixin, TransformerMixin, Storable, BaseEstimator):
    """Give each column a variance of 1 and a mean of 1 or −1, or leave all as they are.

    Most dictionary methods are at the mercy of the columns' units. Standardising cures that for
    measurements, but harms pixels and word counts. So, given labels, it is done only if it raises
    the nearest neighbour's accuracy on validation data.
    """

    _stored = {"is_applied_": Stored(""), "mean_": Stored("features"), "units_": Stored("features")}

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        rows = validate_data(self, X, dtype=FLOATS)
        shifted = rows - rows[0]  # or rounding gives a huge constant an infinite variance
        scaler = StandardScaler().fit(shifted)
        self.is_applied_ = y is None or self._helps(shifted, scaler.transform(shifted), y)
        self.units_ = scaler.scale_
        self.mean_ = rows[0] + scaler.mean_ + (MEAN - offsets(rows.shape[1])) * self.units_
        return self

    def transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=FLOATS, reset=False)
        if not self.is_applied_:
            return rows
        return ((rows - self.mean_) / self.units_ + MEAN).astype(rows.dtype)

    def inverse_transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        rows = np.asarray(X)
        return (rows - MEAN) * self.units_ + self.mean_ if self.is_applied_ else rows

    def _helps(self, raw: Array, standard: Array, y: ArrayLike) -> bool:
        labels = np.unique(y, return_inverse=True)[1]
        rng = check_random_state(self.random_state)
        if len(labels) > _MOST_ROWS:
            kept = stratified_sample(labels, _MOST_ROWS, rng)
            raw, standard, labels = raw[kept], standard[kept], labels[kept]
        folds = validation_folds(labels, _FOLDS, _HELD_OUT, rng)

        def n_correct(rows: Array) -> int:
            nearest = KNeighborsClassifier(1)
            return sum(
                int((nearest.fit(rows[fit], labels[fit]).predict(rows[held]) == labels[held]).sum())
                for fit, held in folds
            )

        return n_correct(standard) > n_correct(raw)
