"""Robust scaling of the columns, then a soft clip that bounds every cell."""

import math
from dataclasses import dataclass

import numpy as np

from acdl._numerics.jit import kernel
from acdl._numerics.threads import row_chunks
from acdl._utils.types import Array
from acdl.models.acdl_plus.plan import COMMON_REACH, FARTHEST, NORMAL_SPAN, SOFT_CLIP, TAIL


@dataclass(frozen=True)
class Scaling:
    """t = u / √(1 + SOFT_CLIP·u²), where u = (y − centre)·gain."""

    centre: Array
    gain: Array

    @classmethod
    def candidates(cls, rows: Array) -> tuple["Scaling", "Scaling"]:
        """A centre and a scale for each column, or one for all, as suits pixels and embeddings."""
        # The 10th, 50th and 90th percentiles. Each is a real cell, and the outer ones lean inward.
        inner = math.ceil(TAIL * (len(rows) - 1)) if len(rows) > 4 else 0
        low, median, high = np.sort(rows, axis=0)[[inner, len(rows) // 2, -1 - inner]].astype(float)
        spans = high - low
        for column in np.flatnonzero(spans == 0):
            spans[column] = _usual_departure(rows[:, column], median[column])
        centre = np.quantile(median, 0.5, method="nearest")
        reach = max(high.max() - centre, centre - low.min()) or _usual_departure(rows, centre)
        common = cls(np.full_like(median, centre), np.full_like(median, COMMON_REACH / reach))
        return cls(median, NORMAL_SPAN / spans), common

    @property
    def is_common(self) -> bool:
        return not (np.ptp(self.centre) or np.ptp(self.gain))

    def __call__(self, rows: Array, indices: Array) -> Array:
        scaled = np.empty((len(indices), rows.shape[1]), np.float32)
        for chunk in row_chunks(*scaled.shape):
            scaled[chunk] = self.exact(rows[indices[chunk]])[0]
        return scaled

    def exact(self, rows: Array, soft_clip: float = SOFT_CLIP) -> tuple[Array, Array]:
        """t in double precision, so shifted or scaled data round alike, and each row's Σ|u|."""
        cells, sizes = np.array(rows, np.float64, order="C"), np.zeros(len(rows))
        _scale(cells, self.centre, self.gain, float(soft_clip), FARTHEST, sizes)
        return cells, sizes

    def undo(self, scaled: Array) -> Array:
        unclipped = scaled / np.sqrt(np.maximum(1 - SOFT_CLIP * scaled**2, 1e-9))
        return self.centre + unclipped / np.where(self.gain > 0, self.gain, np.inf)


def _usual_departure(cells: Array, centre: float) -> float:
    """The scale of cells that nearly all equal `centre`, as those of a rare category do."""
    others = np.abs(cells[cells != centre] - np.float64(centre))
    return float(np.quantile(others, 0.5, method="lower")) if others.size else math.inf


@kernel
def _scale(
    rows: Array, centre: Array, gain: Array, soft_clip: float, farthest: float, sizes: Array
) -> None:
    for i in range(len(rows)):
        size = 0.0
        for j in range(len(centre)):
            u = min(max((rows[i, j] - centre[j]) * gain[j], -farthest), farthest)
            rows[i, j] = u / math.sqrt(1 + soft_clip * u * u)
            size += abs(u)
        sizes[i] = size
