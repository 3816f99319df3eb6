"""What goes into training, and what comes out. None of it holds a test label."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from acdl._utils.types import Array
from acdl.experiment.records import Fit
from acdl.experiment.schema import Recipe

# In bytes. A spatial pyramid's PCA is a hundred megabytes, which every model file would repeat.
LARGE_EXTRACTOR = 20_000_000


class Extracted(NamedTuple):
    rows: Array
    labels: Array
    test_rows: Array
    extractor: bytes | None  # its model file: empty if there is no step, None if none can hold it
    scaler: bytes | None
    saw_labels: Any  # as an array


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
    scaler: bytes | None = None  # for methods that do not scale columns themselves, where it helps
    table: tuple[Any, Any] | None = None  # the training and test samples as data frames
    extractor: bytes | None = b""  # None if it is too large to go with each model

    def for_method(self, recipe: Recipe) -> Self:
        from acdl.storage.files import chained

        if recipe.takes_table and self.table:
            return type(self)(replace(self.train, rows=self.table[0]), self.table[1])
        if self.scaler is None or recipe.scales_columns:
            return replace(self, scaler=None)
        scaler = chained(self.scaler)
        train, test = (
            np.asarray(scaler.transform(x)) if len(x) else x
            for x in (self.train.rows, self.test_rows)
        )
        return replace(self, train=replace(self.train, rows=train), test_rows=test)


class Predictions(NamedTuple):
    labels: Array
    confidence: Array | None = None
    atoms: Array | None = None  # as grey levels, sorted by class


# A fit, and for a method that chooses its size, the other points of its curve.
Trained: TypeAlias = list[tuple[Fit, Predictions | None]]


class Finished(NamedTuple):
    trained: Trained
    model: bytes | None = None  # its file, if it can be saved
    suffix: str = ".acdl"
    is_cacheable: bool = True  # false if the next run may do better
