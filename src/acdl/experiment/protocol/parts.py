"""The features that extraction leaves for training and evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acdl._types import Array


@dataclass(frozen=True)
class Part:
    rows: Array
    labels: Array
    groups: Array | None = None

    def take(self, indices: Array) -> "Part":
        groups = None if self.groups is None else self.groups[indices]
        return Part(self.rows[indices], self.labels[indices], groups)

    def save(self, path: Path, samples: list[Array] | None = None) -> None:
        """`samples` holds the rows of each split that draws on this part."""
        optional = {"groups": self.groups, "samples": samples}
        present = {key: np.asarray(value) for key, value in optional.items() if value is not None}
        np.savez(path, allow_pickle=False, rows=self.rows, labels=self.labels, **present)


def training_parts(folder: Path) -> Iterator[Part]:
    """Each split's training rows. Nothing here can reach a test label."""
    for file in sorted(folder.glob("train-*.npz")):
        with np.load(file) as stored:
            whole = Part(stored["rows"], stored["labels"], stored.get("groups"))
            samples = stored["samples"]
        yield from (whole if len(s) == len(whole.rows) else whole.take(s) for s in samples)


def held_out_parts(folder: Path) -> Iterator[Part]:
    """Each split's test rows."""
    for file in sorted(folder.glob("test-*.npz")):
        with (
            np.load(file) as stored,
            np.load(file.with_name(file.name.replace("test", "train"))) as train,
        ):
            part, n_splits = Part(stored["rows"], stored["labels"]), len(train["samples"])
        yield from [part] * n_splits
