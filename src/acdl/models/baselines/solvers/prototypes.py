"""What GMLVQ and ProtoNN share: prototypes behind a narrow linear map, and where both start."""

from dataclasses import replace
from typing import Any

import numpy as np

from acdl._numerics.kmeans import group_means, kmeans
from acdl._numerics.linalg import principal_axes, squared_distances
from acdl._numerics.scaling import centre_and_units
from acdl._numerics.whitening import damped_axes, whitened
from acdl._utils.stored import ATOMS, HISTORY, RECORD, Stored
from acdl._utils.types import Array
from acdl.models.sizes import atoms_per_class
from acdl.models.weights import WeightedRows

_SHRINKAGE = 0.9
_BETWEEN_WEIGHT = 3


PROJECTED = {
    "components_": replace(ATOMS, predicts=False),
    "projection_": Stored("features dimensions"),
    "prototypes_": Stored("atoms dimensions"),
    "history_": HISTORY,
    "n_iter_": RECORD,
}


class PrototypeStart:
    """Centred rows of unit mean square, a first projection, and each class's k-means centres."""

    def __init__(self, model: Any, data: WeightedRows, rng: np.random.RandomState) -> None:
        labels = data.labels
        shares = atoms_per_class(model.n_components, labels, model.classes_)
        self._centre, self._units = centre_and_units(data.rows, per_column=False)
        self.rows = (data.rows - self._centre) / self._units
        n_dimensions = model.n_dimensions or max(16, min(len(shares), 40))
        self.projection = _first_projection(self.rows, labels, n_dimensions)
        points = self.rows @ self.projection
        self.prototypes, self.owners = class_centres(replace(data, rows=points), shares, rng)

    def finish(self, model: Any, projection: Array, prototypes: Array) -> None:
        """Give the model what was learned from this start, with all scaling folded into it."""
        model.projection_ = projection.astype(np.float64) / self._units[:, None]
        model.prototypes_ = prototypes + self._centre @ model.projection_
        model.components_ = self._centre + prototypes @ np.linalg.pinv(model.projection_, 1e-6)
        if model.column_origins_ is not None:
            model.projection_ /= model.column_units_[:, None]
            model.prototypes_ += model.column_origins_ @ model.projection_
            model.components_ = model.column_origins_ + model.column_units_ * model.components_
            model.column_origins_ = model.column_units_ = None


def class_centres(
    data: WeightedRows, shares: Array, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Up to `shares` centres of k-means in each class, and each centre's class."""
    classes = (data.take(data.labels == label) for label in range(len(shares)))
    blocks = [
        kmeans(own.rows, n, rng, weights=own.weights)
        for own, n in zip(classes, shares, strict=True)
    ]
    return np.vstack(blocks), np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])


def projected_distances(rows: Array, projection: Array, prototypes: Array) -> Array:
    middle = prototypes.mean(axis=0)
    return squared_distances(rows @ projection - middle, prototypes - middle)


def _first_projection(rows: Array, labels: Array, n_dimensions: int) -> Array:
    """After mild whitening, the leading axes of a scatter that favours the classes' means."""
    damped = damped_axes(rows, labels, _SHRINKAGE)
    white = whitened(rows, damped)
    means = group_means(white, labels, labels.max() + 1)
    white += ((1 + _BETWEEN_WEIGHT) ** 0.5 - 1) * means[labels]
    axes = principal_axes(white, n_dimensions)[1]
    axes = whitened(axes, damped) if len(axes) else np.eye(1, rows.shape[1], dtype=rows.dtype)
    projection = axes.T
    return projection / float(np.sqrt(np.square(rows @ projection).sum(axis=1).mean()) or 1)
