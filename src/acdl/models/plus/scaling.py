"""Taming the columns: a robust centre and scale, then a bend that bounds every cell."""

import math
from dataclasses import dataclass

import numpy as np

from acdl._numerics.jit import kernel
from acdl._numerics.threads import slices, thread_map
from acdl._types import Array

BEND = 1 / 9  # tamed cells lie within ±3
_FARTHEST = 1e4
_CHUNK_ROWS = 256
_NORMAL_SPAN = 2.56  # between a standard normal's 10th and 90th percentiles
_COMMON_REACH = 1.5


@dataclass(frozen=True)
class Taming:
    """t = u / √(1 + BEND·u²), where u = (y − centre)·gain."""

    centre: Array
    gain: Array

    @classmethod
    def each_column(cls, rows: Array) -> "Taming":
        low, median, high = _percentiles(rows)
        spans = high - low
        for column in np.flatnonzero(spans == 0):
            spans[column] = _usual_departure(rows[:, column], median[column])
        return cls(median, _NORMAL_SPAN / spans)

    @classmethod
    def all_columns(cls, rows: Array) -> "Taming":
        """One centre and one scale, as suits pixels and embeddings."""
        low, median, high = _percentiles(rows)
        centre = np.quantile(median, 0.5, method="nearest")
        reach = max(high.max() - centre, centre - low.min()) or _usual_departure(rows, centre)
        return cls(np.full_like(median, centre), np.full_like(median, _COMMON_REACH / reach))

    @property
    def is_common(self) -> bool:
        return not (np.ptp(self.centre) or np.ptp(self.gain))

    def __call__(self, rows: Array, indices: Array) -> Array:
        """The arithmetic is in double precision, so shifted or scaled data round alike."""
        tamed = np.empty((len(indices), rows.shape[1]), np.float32)
        for chunk in slices(len(tamed), _CHUNK_ROWS):
            tamed[chunk] = self._exact(rows[indices[chunk]])
        return tamed

    def project(self, rows: Array, mean: Array, axes: Array) -> Array:
        """(t − mean) @ axes."""
        chunks = slices(len(rows), _CHUNK_ROWS)
        return np.vstack(thread_map(lambda c: self._exact(rows[c]) @ axes, chunks)) - mean @ axes

    def _exact(self, rows: Array) -> Array:
        cells = np.array(rows, np.float64, order="C")
        _tame(cells, self.centre, self.gain)
        return cells

    def undo(self, tamed: Array) -> Array:
        unbent = tamed / np.sqrt(np.maximum(1 - BEND * tamed**2, 1e-9))
        return self.centre + unbent / np.where(self.gain > 0, self.gain, np.inf)


def _percentiles(rows: Array) -> Array:
    """The 10th, 50th and 90th. Each is a real cell, and the outer ones lean inward."""
    inner = math.ceil(0.1 * (len(rows) - 1)) if len(rows) > 4 else 0
    return np.sort(rows, axis=0)[[inner, len(rows) // 2, -1 - inner]].astype(np.float64)


def _usual_departure(cells: Array, centre: float) -> float:
    """The scale of cells that nearly all equal `centre`, as those of a rare category do."""
    others = np.abs(cells[cells != centre] - np.float64(centre))
    return float(np.quantile(others, 0.5, method="lower")) if others.size else math.inf


@kernel
def _tame(rows: Array, centre: Array, gain: Array) -> None:
    for i in range(len(rows)):
        for j in range(len(centre)):
            u = min(max((rows[i, j] - centre[j]) * gain[j], -_FARTHEST), _FARTHEST)
            rows[i, j] = u / math.sqrt(1 + BEND * u * u)
