"""The scaling that makes the controls' settings independent of the features' units."""

import numpy as np

from acdl._stored import Stored
from acdl._types import Array

SCALING = {"mean_": Stored("features"), "units_": Stored("features", infinite=True)}


def centre_and_units(rows: Array, per_column: bool) -> tuple[Array, Array]:
    """(rows − centre) / units has a mean squared norm of one, shared equally if `per_column`."""
    variances = np.where(np.ptp(rows, axis=0) > 0, rows.var(axis=0, dtype=np.float64), 0)
    if per_column:
        squares = np.where(variances > 0, variances * np.count_nonzero(variances), np.inf)
    else:
        squares = np.full(len(variances), variances.sum() or 1.0)
    centre = rows.mean(axis=0, dtype=np.float64)
    return centre.astype(rows.dtype), np.sqrt(squares).astype(rows.dtype)
