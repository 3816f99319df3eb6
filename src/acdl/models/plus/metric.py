"""The projection from which learning starts: within-class whitening, shrunk toward the identity."""

from dataclasses import dataclass

import numpy as np

from acdl._numerics.kmeans import group_means
from acdl._numerics.linalg import principal_axes
from acdl._types import Array
from acdl.models.plus.sample import Sample

_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Frame:
    """Orthonormal axes that span some rows and diagonalise their within-class covariance."""

    axes: Array  # (n_axes, n_features)
    within: Array  # each axis's variance within classes, falling
    between: Array  # (n_classes, n_axes): the class means, times the roots of their shares

    @classmethod
    def fit(cls, data: Sample) -> "Frame":
        data = data.thinned(_MOST_ROWS)
        means = group_means(data.rows, data.labels, data.n_classes)
        priors = (np.bincount(data.labels) / len(data.rows)).astype(np.float32)
        between = (means - priors @ means) * np.sqrt(priors)[:, None]
        within, axes = principal_axes((data.rows - means[data.labels]) / len(data.rows) ** 0.5)
        # Class means may differ along directions in which no class varies.
        spreads, extra = principal_axes(between - (between @ axes.T) @ axes)
        axes = np.vstack([axes, extra[spreads > 1e-6 * np.square(between).sum()]])
        if len(axes) == 0:
            axes = np.eye(1, data.rows.shape[1], dtype=np.float32)
        return cls(axes, np.pad(within, (0, len(axes) - len(within))), between @ axes.T)

    def projection(self, shrinkage: float, n_axes: int) -> Array:
        """Whiten (1−s)Σ + s·mean(Σ). Keep the axes that part the class means, then the widest.

        Projected rows have a mean square of one.
        """
        gains = ((1 - shrinkage) * self.within + shrinkage * (self.within.mean() or 1.0)) ** -0.5
        between = self.between * gains
        parting = principal_axes(between, min(n_axes, len(between) - 1))[1].T
        basis = np.linalg.qr(np.hstack([parting, np.eye(len(gains), n_axes)])[:, :n_axes])[0]
        energy = (self.within * gains**2) @ np.square(basis).sum(axis=1)
        energy += np.square(between @ basis).sum()
        return self.axes.T @ (gains[:, None] * basis / np.sqrt(energy or 1.0)).astype(np.float32)
