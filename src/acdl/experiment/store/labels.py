"""What scoring needs, and training must not see: the splits' rows, and the test labels."""

from collections.abc import Sequence
from dataclasses import fields

from acdl.experiment.records import DatasetRecord, SplitRecord, as_json, as_record
from acdl.experiment.store.entries import Entry, Store

_KEY = "splits"


def write_labels(store: Store, dataset: DatasetRecord, splits: Sequence[SplitRecord]) -> None:
    arrays = {
        f"{name}-{number}": array
        for number, split in enumerate(splits)
        for name, array in vars(split).items()
    }
    store.put(_KEY, Entry([as_json(dataset), len(splits)], arrays))


def read_labels(store: Store) -> tuple[DatasetRecord, list[SplitRecord]]:
    (dataset, n_splits), arrays = store.require(_KEY)
    names = [field.name for field in fields(SplitRecord)]
    splits = [SplitRecord(*(arrays[f"{name}-{i}"] for name in names)) for i in range(n_splits)]
    return as_record(DatasetRecord, dataset), splits
