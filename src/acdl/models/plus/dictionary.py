"""Local simplex codes, the joint fit of atoms and classifier, and merging."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from acdl._numerics.folds import stratified_sample
from acdl._numerics.kmeans import kmeans
from acdl._numerics.linalg import one_hot, solve_ridge, squared_distances
from acdl._numerics.threads import row_chunks, thread_map
from acdl._types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.models.sizes import keep_used

LOCALITY = 0.3
RIDGE = 0.1
GROWTH = 1.5  # between neighbouring sizes of a path
_ALTERNATIONS = 3
_MAX_FITTED_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    rows: Array
    labels: Array
    weights: Array

    def take(self, indices: Array) -> "Sample":
        return Sample(self.rows[indices], self.labels[indices], self.weights[indices])

    def moved(self, rows: Array) -> "Sample":
        return Sample(rows, self.labels, self.weights)


@dataclass(frozen=True)
class Dictionary:
    atoms: Array  # (n_atoms, n_axes)
    votes: Array  # (n_atoms, n_classes): class scores are codes @ votes

    def scores(self, rows: Array) -> Array:
        return np.vstack(self._map_codes(rows, lambda codes: codes @ self.votes))

    def without_unused(self, rows: Array) -> "Dictionary":
        used = np.any(self._map_codes(rows, lambda codes: codes.max(axis=0)), axis=0)
        return Dictionary(self.atoms[used], self.votes[used])

    def _map_codes(self, rows: Array, reduce: Callable[[Array], Array]) -> list[Array]:
        coder = LocalCoder(self.atoms @ self.atoms.T)
        chunks = row_chunks(len(rows), max(self.atoms.shape))
        return thread_map(lambda chunk: reduce(coder(rows[chunk] @ self.atoms.T)), chunks)


class LocalCoder:
    """Minimise ½‖y − xD‖² + (ℓ/2)Σ xk‖y − dk‖² + (ρ/2)‖x‖² on the simplex, given DDᵀ and yDᵀ.

    The locality term is linear in x, so the simplex solver serves.
    """

    def __init__(self, gram: Array) -> None:
        self._offsets = LOCALITY / 2 * gram.diagonal().astype(np.float64)
        self.solver = QuadraticCoder(gram + RIDGE * np.eye(len(gram)), np.dtype(np.float64))

    def solve(self, products: Array, codes: Array) -> None:
        self.solver((1 + LOCALITY) * products - self._offsets, codes)

    def __call__(self, products: Array) -> Array:
        codes = np.zeros(products.shape)
        self.solve(products, codes)
        return codes.astype(products.dtype, copy=False)


def reduction_path(data: Sample, sizes: list[int], seed: int) -> Iterator[Dictionary]:
    """Yield a fitted dictionary for each of the falling `sizes`, each merged from the last.

    One is smaller than asked if the rows are too few, or if it had unused atoms.
    """
    rng = np.random.RandomState(seed)
    if len(data.rows) > _MAX_FITTED_ROWS:
        data = data.take(stratified_sample(data.labels, _MAX_FITTED_ROWS, rng))
    rows, labels = data.rows, data.labels
    shares = _shares(np.bincount(labels), round(GROWTH * sizes[0]))
    blocks = [kmeans(rows[labels == c], n, rng, max_iter=5) for c, n in enumerate(shares)]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    # Stacked as [D, W], to be fitted to [Y, G].
    stacked = np.hstack([np.vstack(blocks), one_hot(owners, len(blocks), rows.dtype)])
    stacked, usage = _refit(stacked, rows, labels, data.weights)
    for size in sizes:
        stacked, owners = _merge(stacked, owners, usage, size)
        for _ in range(_ALTERNATIONS):
            stacked, usage = _refit(stacked, rows, labels, data.weights)
        kept = keep_used(usage > 0, owners)
        stacked, owners, usage = stacked[kept], owners[kept], usage[kept]
        yield Dictionary(*(part.copy() for part in np.hsplit(stacked, [rows.shape[1]])))


def _shares(counts: Array, n_atoms: int) -> Array:
    """One atom per class, and the rest in proportion to the square root of its rows."""
    shares = np.ones(len(counts), np.intp)
    for _ in range(min(n_atoms, counts.sum()) - len(counts)):
        shares[np.argmax((shares < counts) * np.sqrt(counts) / (shares + 0.5))] += 1
    return shares


def _refit(stacked: Array, rows: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Code the stacked data, then solve exactly for the atoms. Also returns each atom's usage."""
    atoms, votes = np.hsplit(stacked, [rows.shape[1]])
    coder = LocalCoder(stacked @ stacked.T)

    def encode(chunk: slice) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(coder(rows[chunk] @ atoms.T + votes.T[labels[chunk]]))

    codes = scipy.sparse.vstack(thread_map(encode, row_chunks(len(rows), max(stacked.shape))))
    weighted = codes.T.multiply(weights).tocsr()
    usage = weighted.sum(axis=1)
    cross = np.hstack([weighted @ rows, weighted @ one_hot(labels, votes.shape[1], rows.dtype)])
    # A faint pull toward the old atoms holds unused ones where they are.
    second, hold = (weighted @ codes).toarray(), 1e-6
    return solve_ridge(
        second, (1 + LOCALITY) * cross + hold * stacked, LOCALITY * usage + hold
    ), usage


def _merge(stacked: Array, owners: Array, usage: Array, size: int) -> tuple[Array, Array]:
    """Join atoms of one class, cheapest first by Ward's cost, until `size` remain."""
    stacked, usage = stacked.copy(), usage + 1e-9
    costs = squared_distances(stacked, stacked) * np.outer(usage, usage) / (usage[:, None] + usage)
    costs[owners[:, None] != owners] = np.inf
    np.fill_diagonal(costs, np.inf)
    alive = np.ones(len(stacked), bool)
    for _ in range(len(stacked) - size):
        i, j = np.unravel_index(costs.argmin(), costs.shape)
        stacked[i] = (usage[i] * stacked[i] + usage[j] * stacked[j]) / (usage[i] + usage[j])
        usage[i] += usage[j]
        alive[j] = False
        costs[j] = costs[:, j] = np.inf
        peers = np.flatnonzero(np.isfinite(costs[i]))
        gaps = np.square(stacked[peers] - stacked[i]).sum(axis=1)
        costs[i, peers] = costs[peers, i] = (
            gaps * usage[i] * usage[peers] / (usage[i] + usage[peers])
        )
    return stacked[alive], owners[alive]
