"""Dividing a data set into training and test rows: at random, in folds, or in stretches."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from acdl._numerics.copies import first_copies
from acdl._numerics.folds import Pairs, even_folds, rank_in_class, related_rows
from acdl._numerics.stretches import stretches
from acdl._utils.checks import check_counts, check_optional_counts
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.types import Array
from acdl.datasets.dataset import Dataset

# Neighbours in time are not independent, so an interval counts stretches of them and not rows.
_STRETCHES = 20
_RELATED_STRETCHES = 10
_STRIDE = 3  # stretches from one split's test rows to the next one's; it shares no factor with ten
_USUAL_SHARE = 0.7


@dataclass(frozen=True)
class Partition:
    """The rows that an extractor is fitted on and tested on.

    `samples` holds, for each split that shares this partition, positions within `train`.
    """

    train: Array
    test: Array
    samples: list[Array]
    kind: str = "random splits"  # what a report calls several of them
    groups: Array | None = None  # for each row of the data, equal where rows are not independent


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
    folds: int | None = None,
    time_order: bool = False,
    random_rows: bool = False,
    cv: Any = None,
) -> list[Partition]:
    """Split number i is drawn with `seed + i`. The schema's `Splitting` describes the settings."""
    folds, cv = (cv, None) if isinstance(cv, int) else (folds, cv)
    check_counts(repeats=repeats)
    check_counts(2, folds=2 if folds is None else folds)
    check_optional_counts(sample=sample, first=first, max_per_class=max_per_class)
    check_optional_counts(min_per_class=min_per_class, max_train=max_train, max_test=max_test)
    labels = np.unique(data.labels, return_inverse=True)[1]
    pool = np.flatnonzero(np.bincount(labels)[labels] >= (min_per_class or 1))
    if len(pool) == 0:
        raise UsageError(f"No class has the {min_per_class} samples of split.min_per_class.")
    if max_per_class is not None:
        pool = pool[rank_in_class(labels, np.random.RandomState(seed))[pool] < max_per_class]
    if data.found_groups and random_rows:
        data = replace(data, groups=None, found_groups=None)
    groups = None if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    in_folds = cv is not None or folds is not None or data.folds is not None
    is_free = data.is_test is None and not (sample or max_train or max_test)
    if (in_folds or time_order) and not is_free:
        raise UsageError(
            "Folds and splits in time order need data without a test set of their own, and without "
            "split.sample, split.max_train or split.max_test."
        )
    if in_folds and time_order:
        raise UsageError("Ask for folds or for splits in time order, not for both.")
    is_drawn = is_free and cv is None and data.folds is None and not (time_order or data.is_timed)
    may_stretch = is_drawn and groups is None and not random_rows and (folds or 0 < train < 1)
    has_counts = isinstance(train, int) or max_train or max_test
    firsts = None
    if data.found_groups and groups is not None and has_counts and not in_folds:
        firsts = np.unique(groups, return_index=True)[1][groups]
    elif is_drawn and groups is None and not random_rows and data.inputs.ndim > 1:
        firsts = first_copies(data.inputs, labels)
    if firsts is not None and data.is_test is None and not sample and (firsts[pool] != pool).any():
        originals = np.unique(firsts[pool])
        alone = Dataset(data.inputs[originals], data.labels[originals])
        bounds: Any = {"first": first, "max_train": max_train, "max_test": max_test}
        own = make_partitions(alone, seed, train=train, repeats=repeats, folds=folds, **bounds)
        return [_with_copies(part, originals, firsts, pool) for part in own]
    if may_stretch and related_rows(data.inputs, labels) is not None:
        pairs, groups = stretch_pairs(data.inputs, labels, pool, train, repeats, folds, seed)
        kind = "splits that test whole stretches, since rows that lie together are alike"
        return [_partition(rows[:first], test, kind, groups) for rows, test in pairs]
    if in_folds:
        pairs = fold_pairs(data, labels, pool, groups, folds if cv is None else cv, seed)
        return [_partition(rows[:first], test, "folds", groups) for rows, test in pairs]
    if is_free and (time_order or data.is_timed):
        pairs, groups = time_pairs(pool, groups, train, repeats)
        return [_partition(rows, test, "splits in time order", groups) for rows, test in pairs]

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
        kind = "random splits" if groups is None else "random splits of whole groups"
        return [_partition(*divide(split), kind, groups) for split in range(repeats)]
    rows, test = divide(0)
    if sample is not None and sample > len(rows):
        raise UsageError(f"split.sample={sample} exceeds the {len(rows)} training rows.")
    orders = (np.random.RandomState(seed + i).permutation(len(rows)) for i in range(repeats))
    kind = "seeds on one split" if sample is None else "samples of one training set"
    return [Partition(rows, test, [np.sort(order[:sample]) for order in orders], kind, groups)]


def _partition(rows: Array, test: Array, kind: str, groups: Array | None) -> Partition:
    return Partition(rows, test, [np.arange(len(rows))], kind, groups)


def _with_copies(part: Partition, originals: Array, firsts: Array, pool: Array) -> Partition:
    """From a partition of the originals alone: each copy goes where its original went."""
    train, test = (pool[np.isin(firsts[pool], originals[rows])] for rows in (part.train, part.test))
    groups = np.zeros(len(firsts), np.intp)
    groups[originals] = originals if part.groups is None else part.groups
    return _partition(train, test, f"{part.kind}, with copies kept on one side", groups[firsts])


def _draw_bounded(
    data: Dataset,
    labels: Array,
    pool: Array,
    train: int | float,
    max_train: int | None,
    max_test: int | None,
    seed: int,
) -> tuple[Array, Array]:
    """The usual share is scikit-learn's stratified `train_test_split`, which others can repeat."""
    from sklearn.model_selection import train_test_split

    if data.is_test is not None or data.groups is not None or not 0 < train < 1:
        raise UsageError(
            "split.max_train and split.max_test need a fraction for split.train, and data "
            "without groups or a test set of their own."
        )

    def bounded(share: float) -> int:
        return min(int(share * len(pool) + 1e-6), max_train or len(pool))

    n_usual = bounded(_USUAL_SHARE)
    sizes = {"train_size": n_usual, "test_size": min(len(pool) - n_usual, max_test or len(pool))}
    with checking_input():
        rows, test = train_test_split(pool, **sizes, stratify=labels[pool], random_state=seed)
    if bounded(train) == n_usual:
        return rows, test
    # Any other share takes fewer or more rows from one order, so that the training sets are nested.
    rng = np.random.RandomState(seed)
    parts = [rows, np.setdiff1d(pool, [*rows, *test]), test]
    order = np.concatenate([_interleaved(part, labels, rng) for part in parts if len(part)])
    rows = order[: bounded(train)]
    return rows, test[~np.isin(test, rows)]


def _interleaved(rows: Array, labels: Array, rng: np.random.RandomState) -> Array:
    """Return the rows in a random order of which every beginning has the classes' proportions."""
    labels = labels[rows]
    return rows[np.argsort(rank_in_class(labels, rng) / np.bincount(labels)[labels], kind="stable")]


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
        return _group_positions(labels, data.groups[pool], rng) > train
    return rank_in_class(labels, rng) >= np.maximum(np.round(train * counts), 1)[labels]


def _group_positions(labels: Array, groups: Array, rng: np.random.RandomState) -> Array:
    """Put the groups in a random order, and return for each row how far along its group is.

    That is the share of its classes' rows which come before the group's middle. Training takes
    those up to some share, so a smaller training set lies within a larger one.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    groups = rng.permutation(groups.max() + 1)[groups]
    shares = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(shares, (groups, labels), 1 / np.bincount(labels)[labels])
    middles = shares.cumsum(axis=0) - shares / 2
    return np.average(middles, axis=1, weights=shares).round(12)[groups]


def fold_pairs(
    data: Dataset, labels: Array, pool: Array, groups: Array | None, cv: Any, seed: int
) -> Pairs:
    """`cv` is a number of folds, a splitter, pairs of indices, or None for the data's own folds."""
    if cv is None or isinstance(cv, Integral):
        if cv is not None and data.folds is not None:
            raise UsageError("A column names the folds, so their number cannot be given too.")
        own = None if groups is None else groups[pool]
        folds = data.folds[pool] if cv is None else _deal(labels[pool], own, int(cv), seed)  # type: ignore[index]
        pairs = [(pool[folds != fold], pool[folds == fold]) for fold in np.unique(folds)]
    else:
        if hasattr(cv, "split") and not isinstance(cv, str):
            with checking_input():
                given = {} if groups is None else {"groups": groups}
                cv = list(cv.split(data.inputs, data.labels, **given))
        try:
            pairs = [(_rows(train, len(labels)), _rows(test, len(labels))) for train, test in cv]
        except (TypeError, ValueError, IndexError) as error:
            raise UsageError(
                "cv must be a number of folds, a scikit-learn splitter, or a list of pairs of "
                f"training and test indices: {error}."
            ) from error
    if not pairs:
        raise UsageError("cv holds no split.")
    for number, (train, test) in enumerate(pairs):
        if not len(train) or not len(test):
            raise UsageError(f"Split {number} leaves no rows for training, or none to test.")
        if len(both := np.intersect1d(train, test)):
            raise UsageError(f"Split {number} both trains and tests on row {both[0]}.")
        names = data.groups
        if names is not None and len(both := np.intersect1d(names[train], names[test])):
            raise UsageError(f"Split {number} both trains and tests on the group {str(both[0])!r}.")
    return pairs


def _rows(given: Any, n_rows: int) -> Array:
    """From indices or a mask."""
    indices = np.asarray(given) if len(given) else np.empty(0, np.intp)
    if indices.ndim != 1:
        raise ValueError(f"indices have the shape {indices.shape}")
    return np.arange(n_rows)[indices]


def _deal(labels: Array, groups: Array | None, n_folds: int, seed: int) -> Array:
    check_counts(2, folds=n_folds)
    folds = even_folds(labels, groups, n_folds, np.random.RandomState(seed))
    kind = "samples" if groups is None else "groups"
    if len(np.unique(folds)) < n_folds:
        raise UsageError(f"There are too few {kind} for {n_folds} folds.")
    return folds


def stretch_pairs(
    rows: Array,
    labels: Array,
    pool: Array,
    train: float,
    repeats: int,
    folds: int | None,
    seed: int,
) -> tuple[Pairs, Array]:
    """Of ten stretches, each split tests a few that follow each other. A fold is one stretch.

    Only ten such splits differ, so there are no more, however many repeats are asked for.
    """
    count = folds or _RELATED_STRETCHES
    n_tested = 1 if folds else int(np.clip(round((1 - train) * count), 1, count - 1))
    numbers = stretches(rows, labels, count)
    shifts = range(folds) if folds else _STRIDE * (seed + np.arange(min(repeats, count)))
    tested = ((-1 - shift - numbers[pool]) % count < n_tested for shift in shifts)
    pairs = [(pool[~is_test], pool[is_test]) for is_test in tested]
    if not all(len(train_rows) and len(test) for train_rows, test in pairs):
        raise UsageError(f"There are too few rows for {count} stretches. Ask for random rows.")
    return pairs, numbers


def time_pairs(
    pool: Array, groups: Array | None, train: float, repeats: int
) -> tuple[Pairs, Array]:
    """The rows after the first `train` share are tested in turns, each on all rows before it."""
    if not 0 < train < 1:
        raise UsageError(f"Splits in time order need a fraction for split.train, not {train!r}.")
    later = pool[round(train * len(pool)) :]
    pairs = []
    for test in np.array_split(later, repeats):
        rows = pool[pool < test.min(initial=pool[-1])]
        rows = rows if groups is None else rows[~np.isin(groups[rows], groups[test])]
        if not len(rows) or not len(test):
            raise UsageError(
                f"There are too few rows or groups for {repeats} splits in time order."
            )
        pairs.append((rows, test))
    stretches = np.arange(pool[-1] + 1) // -(-len(later) // _STRETCHES)
    return pairs, stretches if groups is None else groups
