"""Choosing a method's settings on validation data. A list in its config is a grid."""

import itertools
import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from acdl._errors import UsageError
from acdl._numerics.folds import validation_folds
from acdl._types import Settings
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.parts import Part
from acdl.models.sizes import SizeWarning

_FOLDS = 4
_HELD_OUT = 200


def candidates(method: Settings, limit: int | None = None) -> list[Settings]:
    """The grid's points, the last listed key changing fastest."""
    grid = {key: values for key, values in method.items() if isinstance(values, list)}
    if empty := [key for key, values in grid.items() if not values]:
        raise UsageError(f"The grid of {empty[0]} is empty.")
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())][
        :limit
    ]


def fit(method: Settings, part: Part, seed: int) -> Any:
    model = build(method, seed)
    groups = {"groups": part.groups} if has_fit_parameter(model, "groups") else {}
    return model.fit(part.rows, part.labels, **groups)


def choose(
    method: Settings, grid: list[Settings], part: Part, seed: int
) -> tuple[Settings, float | None]:
    """The point of `grid` with the best validation accuracy, the first among equals, and that.

    All methods get the same folds. The accuracy is None if no class has two samples.
    """
    labels = np.unique(part.labels, return_inverse=True)[1]
    folds = validation_folds(labels, _FOLDS, _HELD_OUT, np.random.RandomState(seed), part.groups)
    if not folds:
        return grid[0], None

    def accuracy(point: Settings) -> float:
        hits = [
            fit(method | point, part.take(train), seed).predict(part.rows[held])
            == part.labels[held]
            for train, held in folds
        ]
        return float(np.concatenate(hits).mean())

    with warnings.catch_warnings(action="ignore", category=SizeWarning):
        accuracies = [accuracy(point) for point in grid]
    return grid[int(np.argmax(accuracies))], max(accuracies)
