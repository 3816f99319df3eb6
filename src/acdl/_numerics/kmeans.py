"""k-means for many small problems: no start-up cost, and the same result on any number of cores."""

import numpy as np
import scipy.sparse

from acdl._numerics.linalg import squared_norms
from acdl._numerics.threads import slices, thread_map
from acdl._utils.types import Array


def nearest_centre(rows: Array, centres: Array) -> Array:
    half_norms = squared_norms(centres) / 2

    def assign(chunk: slice) -> Array:
        scores = rows[chunk] @ centres.T
        scores -= half_norms
        return scores.argmax(axis=1)

    return np.concatenate([np.empty(0, np.intp), *thread_map(assign, slices(len(rows), 2048))])


def group_sums(rows: Array, groups: Array, n_groups: int, weights: Array | None = None) -> Array:
    n_rows = len(rows)
    entries = np.ones(n_rows, rows.dtype) if weights is None else weights.astype(rows.dtype)
    membership = scipy.sparse.csc_array(
        (entries, groups, np.arange(n_rows + 1)), shape=(n_groups, n_rows)
    )
    return membership @ rows


def group_means(rows: Array, groups: Array, n_groups: int, weights: Array | None = None) -> Array:
    totals = np.bincount(groups, weights, n_groups).astype(rows.dtype)
    return group_sums(rows, groups, n_groups, weights) / np.where(totals > 0, totals, 1)[:, None]


def kmeans(
    rows: Array,
    n_centres: int,
    rng: np.random.RandomState,
    max_iter: int = 20,
    weights: Array | None = None,
) -> Array:
    """Lloyd's algorithm from k-means++ seeds. Fewer centres return if rows are not distinct."""
    mean = rows.mean(axis=0, keepdims=True)
    if n_centres == 1:
        return mean if weights is None else group_means(rows, np.zeros(len(rows), int), 1, weights)
    rows = rows - mean
    pool = rows[rng.permutation(len(rows))[: max(2000, 10 * n_centres)]]
    centres = spread_seeds(pool, n_centres, rng)
    groups = np.full(len(rows), -1)
    for _ in range(max_iter):
        previous, groups = groups, nearest_centre(rows, centres)
        if np.array_equal(previous, groups):
            break
        used = np.bincount(groups, minlength=len(centres)) > 0
        centres = group_means(rows, groups, len(centres), weights)[used]
    return centres + mean


def spread_seeds(rows: Array, n_seeds: int, rng: np.random.RandomState) -> Array:
    """Distinct rows by k-means++, starting from the first. Rows should be centred."""
    norms = squared_norms(rows)
    rounding = 100 * np.finfo(rows.dtype).eps * norms.max()
    chosen = [0]
    gaps = np.full(len(rows), np.inf)
    while len(chosen) < n_seeds:
        gaps = np.minimum(gaps, norms - 2 * (rows @ rows[chosen[-1]]) + norms[chosen[-1]])
        gaps[gaps <= rounding] = 0
        cumulative = gaps.cumsum()
        if cumulative[-1] == 0:
            break
        chosen.append(int(cumulative.searchsorted(rng.uniform() * cumulative[-1], side="right")))
    return rows[chosen]
