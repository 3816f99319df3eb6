"""Splits that are not drawn at random: folds, a user's own splitter, and the order of time."""

from numbers import Integral
from typing import Any

import numpy as np

from acdl._numerics.folds import group_folds, stratified_folds
from acdl._numerics.neighbours import stretches
from acdl._utils.checks import check_counts
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.types import Array
from acdl.datasets.dataset import Dataset

Pairs = list[tuple[Array, Array]]  # training rows, and test rows

# Neighbours in time are not independent, so an interval counts stretches of them and not rows.
_STRETCHES = 20
_RELATED_STRETCHES = 10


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
    rng, kind = np.random.RandomState(seed), "samples" if groups is None else "groups"
    if groups is None:
        folds = stratified_folds(labels, n_folds, rng)
    else:
        folds = group_folds(labels, groups, np.ones(n_folds), rng)
    if len(np.unique(folds)) < n_folds:
        raise UsageError(f"There are too few {kind} for {n_folds} folds.")
    return folds


def stretch_pairs(
    rows: Array, labels: Array, pool: Array, train: float, repeats: int, folds: int | None
) -> tuple[Pairs, Array]:
    """Of ten stretches, each split tests the next few from the end. A fold is one stretch."""
    count = folds or _RELATED_STRETCHES
    n_tested = 1 if folds else int(np.clip(round((1 - train) * count), 1, count - 1))
    numbers = stretches(rows, labels, count)
    tested = (
        (numbers[pool] + n_tested * (i + 1)) % count < n_tested for i in range(folds or repeats)
    )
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
