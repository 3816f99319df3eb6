"""Means and spreads over splits."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from acdl.experiment.protocol.scores import COLUMNS
from acdl.experiment.records import Outcome, Result, Row

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
}


@dataclass(frozen=True)
class Entry:
    """One method at one size asked for, over all splits."""

    method: str
    rows: list[Row]

    @property
    def asked(self) -> int | None:
        return self.rows[0].asked

    @property
    def on_path(self) -> bool:
        return self.rows[0].on_path

    @property
    def n_done(self) -> int:
        return len(self.values("accuracy"))

    @property
    def is_headline(self) -> bool:
        return self.rows[0].headline and self.n_done > 0

    def values(self, key: str) -> list[float]:
        return [value for row in self.rows if (value := getattr(row, key)) is not None]

    def mean(self, key: str) -> float | None:
        values = self.values(key)
        return statistics.fmean(values) if values else None

    def spread(self, key: str) -> float | None:
        """The sample standard deviation."""
        values = self.values(key)
        return statistics.stdev(values) if len(values) > 1 else None


class Point(NamedTuple):
    size: float
    score: float
    spread: float


def entries(method: str, result: Result) -> list[Entry]:
    grouped = defaultdict(list)
    for row in result.rows:
        grouped[row.on_path, row.asked or 0, row.step].append(row)
    return [Entry(method, grouped[key]) for key in sorted(grouped)]


def all_entries(outcome: Outcome) -> list[Entry]:
    return [entry for name, result in outcome.results.items() for entry in entries(name, result)]


def headlines(outcome: Outcome) -> dict[str, Entry]:
    """The entry that stands for each method that has any result."""
    return {entry.method: entry for entry in all_entries(outcome) if entry.is_headline}


def score_column(outcome: Outcome) -> str:
    return COLUMNS[outcome.experiment.tuning.metric]


def curve(found: list[Entry], score: str = "accuracy", size: str = "size") -> list[Point]:
    """By rising size: along a method's path if it has one."""
    points = (
        Point(entry.mean(size) or 0, entry.mean(score) or 0, entry.spread(score) or 0)
        for entry in [entry for entry in found if entry.on_path] or found
    )
    return sorted(point for point in points if point.size)
