"""The geometry in which atoms are learned: within-class whitening, shrunk toward the identity."""

from dataclasses import dataclass

import numpy as np

from acdl._numerics.kmeans import group_means
from acdl._numerics.linalg import principal_axes, squared_norms
from acdl._numerics.threads import slices
from acdl._types import Array

_CHUNK_ROWS = 4096
_MAX_SCATTER_ROWS = 20_000
_FAINT = 0.01
_ALWAYS_KEPT = 128


def standardise(rows: Array) -> tuple[Array, Array, float]:
    """Return float32 rows of zero mean and unit mean square, with that mean and scale.

    The arithmetic is in double precision, so shifted or scaled data round to the same rows.
    """
    varying = rows.max(axis=0) > rows.min(axis=0)
    mean = np.where(varying, rows.mean(axis=0, dtype=np.float64), rows[0])
    chunks = slices(len(rows), _CHUNK_ROWS)
    energy = sum(float(squared_norms(rows[chunk] - mean).sum()) for chunk in chunks)
    scale = (energy / len(rows)) ** 0.5 or 1.0
    standard = np.empty(rows.shape, np.float32)
    for chunk in chunks:
        standard[chunk] = (rows[chunk] - mean) / scale
    return standard, mean, scale


@dataclass(frozen=True)
class Frame:
    """Orthonormal axes that span some rows and diagonalise their within-class covariance.

    With `per_column`, columns are first divided by their own spread, for data in mixed units.
    """

    mean: Array
    units: Array
    axes: Array  # (n_axes, n_features)
    within: Array  # each axis's variance within classes
    total: Array  # and over all rows

    @classmethod
    def fit(cls, rows: Array, labels: Array, per_column: bool) -> "Frame":
        counts = np.bincount(labels)
        class_means = group_means(rows, labels, len(counts))
        priors = (counts / len(rows)).astype(rows.dtype)
        mean = priors @ class_means
        every = -(-len(rows) // _MAX_SCATTER_ROWS)
        scatter = (rows[::every] - class_means[labels[::every]]) / len(rows[::every]) ** 0.5
        between = (class_means - mean) * np.sqrt(priors)[:, None]
        units = np.ones_like(mean)
        if per_column:
            # A share of the variance between classes keeps a perfect column's weight finite.
            units = np.sqrt(squared_norms(scatter.T) + 0.05 * squared_norms(between.T))
            units[np.ptp(rows[::every], axis=0) == 0] = np.inf
            units[units == 0] = np.inf
        scatter, between = scatter / units, between / units
        within, axes = principal_axes(scatter)
        # Class means may differ along directions in which no class varies.
        spreads, extra = principal_axes(between - (between @ axes.T) @ axes)
        extra = extra[spreads > 1e-6 * np.square(between).sum()]
        axes = np.vstack([axes, extra])
        if len(axes) == 0:
            axes = np.eye(1, rows.shape[1], dtype=rows.dtype)
        within = np.pad(within, (0, len(axes) - len(within)))
        return cls(mean, units, axes, within, within + squared_norms(axes @ between.T))

    def coordinates(self, rows: Array, axes: Array | None = None) -> Array:
        axes = self.axes if axes is None else axes
        placed = np.empty((len(rows), len(axes)), rows.dtype)
        for chunk in slices(len(rows), _CHUNK_ROWS):
            placed[chunk] = ((rows[chunk] - self.mean) / self.units) @ axes.T
        return placed


class Metric:
    """Whitens (1−s)Σ + s·mean(Σ) in a frame, to a mean square of one."""

    def __init__(self, frame: Frame, shrinkage: float) -> None:
        variances = (1 - shrinkage) * frame.within + shrinkage * (frame.within.mean() or 1.0)
        energies = frame.total / variances
        # Many faint axes cost much time, and move no distance.
        order = np.argsort(energies, kind="stable")
        faint = energies[order].cumsum() < _FAINT * energies.sum()
        faint[-_ALWAYS_KEPT:] = False
        self.frame, self._kept = frame, np.sort(order[~faint])
        gains = (variances[self._kept] * (energies.sum() or 1.0)) ** -0.5
        self._gains = gains.astype(frame.axes.dtype)

    def place(self, rows: Array) -> Array:
        return self.frame.coordinates(rows, self.frame.axes[self._kept] * self._gains[:, None])

    def rescale(self, coordinates: Array) -> Array:
        """`place`, for rows whose coordinates in the frame are known."""
        return coordinates.take(self._kept, axis=1) * self._gains

    def unfold(self, atoms: Array) -> tuple[Array, Array]:
        """Return the atoms as offsets from the frame's mean, and the matrix whose product with
        such an offset gives its inner products with the atoms in the metric."""
        axes, units = self.frame.axes[self._kept], self.frame.units
        offsets = (atoms / self._gains) @ axes * np.where(np.isfinite(units), units, 0)
        return offsets, (atoms * self._gains) @ axes / units
