"""What GMLVQ and ProtoNN share: prototypes behind a narrow linear map, and where both start."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from sklearn.utils import check_random_state

from acdl._numerics.kmeans import group_means, kmeans
from acdl._numerics.linalg import principal_axes, squared_distances
from acdl._numerics.whitening import damped_axes, whitened
from acdl._utils.checks import check_counts, check_optional_counts
from acdl._utils.stored import ATOMS, HISTORY, RECORD, Stored
from acdl._utils.types import Array, Seed
from acdl.models.base import StandardizingClassifier
from acdl.models.controls.scaling import centre_and_units
from acdl.models.sizes import atoms_per_class

_SHRINKAGE = 0.9
_BETWEEN_WEIGHT = 3


class ProjectedClassifier(StandardizingClassifier):
    _stored = {
        "components_": replace(ATOMS, predicts=False),
        "projection_": Stored("features dimensions"),
        "prototypes_": Stored("atoms dimensions"),
        "history_": HISTORY,
        "n_iter_": RECORD,
    }

    n_components: int | None
    n_dimensions: int | None
    max_iter: int
    random_state: Seed

    @abstractmethod
    def _learn(
        self,
        rows: Array,
        labels: Array,
        projection: Array,
        prototypes: Array,
        owners: Array,
        rng: np.random.RandomState,
    ) -> tuple[Array, Array]:
        """From a first projection and prototypes to better ones."""

    def _fit(self, rows: Array, labels: Array) -> None:
        check_optional_counts(n_dimensions=self.n_dimensions)
        check_counts(max_iter=self.max_iter)
        rng = check_random_state(self.random_state)
        shares = atoms_per_class(self.n_components, labels, self.classes_)
        centre, units = centre_and_units(rows, per_column=False)
        rows = (rows - centre) / units
        n_dimensions = self.n_dimensions or max(16, min(len(shares), 40))
        projection = _first_projection(rows, labels, n_dimensions)
        points = rows @ projection
        blocks = [kmeans(points[labels == label], share, rng) for label, share in enumerate(shares)]
        owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        start = np.vstack(blocks)
        projection, prototypes = self._learn(rows, labels, projection, start, owners, rng)
        self.projection_ = projection.astype(np.float64) / units[:, None]
        self.prototypes_ = prototypes + centre @ self.projection_
        self.components_ = centre + prototypes @ np.linalg.pinv(self.projection_, 1e-6)
        if self.column_origins_ is not None:  # it folds into the projection
            self.projection_ /= self.column_units_[:, None]
            self.prototypes_ += self.column_origins_ @ self.projection_
            self.components_ = self.column_origins_ + self.column_units_ * self.components_
            self.column_origins_ = self.column_units_ = None

    def _codes_rebuild_rows(self) -> bool:
        return False

    def _distances(self, rows: Array) -> Array:
        middle = self.prototypes_.mean(axis=0)
        return squared_distances(rows @ self.projection_ - middle, self.prototypes_ - middle)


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
