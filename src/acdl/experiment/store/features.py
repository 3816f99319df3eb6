"""A data set's features: all that training may see, and no test label."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from acdl._utils.types import Array, Json
from acdl.experiment.protocol.parts import LARGE_EXTRACTOR, Extracted, Part, Split
from acdl.experiment.store.entries import Entry, Store

_INDEX = "splits"


class Sample(NamedTuple):
    """The training rows of one split."""

    key: str  # of the features that they are among
    rows: Array
    groups: Array | None


@dataclass(frozen=True)
class Features:
    extracted: dict[str, Extracted]  # by key
    samples: list[Sample]
    notes: Json  # for model files
    image_shape: list[int] | None
    tables: list[Any] = field(default_factory=list)  # each split's data frames, where wanted

    @functools.cached_property
    def splits(self) -> list[Split]:
        splits = []
        for number, (key, chosen, groups) in enumerate(self.samples):
            rows, labels, test_rows, extractor, scaler, _ = self.extracted[key]
            if len(chosen) < len(rows):
                rows, labels = rows[chosen], labels[chosen]
            extractor = None if len(extractor or b"") > LARGE_EXTRACTOR else extractor
            table = self.tables[number] if self.tables else None
            splits.append(Split(Part(rows, labels, groups), test_rows, scaler, table, extractor))
        return splits

    def write(self, store: Store) -> None:
        """Leave the store's first folder with just what `read` needs."""
        arrays: dict[str, Any] = {}
        for number, sample in enumerate(self.samples):
            arrays |= {f"rows-{number}": sample.rows, f"groups-{number}": sample.groups}
        header = [[sample.key for sample in self.samples], self.notes, self.image_shape]
        store.put(_INDEX, Entry(header, arrays), is_cacheable=False)
        store.keep_only([_INDEX, *self.extracted])

    @classmethod
    def read(cls, store: Store) -> Self:
        (keys, notes, image_shape), arrays = store.require(_INDEX)
        extracted = {key: Extracted(**store.require(key).arrays) for key in dict.fromkeys(keys)}
        samples = [
            Sample(key, arrays[f"rows-{number}"], arrays[f"groups-{number}"])
            for number, key in enumerate(keys)
        ]
        return cls(extracted, samples, notes, image_shape)
