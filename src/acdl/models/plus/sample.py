"""The training rows as the fit sees them: distinct, weighted, and split into folds."""

from dataclasses import dataclass

import numpy as np

from acdl._numerics.folds import (
    LEAST_HELD_OUT,
    N_FOLDS,
    related_rows,
    stratified_sample,
    validation_folds,
)
from acdl._numerics.threads import slices
from acdl._utils.types import Array
from acdl.models.plus.plan import MOST_FOLDS, MOST_HELD_OUT, ROWS_PER_FOLD

Folds = list[tuple[Array, Array]]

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
    duplicates: Array  # a number shared by the distinct rows that differ only in label
    labels: Array
    weights: Array

    @classmethod
    def of(cls, rows: Array, labels: Array, weights: Array) -> "Distinct":
        # A class with no weight at all keeps its rows, so that it still has an atom.
        kept = np.flatnonzero((weights > 0) | (np.bincount(labels, weights) == 0)[labels])
        order = kept[np.lexsort((labels[kept], _sort_keys(rows, kept)))]
        is_new = np.ones(len(order), bool)
        for chunk in _chunks(len(order) - 1, rows):
            is_new[1:][chunk] = (rows[order[1:][chunk]] != rows[order[:-1][chunk]]).any(axis=1)
        is_first = is_new | (np.diff(labels[order], prepend=-1) != 0)
        places = np.full(len(rows), -1)
        places[order] = is_first.cumsum() - 1
        totals = np.bincount(places[order], weights[order])
        totals = np.maximum(totals / totals.mean(), _FAINTEST).astype(np.float32)
        sources = order[is_first]
        return cls(sources, places, (is_new.cumsum() - 1)[is_first], labels[sources], totals)

    def related(self, rows: Array) -> Array | None:
        """Groups for the rows of X. Copies are held out together anyway, so they do not count."""
        first = np.argsort(self.sources)
        is_whole = len(first) == len(rows)
        numbers = related_rows(rows if is_whole else rows[self.sources[first]], self.labels[first])
        return None if numbers is None else numbers[np.argsort(first)][self.places]

    def folds(self, groups: Array | None, rng: np.random.RandomState) -> Folds:
        """(training, held-out) distinct rows. Duplicates and groups stay on one side."""
        leaders = np.unique(self.duplicates, return_index=True)[1]
        most = max(MOST_FOLDS, len(leaders) / MOST_HELD_OUT)
        n_folds = int(np.clip(len(leaders) / ROWS_PER_FOLD, N_FOLDS, most))
        if groups is not None and len(np.unique(groups)) < len(groups):
            groups, n_folds = groups[self.sources[leaders]], min(n_folds, MOST_FOLDS)
        else:
            groups = None
        pairs = []
        for _, out in validation_folds(self.labels[leaders], n_folds, LEAST_HELD_OUT, rng, groups):
            held = np.isin(self.duplicates, out)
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
