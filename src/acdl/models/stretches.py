"""The accuracy that later rows will get, where the training rows are held out in stretches.

A few stretches are so little evidence that the best of a method's candidates is partly the
luckiest. So the whole fit, with all its choices, is repeated without each stretch.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from acdl._numerics.folds import each_stretch
from acdl._utils.progress import progress
from acdl._utils.types import Array


def accuracy_on_stretches(
    model: Any, rows: Array, y: Array, stretches: Array, weights: Array | None = None
) -> float:
    total, n_right = 0.0, 0.0
    for train, held in progress(each_stretch(y, stretches), "stretches", model.verbose):
        given = {} if weights is None else {"sample_weight": weights[train]}
        with warnings.catch_warnings(action="ignore"):  # the fit on all rows has given them
            fitted = clone(model).set_params(verbose=False)
            fitted.fit(rows[train], y[train], stretches[train], **given)
        own = np.ones(len(held)) if weights is None else weights[held]
        total, n_right = total + own.sum(), n_right + own @ (fitted.predict(rows[held]) == y[held])
    return float(n_right / total) if total else np.nan
