"""Telling rows that are copies of one another from rows that are merely equal."""

from collections.abc import Iterator

import numpy as np

from acdl._numerics.sparse import sketch
from acdl._utils.types import Array, Rows

_BEYOND_CHANCE = 3  # times as many equals as independent columns would give
_CONTRADICTED = 0.25  # the share of equal rows whose labels differ, which copies' never do


def first_copies(rows: Rows, labels: Array) -> Array:
    """For each row, the position of the first that it is a copy of; for most, its own.

    In a table of a few categories most rows are equal by nature, as new rows will be. Those are no
    copies: held out together, they would ask the model about a kind that it has never seen.
    """
    rows = sketch(rows)
    identities = np.array([hash(row.tobytes()) for row in rows])
    _, firsts, kinds, counts = np.unique(identities, True, True, True)
    if len(firsts) == len(rows) or (rows.ndim == 2 and _are_natural(rows, labels, kinds, counts)):
        return np.arange(len(rows))
    return firsts[kinds]


def _are_natural(rows: Array, labels: Array, kinds: Array, counts: Array) -> bool:
    codes = np.unique(labels, return_inverse=True)[1]
    pairs = np.unique(kinds * (codes.max() + 1) + codes)
    is_mixed = np.bincount(pairs // (codes.max() + 1)) > 1
    if counts[is_mixed].sum() > _CONTRADICTED * counts[counts > 1].sum():
        return True
    n_equals, by_chance = np.mean(counts[kinds] - 1), float(len(rows))
    for shares in _shares_of_values(rows):
        by_chance *= shares @ shares
        if n_equals > _BEYOND_CHANCE * by_chance:
            return False
    return True


def _shares_of_values(rows: Array) -> Iterator[Array]:
    """For each column. Neighbouring indicators that exclude each other count as one."""
    taken = np.zeros(len(rows), bool)
    sizes: list[int] = []
    for column in rows.T:
        values, counts = np.unique(column, return_counts=True)
        is_set = column == values[-1]
        if len(values) > 2 or (len(values) == 2 and (taken & is_set).any()):
            yield np.array([*sizes, len(rows) - sum(sizes)]) / len(rows)
            taken, sizes = np.zeros(len(rows), bool), []
        if len(values) > 2:
            yield counts / len(rows)
        elif len(values) == 2:
            taken, sizes = taken | is_set, [*sizes, is_set.sum()]
    yield np.array([*sizes, len(rows) - sum(sizes)]) / len(rows)
