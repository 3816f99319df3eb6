"""A data set's features, which training sees, and its test labels, which are stored apart."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from acdl._numerics.folds import Folds, Pairs
from acdl._utils.reads import Reads
from acdl._utils.types import Array, Json
from acdl.experiment.features.split import Split
from acdl.experiment.layout import SPLITS_ENTRY
from acdl.experiment.records import DatasetRecord, Interface, SplitRecord, as_json, as_record
from acdl.experiment.store import Entry, Store

# In bytes. A spatial pyramid's PCA is a hundred megabytes, which every model file would repeat.
_LARGE_EXTRACTOR = 20_000_000


@dataclass(frozen=True)
class Features:
    """The features of all splits. Splits that share an extractor draw their rows from one entry."""

    extracted: dict[str, Split]  # what each extractor gave, by its key in the store
    keys: list[str]  # for each split, its entry of `extracted`
    rows: list[Array]  # for each split, its training rows among those of that entry
    folds: list[Folds]  # for each split
    notes: Json  # for model files
    image_shape: list[int] | None
    interface: Interface
    tables: list[Any] = field(default_factory=list)  # each split's data frames, where wanted
    reads: Reads = field(default_factory=dict)  # the files that a user's extractor read

    @functools.cached_property
    def splits(self) -> list[Split]:
        return [self._split(number) for number in range(len(self.keys))]

    def _split(self, number: int) -> Split:
        whole = _without_large_extractor(self.extracted[self.keys[number]])
        rows = self.rows[number]
        is_sampled = len(rows) < len(whole.y)
        return Split(
            whole.X[rows] if is_sampled else whole.X,
            whole.y[rows] if is_sampled else whole.y,
            whole.X_test,
            self.folds[number].groups,
            self.folds[number].pairs,
            extractor=whole.extractor,
            table=self.tables[number] if self.tables else None,
        )

    def write(self, store: Store) -> None:
        """Leave the store's first folder with just what `read` needs."""
        arrays = {}
        for number, folds in enumerate(self.folds):
            arrays[f"rows-{number}"] = self.rows[number]
            arrays[f"groups-{number}"] = folds.groups
            arrays[f"held_out-{number}"] = _fold_numbers(folds)
        manners = [(folds.manner, folds.n_duplicates) for folds in self.folds]
        header = [self.keys, manners, self.notes, self.image_shape, as_json(self.interface)]
        store.put(SPLITS_ENTRY, Entry(header, arrays), is_cacheable=False)
        store.keep_only([SPLITS_ENTRY, *self.extracted])

    @classmethod
    def read(cls, store: Store, for_training: bool = False) -> Self:
        """Return what `write` stored. Training needs no large extractor, so it lets go of each."""
        (keys, manners, notes, image_shape, interface), arrays = store.require(SPLITS_ENTRY)
        extracted = {}
        for key in dict.fromkeys(keys):
            extracted[key] = split_in(store.require(key))
            if for_training:
                extracted[key] = _without_large_extractor(extracted[key])
        rows = [arrays[f"rows-{number}"] for number in range(len(keys))]
        folds = [
            Folds(_pairs(arrays[f"held_out-{number}"]), arrays[f"groups-{number}"], *manner)
            for number, manner in enumerate(manners)
        ]
        return cls(
            extracted, keys, rows, folds, notes, image_shape, as_record(Interface, interface)
        )


def entry_of(split: Split, reads: Reads) -> Entry:
    return Entry(reads, {name: getattr(split, name) for name in ("X", "y", "X_test", "extractor")})


def split_in(entry: Entry) -> Split:
    return Split(**entry.arrays)


def _without_large_extractor(split: Split) -> Split:
    is_large = len(split.extractor or b"") > _LARGE_EXTRACTOR
    return replace(split, extractor=None) if is_large else split


def _fold_numbers(folds: Folds) -> Array:
    """Return for each training row the fold that holds it out, or −1 if none does."""
    numbers = np.full(len(folds.groups), -1)
    for number, (_, held_out) in enumerate(folds.pairs):
        numbers[held_out] = number
    return numbers


def _pairs(fold_numbers: Array) -> Pairs:
    masks = (fold_numbers == number for number in range(fold_numbers.max() + 1))
    return [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in masks]


def read_interface(store: Store) -> Interface | None:
    """Return the models' interface without reading the features, or None if they are not there."""
    index = store.get(SPLITS_ENTRY)
    return index and as_record(Interface, index.header[-1])


def write_labels(store: Store, dataset: DatasetRecord, splits: Sequence[SplitRecord]) -> None:
    arrays = {
        f"{name}-{number}": array
        for number, split in enumerate(splits)
        for name, array in vars(split).items()
    }
    store.put(SPLITS_ENTRY, Entry([as_json(dataset), len(splits)], arrays))


def read_labels(store: Store) -> tuple[DatasetRecord, list[SplitRecord]]:
    (dataset, n_splits), arrays = store.require(SPLITS_ENTRY)
    names = [field.name for field in fields(SplitRecord)]
    splits = [SplitRecord(*(arrays[f"{name}-{i}"] for name in names)) for i in range(n_splits)]
    return as_record(DatasetRecord, dataset), splits
