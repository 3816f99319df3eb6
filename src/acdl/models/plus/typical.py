"""A typical row for each atom, which explanations show and prediction never reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from acdl._utils.types import Array
from acdl.models.plus.sample import Sample
from acdl.models.plus.scaling import Scaling


@dataclass(frozen=True, eq=False, repr=False)
class TypicalRows:
    """In a byte per cell, since they would otherwise outweigh the model many times over."""

    levels: Array  # (n_atoms, n_features)
    low: Array
    step: Array

    @classmethod
    def of(
        cls, served: Any, owners: Array, data: Sample, scaling: Scaling, mean: Array, rows: Array
    ) -> "TypicalRows":
        """The mean of the rows that an atom serves. Other classes count if its own has none."""
        served = served.tocoo()
        served.data = served.data * np.where(owners[served.row] == data.labels[served.col], 1, 1e-9)
        means = scaling.undo(served @ data.rows / served.sum(axis=1)[:, None] + mean)
        means = means.clip(rows.min(axis=0), rows.max(axis=0))
        low = means.min(axis=0)
        step = np.ptp(means, axis=0) / 255.001  # so the top level stays within the data
        with np.errstate(over="ignore"):
            step = step.astype(np.float32) if np.allclose(np.float32(step), step, 1e-6, 0) else step
        return cls(np.rint((means - low) / np.where(step > 0, step, 1)).astype(np.uint8), low, step)

    @property
    def values(self) -> Array:
        return self.low + self.levels * self.step.astype(np.float64)
