"""The projection from which learning starts: within-class whitening, shrunk toward the identity."""

from dataclasses import dataclass

import numpy as np

from acdl._numerics.kmeans import group_means
from acdl._numerics.linalg import principal_axes, squared_norms
from acdl._types import Array
from acdl.models.plus.sample import Sample

_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Frame:
    """Axes that span some rows and diagonalise their within-class covariance."""

    axes: Array  # (n_axes, n_features)
    within: Array  # each axis's variance within classes, falling
    between: Array  # (n_classes, n_axes): the class means, times the roots of their shares

    @classmethod
    def fit(cls, data: Sample, evenly: bool = False) -> "Frame":
        """With `evenly`, each column is first divided by its own spread within classes."""
        data = data.thinned(_MOST_ROWS)
        means = group_means(data.rows, data.labels, data.n_classes)
        priors = (np.bincount(data.labels) / len(data.rows)).astype(np.float32)
        between = (means - priors @ means) * np.sqrt(priors)[:, None]
        scatter = (data.rows - means[data.labels]) / len(data.rows) ** 0.5
        units = np.ones(scatter.shape[1], np.float32)
        if evenly:
            # A share of the variance between classes keeps a perfect column's weight finite.
            units = np.sqrt(squared_norms(scatter.T) + 0.05 * squared_norms(between.T))
            units[np.ptp(data.rows, axis=0) == 0] = np.inf
        scatter /= units
        between /= units
        within, axes = principal_axes(scatter)
        # Class means may differ along directions in which no class varies.
        spreads, extra = principal_axes(between - (between @ axes.T) @ axes)
        axes = np.vstack([axes, extra[spreads > 1e-6 * np.square(between).sum()]])
        if len(axes) == 0:
            axes = np.eye(1, data.rows.shape[1], dtype=np.float32)
        return cls(axes / units, np.pad(within, (0, len(axes) - len(within))), between @ axes.T)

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
