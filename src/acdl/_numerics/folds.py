"""Stratified folds that cope with tiny classes and with groups of related rows."""

from dataclasses import dataclass

import numpy as np

from acdl._numerics.copies import first_copies
from acdl._numerics.sparse import sketch
from acdl._numerics.stretches import neighbors_are_alike, stretches
from acdl._utils.types import Array, Rows

Pairs = list[tuple[Array, Array]]  # training rows, and held-out rows

N_FOLDS = 5
_LEAST_HELD_OUT = 500
_ROWS_PER_FOLD, _MOST_FOLDS = 1500, 12  # with more rows, a smaller share of them is held out
_MOST_HELD_OUT = 4000  # which judge as well as any more would
_FEW_ROWS = 8000  # below this, all stretches are held out in turn
_ENOUGH_ROWS = 20_000


@dataclass(frozen=True)
class Folds:
    pairs: Pairs  # none if nothing can be held out
    groups: Array  # equal for rows that stay on one side
    manner: str  # "groups", "stretches" or "random"
    n_copies: int


def make_folds(
    rows: Rows,
    labels: Array,
    rng: np.random.RandomState,
    groups: Array | None = None,
    is_timed: bool = False,
    order: Array | None = None,
) -> Folds:
    """The validation folds of every method and every command.

    Given `groups` stay together, and a group for each row asks for random rows. Without any, rows
    that lie together and are alike are held out in stretches. A copy goes with its original.
    The rows are dealt in their `order`, by default that in which they lie.
    """
    rows, labels = sketch(rows), np.unique(labels, return_inverse=True)[1]
    is_original = (firsts := first_copies(rows, labels)) == np.arange(len(rows))
    is_original[np.unique(labels, return_index=True)[1]] = True  # no class may vanish
    originals, manner = np.flatnonzero(is_original), "groups"
    firsts[originals] = originals
    if groups is None:
        found = related_rows(
            rows[originals] if not is_original.all() else rows, labels[originals], is_timed
        )
        groups, manner = (
            found if found is None else found[np.searchsorted(originals, firsts)],
            "stretches",
        )
    if groups is None or len(np.unique(groups)) == len(groups):
        groups, manner = firsts, "random"
    dealt = originals if order is None else order[is_original[order]]
    pairs = []
    for _, out in _deal(labels[dealt], None if manner == "random" else groups[dealt], rng):
        is_held = np.isin(groups, groups[dealt[out]])
        is_held &= np.isin(labels, labels[~is_held])
        pairs += [(np.flatnonzero(~is_held), np.flatnonzero(is_held))] if is_held.any() else []
    return Folds(pairs, groups, manner, len(rows) - len(originals))


def each_stretch(labels: Array, numbers: Array) -> Pairs:
    """Each is held out in turn, from the last backwards."""
    pairs: Pairs = []
    for number in np.unique(numbers)[::-1]:
        is_held = (numbers == number) & np.isin(labels, labels[numbers != number])
        if is_held.any() and sum(len(held) for _, held in pairs) < _ENOUGH_ROWS:
            pairs.append((np.flatnonzero(~is_held), np.flatnonzero(is_held)))
    return pairs


def related_rows(rows: Rows, labels: Array, is_timed: bool = False) -> Array | None:
    """A group for each row, where rows that lie together are alike. Otherwise None.

    Held out at random, such a row would leave a near copy of itself in training. The groups are
    `N_FOLDS` stretches, numbered in order. Rows that are known to follow time always get them.
    """
    rows, labels = sketch(rows), np.unique(labels, return_inverse=True)[1]
    if rows.ndim == 2 and (is_timed or neighbors_are_alike(rows, labels)):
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


def leave_folds_out(labels: Array, n_folds: int, rng: np.random.RandomState) -> Pairs:
    """Hold out each stratified fold in turn. A class's only row is never held out."""
    folds = stratified_folds(labels, n_folds, rng)
    has_peers = np.bincount(labels)[labels] > 1
    masks = [has_peers & (folds == fold) for fold in np.unique(folds[has_peers])]
    return [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in masks]


def group_folds(labels: Array, groups: Array, n_folds: int, rng: np.random.RandomState) -> Array:
    """Give each whole group, in random order, to the fold that most lacks its classes."""
    groups = np.unique(groups, return_inverse=True)[1]
    contents = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(contents, (groups, labels), 1)
    contents /= np.maximum(contents.sum(axis=0), 1)
    filled = np.zeros((n_folds, contents.shape[1]))
    folds = np.empty(len(contents), np.intp)
    for group in rng.permutation(len(contents)):
        fullness = (filled + contents[group] / 2) @ contents[group]
        # Between equally needy folds, the emptiest wins.
        folds[group] = np.lexsort((filled.sum(axis=1), fullness))[0]
        filled[folds[group]] += contents[group]
    return folds[groups]


def even_folds(
    labels: Array, groups: Array | None, n_folds: int, rng: np.random.RandomState
) -> Array:
    """Each row's fold, of `n_folds` with about equal shares of every class."""
    if groups is None:
        return stratified_folds(labels, n_folds, rng)
    return group_folds(labels, groups, n_folds, rng)


def held_rows(folds: Pairs) -> Array:
    return np.concatenate([np.empty(0, np.intp), *(held for _, held in folds)])


def _deal(labels: Array, groups: Array | None, rng: np.random.RandomState) -> Pairs:
    """As many folds as hold out enough rows in all. Rows whose class would vanish stay in."""
    most = _MOST_FOLDS if groups is not None else max(_MOST_FOLDS, len(labels) / _MOST_HELD_OUT)
    n_folds, enough = int(np.clip(len(labels) / _ROWS_PER_FOLD, N_FOLDS, most)), _LEAST_HELD_OUT
    if groups is not None and len(np.unique(groups)) <= N_FOLDS and len(labels) < _FEW_ROWS:
        enough = len(labels)  # a few stretches are little evidence, however many rows they have
    folds = even_folds(labels, groups, n_folds, rng)
    pairs: Pairs = []
    for fold in range(n_folds):
        held = (folds == fold) & np.isin(labels, labels[folds != fold])
        if groups is not None:
            held &= ~np.isin(groups, groups[~held])
        if held.any() and sum(len(rows) for _, rows in pairs) < enough:
            pairs.append((np.flatnonzero(~held), np.flatnonzero(held)))
    return pairs
