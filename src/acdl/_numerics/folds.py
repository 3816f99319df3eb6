"""Stratified folds that cope with tiny classes and with groups of related rows."""

import numpy as np

from acdl._numerics.neighbours import neighbours_are_alike, stretches
from acdl._utils.types import Array

# ACDL+ and the protocol share these, so that no method validates on fewer rows than another.
N_FOLDS = 5
LEAST_HELD_OUT = 500
_FEW_ROWS = 8000  # below this, all stretches are held out in turn


def related_rows(rows: Array, labels: Array, is_timed: bool = False) -> Array | None:
    """A group for each row, where rows that lie together are alike. Otherwise None.

    Held out at random, such a row would leave a near copy of itself in training. The groups are
    `N_FOLDS` stretches, numbered in order. Rows that are known to follow time always get them.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    if rows.ndim == 2 and (is_timed or neighbours_are_alike(rows, labels)):
        return stretches(rows, labels, N_FOLDS)
    return None


def rank_in_class(labels: Array, rng: np.random.RandomState) -> Array:
    """Each row's position in a random order of its class. Labels count from 0."""
    order = np.lexsort((rng.permutation(len(labels)), labels))
    counts = np.bincount(labels)
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


def stratified_sample(labels: Array, n_rows: int, rng: np.random.RandomState) -> Array:
    """Sorted indices of `n_rows` rows in the classes' proportions. No class is left out."""
    quantiles = rank_in_class(labels, rng) / np.bincount(labels)[labels]
    return np.sort(np.argsort(quantiles, kind="stable")[: max(n_rows, labels.max() + 1)])


def stratified_folds(labels: Array, n_folds: int, rng: np.random.RandomState) -> Array:
    """Each row's fold. One class goes on where the last stopped, so tiny ones spread out too."""
    counts = np.bincount(labels)
    return (rank_in_class(labels, rng) + (counts.cumsum() - counts)[labels]) % n_folds


def group_folds(labels: Array, groups: Array, shares: Array, rng: np.random.RandomState) -> Array:
    """Give each whole group, in random order, to the fold that most lacks its classes."""
    groups = np.unique(groups, return_inverse=True)[1]
    contents = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(contents, (groups, labels), 1)
    contents /= np.maximum(contents.sum(axis=0), 1)
    filled = np.zeros((len(shares), contents.shape[1]))
    folds = np.empty(len(contents), np.intp)
    for group in rng.permutation(len(contents)):
        fullness = (filled + contents[group] / 2) @ contents[group] / shares
        # Between equally needy folds, the emptiest wins.
        folds[group] = np.lexsort((filled.sum(axis=1), fullness))[0]
        filled[folds[group]] += contents[group]
    return folds[groups]


def validation_folds(
    labels: Array,
    n_folds: int,
    enough: int,
    rng: np.random.RandomState,
    groups: Array | None = None,
) -> list[tuple[Array, Array]]:
    """(training, held-out) rows of as many of `n_folds` folds as hold out `enough` rows in all.

    Every class is in every training part: rows whose class would vanish are not held out.
    The list is empty if nothing can be held out.
    """
    n_groups = len(labels) if groups is None else len(np.unique(groups))
    if n_groups == len(labels):
        groups = None
    elif n_groups <= N_FOLDS and len(labels) < _FEW_ROWS:
        enough = len(labels)  # a few stretches are little evidence, however many rows they have
    if groups is None:
        folds = stratified_folds(labels, n_folds, rng)
    else:
        folds = group_folds(labels, groups, np.ones(n_folds), rng)
    pairs: list[tuple[Array, Array]] = []
    for fold in range(n_folds):
        held = (folds == fold) & np.isin(labels, labels[folds != fold])
        if groups is not None:
            held &= ~np.isin(groups, groups[~held])
        if held.any() and sum(len(rows) for _, rows in pairs) < enough:
            pairs.append((np.flatnonzero(~held), np.flatnonzero(held)))
    return pairs
