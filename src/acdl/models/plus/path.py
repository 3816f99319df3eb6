"""One walk from a large dictionary down to a small one, on one set of rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from acdl._types import Array
from acdl.models.plus.budget import Prices, squeezed
from acdl.models.plus.dictionary import Dictionary, strongest_votes
from acdl.models.plus.optimiser import Tuner
from acdl.models.plus.sample import Sample
from acdl.models.plus.shrinking import (
    clustered,
    merged,
    with_fewer_axes,
    with_fewer_columns,
    with_fitted_votes,
)

GROWTH = 1.5  # between neighbouring sizes
MOST_ROWS = 20_000  # that are clustered, or coded to see which atoms are used
_MOST_ATOMS = 1000
_FEW_CLASSES = 12
_VOTES = 4
_TOP = 5.5


def ladder(n_rows: int, n_classes: int) -> list[int]:
    """Falling numbers of atoms, down to one per class."""
    most = min(max(min(_TOP * n_rows**0.5, _MOST_ATOMS), 3.4 * n_classes), n_rows / 2)
    n_steps = int(math.log(max(most / n_classes, 1), GROWTH))
    return [int(n_classes * GROWTH**step + 0.5) for step in range(n_steps, -1, -1)]


def axes_wanted(n_rows: int, n_classes: int) -> int:
    return max(int(np.clip(n_rows**0.5 / 5, 24, 48)), min(n_classes - 1, 256))


def votes_wanted(n_classes: int) -> int:
    """Among many classes, an atom has something to say about only a few."""
    return n_classes if n_classes <= _FEW_CLASSES else _VOTES


@dataclass
class Walk:
    data: Sample
    axes: Array
    tuner: Tuner | None
    n_steps: int  # of tuning, at each size
    pace: float  # of that tuning. A cut to the budget is mended at full pace.
    budget: int | None
    prices: Prices
    seed: int

    def __post_init__(self) -> None:
        self.data = self.data.thinned(MOST_ROWS)
        self._variances = self.data.rows.var(axis=0)

    def down(self, sizes: list[int]) -> Iterator[Dictionary]:
        """A dictionary for each size, or a smaller one where atoms go unused."""
        model = self._fitted(clustered(self.data, self.axes, sizes[0], self.seed), self.n_steps)
        for size in sizes:
            if self.tuner is None and size < sizes[0]:
                model = clustered(self.data, self.axes, size, self.seed)
            model = self._fitted(self._trimmed(merged(model, self.data, size)), self.n_steps, True)
            yield self._within_budget(model)

    def _fitted(self, model: Dictionary, n_steps: int, sparse: bool = False) -> Dictionary:
        if self.tuner is None:
            model = with_fitted_votes(model, self.data)
        if sparse:
            model = replace(
                model, votes=strongest_votes(model.votes, votes_wanted(self.data.n_classes))
            )
        return model if self.tuner is None else self.tuner(model, n_steps, self.pace)

    def _trimmed(self, model: Dictionary) -> Dictionary:
        return with_fewer_columns(with_fewer_axes(model), self._variances)

    def _within_budget(self, model: Dictionary) -> Dictionary:
        if self.budget is None:
            return model
        cut = squeezed(model, self.budget, self.prices, self.data, self._variances)
        return cut if cut is model or self.tuner is None else self.tuner(cut, self.n_steps)
