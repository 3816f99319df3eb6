"""The space in which ACDL measures distances."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from acdl._numerics.linalg import squared_norms
from acdl._numerics.threads import slices
from acdl._numerics.whitening import SHRINKAGE, damped_axes, discriminant_axes, whitened
from acdl._utils.types import Array

CLIP = 3.0  # standardised values are softly clipped to this
_CHUNK_ROWS = 2048


def scaled(rows: Array, centre: Array, gain: Array, clips: bool) -> Array:
    """In double precision, so that shifted or multiplied data round alike."""
    values = (rows - centre) * gain
    return values / np.hypot(1, values / CLIP) if clips else values


@dataclass(frozen=True)
class Scaling:
    """A row becomes factor · whitened(scaled(row)), on the `axes` if there are any."""

    centre: Array
    gain: Array
    clips: bool
    damped: Array | None = None
    axes: Array | None = None
    factor: float = 1.0

    @classmethod
    def fit(
        cls, rows: Array, labels: Array, standardize: bool, whiten: bool | str, radius: float | None
    ) -> tuple[Self, Array]:
        """Also returns the rows in that space."""
        is_varied = np.ptp(rows, axis=0) > 0  # rounding gives a huge constant another mean
        centre = np.where(is_varied, rows.mean(axis=0, dtype=np.float64), rows[0])
        variances = np.var(rows * is_varied, axis=0, dtype=np.float64)
        if standardize:
            gain = np.where(variances > 0, variances, np.inf) ** -0.5
        else:
            gain = np.full(len(variances), (variances.sum() or 1.0) ** -0.5 if radius else 1.0)
        scaling = cls(centre, gain, standardize)
        points = scaling(rows)
        if whiten:
            scaling = replace(scaling, damped=(damped := damped_axes(points, labels, SHRINKAGE)))
            if whiten == "discriminant":
                scaling = replace(scaling, axes=discriminant_axes(points, labels, damped))
            points = scaling._rotated(points)
        spread = float(np.sqrt(points.var(axis=0, dtype=np.float64).sum()))
        factor = radius / spread if radius and spread else 1.0
        return replace(scaling, factor=factor), points * np.float32(factor)

    def __call__(self, rows: Array) -> Array:
        points = np.empty(rows.shape, np.float32)
        for chunk in slices(len(rows), _CHUNK_ROWS):
            points[chunk] = scaled(rows[chunk], self.centre, self.gain, self.clips)
        return self._rotated(points) * np.float32(self.factor)

    def _rotated(self, points: Array) -> Array:
        if self.damped is None:
            return points
        if self.axes is None:
            return whitened(points, self.damped)
        return points @ whitened(self.axes, self.damped).T

    def folded(self, atoms: Array) -> tuple[Array | None, Array]:
        """Axes and atoms that code scaled rows alike. Only the atoms' span bears on a code."""
        atoms = atoms.astype(np.float64) / self.factor
        if self.damped is None:
            return None, atoms
        if self.axes is not None:
            return whitened(self.axes, self.damped).T.astype(np.float64), atoms
        basis = np.linalg.svd(atoms, full_matrices=False)[2]
        return whitened(basis, self.damped).T, atoms @ basis.T

    def undo(self, atoms: Array) -> Array:
        values = atoms.astype(np.float64) / self.factor
        values = values if self.axes is None else values @ self.axes
        if self.damped is not None:
            values += values @ self.damped.T / (1 - squared_norms(self.damped)) @ self.damped
        if self.clips:
            values /= np.sqrt(np.maximum(1 - (values / CLIP) ** 2, 1e-2))
        return self.centre + values / np.where(self.gain > 0, self.gain, np.inf)
