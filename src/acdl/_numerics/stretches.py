"""Whether rows that lie together are alike, and where to cut them into stretches.

Labels count from 0. Rows may hold NaN, and codes of categories.
"""

import numpy as np

from acdl._numerics.sparse import sketch
from acdl._utils.types import Array, Rows

_MOST_PAIRS = 4000
_LEAST_PAIRS = 12
_MOST_COLUMNS = 256
_ERRORS = 4  # standard errors by which a correlation must exceed zero
_ALIKE_OVERALL = 0.25  # the rank correlation of neighbours, as a mean over the columns
_ALIKE_IN_ONE = 0.7  # in a single measurement, which could then stand in for a clock
_RECOGNIZED = 0.5  # that mean in its deviations: over many columns, a faint likeness is enough
_MANY_VALUES = 10


def neighbors_are_alike(rows: Array, labels: Array) -> bool:
    """Whether a row resembles the next of its class more than it does those further off."""
    order, rng = np.argsort(labels, kind="stable"), np.random.default_rng(0)
    places = np.flatnonzero(np.diff(labels[order]) == 0)
    if len(places) < _LEAST_PAIRS:
        return False
    places = rng.permutation(places)[:_MOST_PAIRS]
    counts, classes = np.bincount(labels), labels[order[places]]
    sizes, ends = counts[classes], counts.cumsum()[classes]
    anywhere = ends - sizes + (places - ends + rng.integers(1, sizes)) % sizes
    lags = np.maximum(sizes // 7, 1)
    nearby = np.where(places + lags < ends, places + lags, places - lags)
    ranks = _ranks(rows, order[np.concatenate([places, places + 1, nearby, anywhere])])
    own, *partners = np.split(ranks, 4)
    is_varied = (partners[-1] != own).any(axis=0)
    if not is_varied.any():
        return False
    to_next, to_nearby, to_any = ((partner - own)[:, is_varied] for partner in partners)

    # Sorting by a column relates no rows, though it gives a trend to all that goes with that
    # column. Rows a little way apart share such a trend.
    is_sorted = (to_next >= 0).all(axis=0) | (to_next <= 0).all(axis=0)
    to_far = to_nearby if is_sorted.any() else to_any
    likeness = (to_far**2 - to_next**2) / np.mean(to_any**2, axis=0)
    n_values = (np.diff(np.sort(own[:, is_varied], axis=0), axis=0) > 0).sum(axis=0)
    overall = likeness.mean(axis=1)
    # Classes that come in many runs, as subjects do, leave no doubt about a faint likeness.
    by_chance = len(labels) * (1 - np.sum((counts / len(labels)) ** 2))
    has_runs = 2 * len(counts) < np.count_nonzero(np.diff(labels)) < by_chance / 2
    least = 0.0 if has_runs else min(_ALIKE_OVERALL, _RECOGNIZED * overall.std())
    if _exceeds(overall, _ALIKE_OVERALL if is_sorted.any() else least):
        return True
    return _exceeds(likeness[:, n_values >= _MANY_VALUES], _ALIKE_IN_ONE)


def stretches(rows: Rows, labels: Array, count: int) -> Array:
    """The number of each row's stretch, among `count` that follow each other.

    A class that does not run through the whole file is cut by itself, so that every stretch has
    some of it.
    """
    rows = sketch(rows)
    spreads = _cells(rows, np.arange(0, len(rows), -(-len(rows) // _MOST_PAIRS))).std(axis=0)
    spreads[spreads == 0] = 1
    numbers = _cut(rows, labels, np.arange(len(rows)), count, spreads)
    for members in np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1]):
        counts = np.bincount(numbers[members], minlength=count)
        if (counts < len(members) / count / 4).sum() > 1 or counts.max() > len(members) / 2:
            numbers[members] = _cut(rows, labels, members, count, spreads)
    return numbers


def _cut(rows: Array, labels: Array, members: Array, count: int, spreads: Array) -> Array:
    """About evenly, but where values jump or the class changes: there a recording may end."""
    length, cuts = len(members) / count, []
    reach = min(int(length / 3), _MOST_PAIRS)
    for cut in np.rint(length * np.arange(1, count)).astype(np.intp):
        if reach:
            near = members[cut - reach - 1 : cut + reach + 1]
            steps = np.abs(np.diff(_cells(rows, near), axis=0)) / spreads
            jumps = np.minimum(steps, 2).mean(axis=1) + (np.diff(labels[near]) != 0) / 2
            cut += jumps.argmax() - reach
        cuts.append(cut)
    return np.searchsorted(cuts, np.arange(len(members)), "right")


def _exceeds(values: Array, least: float) -> bool:
    """Whether the mean of any column is above `least`, and beyond chance."""
    noise = _ERRORS * values.std(axis=0) / np.sqrt(len(values))
    return bool(np.any(values.mean(axis=0) > np.maximum(least, noise)))


def _cells(rows: Array, chosen: Array) -> Array:
    step = -(-rows.shape[1] // _MOST_COLUMNS)
    return np.nan_to_num(rows[:, ::step][chosen].astype(np.float64)).clip(-1e150, 1e150)


def _ranks(rows: Array, chosen: Array) -> Array:
    """Within each column. Ties share their mean rank, here doubled."""
    ranks = _cells(rows, chosen)
    for column in ranks.T:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        column[:] = (2 * counts.cumsum() - counts)[codes]
    return ranks
