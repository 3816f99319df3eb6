"""Means and spreads over splits, from which every table, figure and MLflow run is drawn."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from acdl._types import Settings


@dataclass(frozen=True)
class Entry:
    """One method at one size asked for, over all splits."""

    method: str
    rows: list[Settings]

    @property
    def asked(self) -> int | None:
        return self.rows[0]["asked"]

    @property
    def on_path(self) -> bool:
        return self.rows[0]["on_path"]

    @property
    def is_headline(self) -> bool:
        return self.rows[0]["headline"] and bool(self.values("accuracy"))

    @property
    def note(self) -> str:
        return next((row["note"] for row in self.rows if row["note"]), "")

    def values(self, key: str) -> list[float]:
        return [row[key] for row in self.rows if row.get(key) is not None]

    def mean(self, key: str) -> float | None:
        values = self.values(key)
        return statistics.fmean(values) if values else None

    def spread(self, key: str) -> float | None:
        """The sample standard deviation."""
        values = self.values(key)
        return statistics.stdev(values) if len(values) > 1 else None


def entries(method: str, result: Settings) -> list[Entry]:
    grouped = defaultdict(list)
    for row in result["rows"]:
        grouped[row["asked"] or 0].append(row)
    return [Entry(method, grouped[size]) for size in sorted(grouped)]


def curve(found: list[Entry]) -> list[tuple[float, float, float]]:
    """(real size, accuracy, spread) by rising size: a method's path if it has one."""
    points = (
        (entry.mean("size") or 0, entry.mean("accuracy") or 0, entry.spread("accuracy") or 0)
        for entry in [entry for entry in found if entry.on_path] or found
    )
    return sorted(point for point in points if point[0])


def failure(reason: str) -> Settings:
    """The result of a method that raised an error."""
    row = {"split": 0, "asked": None, "on_path": False, "headline": False}
    return {"rows": [row | {"status": "failed", "note": reason}], "confusion": []}
