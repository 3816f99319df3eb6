"""The training rows as the fit sees them: distinct, weighted, and split into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from acdl._numerics.folds import Folds, Pairs, make_folds, stratified_sample
from acdl._numerics.threads import slices
from acdl._utils.types import Array

_FAINTEST = 1e-6
_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Sample:
    """Every class has a row, unless the sample is held out."""

    rows: Array
    labels: Array
    weights: Array

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    def take(self, indices: Array) -> "Sample":
        return Sample(self.rows[indices], self.labels[indices], self.weights[indices])

    def thinned(self, n_rows: int) -> "Sample":
        if len(self.rows) <= n_rows:
            return self
        return self.take(stratified_sample(self.labels, n_rows, np.random.RandomState(0)))


@dataclass(frozen=True)
class Distinct:
    """Copies of a labelled row become one row with their total weight.

    Their order follows from their values, so neither shuffling nor rescaling X changes a fit.
    """

    sources: Array  # for each distinct row, one row of X
    places: Array  # for each row of X, its distinct row, or −1 if it has no weight
    labels: Array
    weights: Array

    @classmethod
    def of(
        cls, rows: Array, labels: Array, weights: Array, folds: Sequence[tuple[Array, Array]] = ()
    ) -> "Distinct":
        """Equal rows that different `folds` hold out stay apart."""
        cells = np.zeros(len(rows), np.intp)
        for number, (_, held) in enumerate(folds, 1):
            cells[held] = number
        # A class with no weight at all keeps its rows, so that it still has an atom.
        kept = np.flatnonzero((weights > 0) | (np.bincount(labels, weights) == 0)[labels])
        order = kept[np.lexsort((cells[kept], labels[kept], _sort_keys(rows, kept)))]
        is_new = np.ones(len(order), bool)
        for chunk in _chunks(len(order) - 1, rows):
            is_new[1:][chunk] = (rows[order[1:][chunk]] != rows[order[:-1][chunk]]).any(axis=1)
        is_first = is_new | np.diff([labels[order], cells[order]], prepend=-1).any(axis=0)
        places = np.full(len(rows), -1)
        places[order] = is_first.cumsum() - 1
        totals = np.bincount(places[order], weights[order])
        totals = np.maximum(totals / totals.mean(), _FAINTEST).astype(np.float32)
        sources = order[is_first]
        return cls(sources, places, labels[sources], totals)

    def own_folds(self, rows: Array, groups: Array | None, rng: np.random.RandomState) -> Folds:
        """Of the rows of X, dealt in the distinct rows' order. One without weight is in none."""
        kept = np.flatnonzero(self.places >= 0)
        rows, places = rows if len(kept) == len(rows) else rows[kept], self.places[kept]
        groups, order = None if groups is None else groups[kept], np.argsort(places, kind="stable")
        folds = make_folds(rows, self.labels[places], rng, groups, order=order)
        pairs = [(kept[train], kept[held]) for train, held in folds.pairs]
        spread = folds.groups[
            np.searchsorted(kept, np.arange(len(self.places))).clip(max=len(kept) - 1)
        ]
        return replace(folds, pairs=pairs, groups=spread)

    def among(self, folds: Pairs) -> Pairs:
        """Folds of the rows of X, as folds of the distinct rows."""
        pairs = []
        for _, out in folds:
            held = np.isin(np.arange(len(self.sources)), self.places[out])
            held &= np.isin(self.labels, self.labels[~held])
            pairs.append((np.flatnonzero(~held), np.flatnonzero(held)))
        return [pair for pair in pairs if len(pair[1])]


def _sort_keys(rows: Array, kept: Array) -> Array:
    """A fixed random mixture of the columns, each in units of its range."""
    parts = [kept[chunk] for chunk in _chunks(len(kept), rows)]
    low = np.min([rows[part].min(axis=0) for part in parts], axis=0).astype(np.float64)
    spans = np.max([rows[part].max(axis=0) for part in parts], axis=0) - low
    mixture = np.random.default_rng(0).uniform(1, 2, len(low)) / np.where(spans > 0, spans, 1)
    return np.concatenate([((rows[part] - low) * mixture).sum(axis=1) for part in parts])


def _chunks(n_rows: int, rows: Array) -> list[slice]:
    return slices(n_rows, max(_CHUNK_VALUES // rows.shape[1], 1))
