"""What goes into training, and what comes out. None of it holds a test label."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from acdl._utils.types import Array
from acdl.experiment.records import Fit
from acdl.experiment.schema import Recipe


@dataclass(frozen=True)
class Part:
    rows: Array
    labels: Array
    groups: Array | None = None

    def take(self, indices: Array) -> "Part":
        groups = None if self.groups is None else self.groups[indices]
        return Part(self.rows.take(indices, axis=0), self.labels[indices], groups)


@dataclass(frozen=True)
class Split:
    train: Part
    test_rows: Array
    scaler: Any = None  # for methods that do not scale columns themselves, where it helps
    table: tuple[Any, Any] | None = None  # the training and test samples as data frames

    def for_method(self, recipe: Recipe) -> Self:
        if recipe.takes_table and self.table:
            return type(self)(replace(self.train, rows=self.table[0]), self.table[1])
        if self.scaler is None or recipe.scales_columns:
            return self
        train, test = (
            np.asarray(self.scaler.transform(x)) for x in (self.train.rows, self.test_rows)
        )
        return type(self)(replace(self.train, rows=train), test)


class Predictions(NamedTuple):
    labels: Array
    confidence: Array | None = None
    atoms: Array | None = None  # as grey levels, sorted by class


# A fit, and for a method that chooses its size, the other points of its curve.
Trained: TypeAlias = list[tuple[Fit, Predictions | None]]
