"""The size path: from a large dictionary down to a small one, on one set of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from acdl._utils.types import Array
from acdl.models.plus.budget import ByteCost, pruned
from acdl.models.plus.dictionary import Dictionary, strongest_coefs
from acdl.models.plus.optimiser import Optimiser
from acdl.models.plus.plan import CLUSTERED_ROWS, GENTLE_RATE, Plan
from acdl.models.plus.sample import Sample
from acdl.models.plus.shrinking import (
    clustered,
    merged,
    with_fewer_axes,
    with_fewer_columns,
    with_fitted_coefs,
)


@dataclass
class SizePath:
    data: Sample
    axes: Array
    optimiser: Optimiser | None
    plan: Plan
    cost: ByteCost
    seed: int

    def down(self, sizes: list[int]) -> Iterator[Dictionary]:
        """A dictionary for each size, or a smaller one where atoms go unused."""
        data, plan = self.data.thinned(CLUSTERED_ROWS), self.plan
        variances = data.rows.var(axis=0)
        model = self.tuned(clustered(data, self.axes, sizes[0], self.seed))
        for size in sizes:
            if self.optimiser is None:
                model = with_fitted_coefs(clustered(data, self.axes, size, self.seed), data)
            model = with_fewer_axes(merged(model, data, size), plan.faint)
            model = with_fewer_columns(model, variances, plan.faint)
            if self.optimiser is None:
                model = with_fitted_coefs(model, data)
            model = self.tuned(replace(model, coefs=strongest_coefs(model.coefs, plan.n_coefs)))
            cut = pruned(model, plan, self.cost, data, variances)
            # A cut is mended at the full rate, even on wide data.
            yield cut if cut is model else self.tuned(cut, 1 / plan.learning_rate)

    def tuned(self, model: Dictionary, rate: float = 1.0, n_steps: int = 0) -> Dictionary:
        """By default at the plan's learning rate, for its steps at one size."""
        if self.optimiser is None:
            return model.clipped()
        return self.optimiser(model, n_steps or self.plan.n_steps, rate * self.plan.learning_rate)

    def in_4_bits(self, model: Dictionary) -> Dictionary:
        return self.tuned(replace(model, bits=4), GENTLE_RATE)
