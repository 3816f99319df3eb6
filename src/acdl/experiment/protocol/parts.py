"""What extraction leaves for training, and apart from that, for evaluation."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from acdl._types import Array
from acdl.experiment.records import Fit
from acdl.experiment.spec import Recipe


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
    """All that training sees. It holds no test label."""

    train: Part
    test_rows: Array
    scaler: Any = None  # for methods that do not scale columns themselves, where it helps
    table: tuple[Any, Any] | None = None  # the training and test samples as data frames

    def for_method(self, recipe: Recipe) -> Self:
        if recipe.takes_table and self.table:
            return type(self)(replace(self.train, rows=self.table[0]), self.table[1])
        if self.scaler is None or recipe.scales_columns:
            return self
        train = replace(self.train, rows=self.scaler.transform(self.train.rows))
        return type(self)(train, self.scaler.transform(self.test_rows))


@dataclass(frozen=True)
class Division:
    """The features of one extractor. Each of `samples` gives a split's training rows."""

    train: Part
    samples: list[Array]
    test_rows: Array
    scaler: Any = None

    def splits(self) -> list[Split]:
        whole = self.train
        parts = (whole if len(s) == len(whole.rows) else whole.take(s) for s in self.samples)
        return [Split(part, self.test_rows, self.scaler) for part in parts]


@dataclass(frozen=True)
class Answers:
    """A division's test labels, and which of its test samples also occur in training."""

    labels: Array
    has_twin: Array


@dataclass(frozen=True)
class Prediction:
    labels: Array
    confidence: Array | None = None
    atoms: Array | None = None  # sorted by class, to be drawn


Trained: TypeAlias = list[tuple[Fit, Prediction | None]]
