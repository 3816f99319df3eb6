"""Seeded divisions of a data set into training and test rows."""

from dataclasses import dataclass

import numpy as np

from acdl._checks import check_counts, check_optional_counts
from acdl._errors import UsageError, checking_input
from acdl._numerics.folds import group_folds, rank_in_class
from acdl._types import Array
from acdl.datasets.dataset import Dataset


@dataclass(frozen=True)
class Partition:
    """The rows that an extractor is fitted on and tested on.

    `samples` holds, for each split that shares this partition, positions within `train`.
    """

    train: Array
    test: Array
    samples: list[Array]


def make_partitions(
    data: Dataset,
    seed: int,
    *,
    train: int | float = 0.7,
    repeats: int = 1,
    sample: int | None = None,
    first: int | None = None,
    max_per_class: int | None = None,
    min_per_class: int | None = None,
    max_train: int | None = None,
    max_test: int | None = None,
) -> list[Partition]:
    """Split number i is drawn with `seed + i`. conf/dataset/base.yaml describes the settings."""
    check_counts(repeats=repeats)
    check_optional_counts(sample=sample, first=first, max_per_class=max_per_class)
    check_optional_counts(min_per_class=min_per_class, max_train=max_train, max_test=max_test)
    labels = np.unique(data.labels, return_inverse=True)[1]
    pool = np.flatnonzero(np.bincount(labels)[labels] >= (min_per_class or 1))
    if len(pool) == 0:
        raise UsageError(f"No class has the {min_per_class} samples of split.min_per_class.")
    if max_per_class is not None:
        pool = pool[rank_in_class(labels, np.random.RandomState(seed))[pool] < max_per_class]

    def divide(split: int) -> tuple[Array, Array]:
        if max_train or max_test:
            rows, test = _draw_bounded(data, labels, pool, train, max_train, max_test, seed + split)
            return rows[:first], test
        if data.is_test is not None:
            is_test = data.is_test[pool]
        else:
            is_test = _draw_test(data, labels, pool, train, np.random.RandomState(seed + split))
        if is_test.all() or not is_test.any():
            parts = "classes" if data.groups is None else "groups"
            raise UsageError(
                f"The {parts} cannot be divided: split.train={train} leaves no rows for training "
                "or none to test."
            )
        return pool[~is_test][:first], pool[is_test]

    if sample is None and data.is_test is None:
        divisions = [divide(split) for split in range(repeats)]
        return [Partition(rows, test, [np.arange(len(rows))]) for rows, test in divisions]
    rows, test = divide(0)
    if sample is not None and sample > len(rows):
        raise UsageError(f"split.sample={sample} exceeds the {len(rows)} training rows.")
    orders = (np.random.RandomState(seed + i).permutation(len(rows)) for i in range(repeats))
    return [Partition(rows, test, [np.sort(order[:sample]) for order in orders])]


def _draw_bounded(
    data: Dataset,
    labels: Array,
    pool: Array,
    train: int | float,
    max_train: int | None,
    max_test: int | None,
    seed: int,
) -> tuple[Array, Array]:
    """By scikit-learn's stratified `train_test_split`, so that others can draw the same rows."""
    from sklearn.model_selection import train_test_split

    if data.is_test is not None or data.groups is not None or not 0 < train < 1:
        raise UsageError(
            "split.max_train and split.max_test need a fraction for split.train, and data "
            "without groups or a test set of their own."
        )
    n_train = min(int(train * len(pool) + 1e-6), max_train or len(pool))
    sizes = {"train_size": n_train, "test_size": min(len(pool) - n_train, max_test or len(pool))}
    with checking_input():
        rows, test = train_test_split(pool, **sizes, stratify=labels[pool], random_state=seed)
    return rows, test


def _draw_test(
    data: Dataset, labels: Array, pool: Array, train: int | float, rng: np.random.RandomState
) -> Array:
    names = np.unique(data.labels[pool])
    labels = np.unique(labels[pool], return_inverse=True)[1]
    counts = np.bincount(labels)
    if isinstance(train, int) and train >= 1 and data.groups is None:
        if counts.min() < train:
            name = str(names[counts.argmin()])
            raise UsageError(
                f"split.train asks for {train} per class, but class {name!r} has {counts.min()}."
            )
        return rank_in_class(labels, rng) >= train
    if not (isinstance(train, float) and 0 < train < 1):
        raise UsageError(
            "split.train must be a fraction between 0 and 1 or, where there are no groups, "
            f"a count per class; got {train!r}."
        )
    if data.groups is not None:
        return group_folds(labels, data.groups[pool], np.array([train, 1 - train]), rng) == 1
    return rank_in_class(labels, rng) >= np.maximum(np.round(train * counts), 1)[labels]
