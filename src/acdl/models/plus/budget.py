"""Spending a budget of bytes: on how many axes, columns and votes, for a number of atoms."""

from dataclasses import dataclass, replace

import numpy as np

from acdl._types import Array
from acdl.models.plus.calibration import calibrate
from acdl.models.plus.dictionary import Dictionary, strongest_votes
from acdl.models.plus.sample import Sample
from acdl.models.plus.shrinking import with_fewer_axes, with_fewer_columns

_JUDGED_ROWS = 3000


@dataclass(frozen=True)
class Prices:
    """The bytes of `Compact`'s arrays, before there is a model to count."""

    n_features: int
    n_classes: int
    each_column: bool  # has its own centre and gain

    def total(self, n_atoms: int, n_axes: int, n_columns: int, n_votes: int) -> int:
        mask = -(-self.n_features // 8) if n_columns < self.n_features else 0
        columns = mask + n_columns * n_axes + 8 * (n_columns if self.each_column else 1)
        dense = 1 if self.n_classes == 2 else self.n_classes
        votes = min(dense, n_votes * (2 if self.n_classes <= 256 else 3))
        return columns + 12 * n_axes + n_atoms * (n_axes + votes) + 4

    def least(self, n_atoms: int) -> int:
        return self.total(n_atoms, 1, 1, 1)

    def atoms_within(self, budget: int, n_axes: int, n_columns: int, n_votes: int) -> int:
        fixed = self.total(0, n_axes, n_columns, n_votes)
        return (budget - fixed) // (self.total(1, n_axes, n_columns, n_votes) - fixed)

    def columns_within(self, budget: int, n_atoms: int, n_axes: int, n_votes: int) -> int:
        if self.total(n_atoms, n_axes, self.n_features, n_votes) <= budget:
            return self.n_features
        spare = budget - self.total(n_atoms, n_axes, 1, n_votes)
        return min(1 + spare // (n_axes + 8 * self.each_column), self.n_features - 1)


def squeezed(
    model: Dictionary, budget: int, prices: Prices, data: Sample, variances: Array
) -> Dictionary:
    """The model itself if it is within budget, or else its least harmful cut."""
    n_atoms, n_axes = model.atoms.shape
    n_votes = int(np.count_nonzero(model.votes, axis=1).max())
    if prices.columns_within(budget, n_atoms, n_axes, n_votes) >= model.axes.any(axis=1).sum():
        return model
    cuts = []
    for votes in sorted({n_votes, 1 if prices.n_classes > 2 else n_votes}, reverse=True):
        for axes in np.unique(np.geomspace(1, n_axes, 16).round().astype(int))[::-1]:
            columns = prices.columns_within(budget, n_atoms, axes, votes)
            if columns >= axes:
                cut = with_fewer_columns(with_fewer_axes(model, axes), variances, columns)
                cuts.append(replace(cut, votes=strongest_votes(cut.votes, votes)))
            if columns == prices.n_features:
                break
    data = data.thinned(_JUDGED_ROWS)

    def loss(cut: Dictionary) -> float:
        return float(data.weights @ calibrate(cut.scores(data.rows), data.labels, data.weights)[1])

    return min(cuts, key=loss)
