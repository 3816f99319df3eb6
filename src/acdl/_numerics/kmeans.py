"""k-means for many small problems: no start-up cost, and the same result on any number of cores."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from acdl._numerics.linalg import squared_norms
from acdl._numerics.threads import slices, thread_map
from acdl._utils.types import Array


def nearest_centre(X: Array, centres: Array) -> Array:
    """Return the position of each row's nearest centre."""
    half_norms = squared_norms(centres) / 2

    def assign(chunk: slice) -> Array:
        scores = X[chunk] @ centres.T
        scores -= half_norms
        return scores.argmax(axis=1)

    return np.concatenate([np.empty(0, np.intp), *thread_map(assign, slices(len(X), 2048))])


def group_sums(X: Array, groups: Array, n_groups: int, weights: Array | None = None) -> Array:
    """Return the weighted sum of each group's rows, as an array (n_groups, n_features)."""
    n_rows = len(X)
    entries = np.ones(n_rows, X.dtype) if weights is None else weights.astype(X.dtype)
    membership = scipy.sparse.csc_array(
        (entries, groups, np.arange(n_rows + 1)), shape=(n_groups, n_rows)
    )
    return membership @ X


def group_means(X: Array, groups: Array, n_groups: int, weights: Array | None = None) -> Array:
    """Return the weighted mean of each group's rows. An empty group has zeros."""
    totals = np.bincount(groups, weights, n_groups).astype(X.dtype)
    return group_sums(X, groups, n_groups, weights) / np.where(totals > 0, totals, 1)[:, None]


def kmeans(
    X: Array,
    n_centres: int,
    rng: np.random.RandomState,
    max_iter: int = 20,
    weights: Array | None = None,
    assign: Callable[[Array, Array], Array] = nearest_centre,
) -> Array:
    """Return the centres of Lloyd's algorithm. They are fewer than asked if few rows differ."""
    mean = X.mean(axis=0, keepdims=True)
    if n_centres == 1:
        return mean if weights is None else group_means(X, np.zeros(len(X), int), 1, weights)
    X = X - mean
    pool = X[rng.permutation(len(X))[: max(2000, 10 * n_centres)]]
    centres = kmeans_plusplus(pool, n_centres, rng)
    groups = np.full(len(X), -1)
    for _ in range(max_iter):
        previous = groups
        groups = assign(X, centres)
        if np.array_equal(previous, groups):
            break
        used = np.bincount(groups, minlength=len(centres)) > 0
        centres = group_means(X, groups, len(centres), weights)[used]
    return centres + mean


def kmeans_plusplus(X: Array, n_seeds: int, rng: np.random.RandomState) -> Array:
    """Return distinct rows of a centred X by k-means++, starting from the first row."""
    norms = squared_norms(X)
    rounding = 100 * np.finfo(X.dtype).eps * norms.max()
    chosen = [0]
    gaps = np.full(len(X), np.inf)
    while len(chosen) < n_seeds:
        gaps = np.minimum(gaps, norms - 2 * (X @ X[chosen[-1]]) + norms[chosen[-1]])
        gaps[gaps <= rounding] = 0
        cumulative = gaps.cumsum()
        if cumulative[-1] == 0:
            break
        chosen.append(int(cumulative.searchsorted(rng.uniform() * cumulative[-1], side="right")))
    return X[chosen]
