"""Spending budgets of flash and stack: on how many bits, axes, columns and class weights."""

import itertools
import sys
from dataclasses import dataclass, replace

import numpy as np

from acdl._numerics.rounding import row_bytes
from acdl._utils.types import Array
from acdl.models.acdl_plus.compact import stack_bytes, used_within
from acdl.models.acdl_plus.dictionary import Dictionary, strongest_coefs
from acdl.models.acdl_plus.plan import GROWTH, LEAST_USED, PRUNING_ROWS, Plan
from acdl.models.acdl_plus.sample import Sample
from acdl.models.acdl_plus.scoring import calibrate
from acdl.models.acdl_plus.shrinking import with_fewer_axes, with_fewer_columns
from acdl.models.sizes import SizeError


@dataclass(frozen=True)
class ByteCost:
    """The bytes of `Compact`'s arrays, before there is a model to count."""

    n_features: int
    n_classes: int
    each_column: bool  # has its own centre and gain
    bits: int = 8

    def total(self, n_atoms: int, n_axes: int, n_columns: int, n_coefs: int) -> int:
        mask = -(-self.n_features // 8) if n_columns < self.n_features else 0
        width = row_bytes(n_axes, self.bits)
        columns = mask + n_columns * width + 8 * (n_columns if self.each_column else 1)
        dense = 1 if self.n_classes == 2 else row_bytes(self.n_classes, self.bits)
        sparse = row_bytes(n_coefs, self.bits) + n_coefs * (1 if self.n_classes <= 256 else 2)
        return columns + 12 * n_axes + n_atoms * (width + min(dense, sparse)) + self.n_classes + 16

    def atoms_within(self, budget: int, n_axes: int, n_columns: int, n_coefs: int) -> int:
        fixed = self.total(0, n_axes, n_columns, n_coefs)
        return (budget - fixed) // (self.total(1, n_axes, n_columns, n_coefs) - fixed)

    def columns_within(self, budget: int, n_atoms: int, n_axes: int, n_coefs: int) -> int:
        spare = budget - self.total(n_atoms, n_axes, 0, n_coefs)
        if self.total(n_atoms, n_axes, self.n_features, n_coefs) <= budget:
            return self.n_features
        each = row_bytes(n_axes, self.bits) + 8 * self.each_column
        return min(spare // each, self.n_features - 1)


def check_budgets(plan: Plan, n_features: int, n_classes: int) -> None:
    n_atoms = plan.sizes[-1]
    least_bytes = ByteCost(n_features, n_classes, False).total(n_atoms, 1, 1, 1)
    for name, least in (("max_bytes", least_bytes), ("max_ram", _least_stack(n_atoms))):
        if (given := getattr(plan, name)) is not None and given < least:
            raise SizeError(
                f"{name}={given} is too small: the least possible is {least}, "
                f"for {n_atoms} atoms and {n_features} features."
            )


def affordable_sizes(plan: Plan, cost: ByteCost) -> list[int]:
    sizes, budget, cost = list(plan.sizes), plan.max_bytes, replace(cost, bits=4)
    if budget is not None and len(sizes) > 1:
        n_axes = min(plan.n_axes, cost.n_features)
        few = min(n_axes, 4)
        most = cost.atoms_within(budget, few, few, plan.n_coefs)
        sizes = [size for size in sizes if size <= most] or sizes[-1:]
        # One size spends the budget exactly, with nothing pruned.
        exact = cost.atoms_within(budget, n_axes, cost.n_features, plan.n_coefs)
        if sizes[-1] < exact < GROWTH * sizes[0]:
            nearest = min(sizes[:-1], key=lambda size: abs(np.log(size / exact)), default=exact)
            sizes = sorted({*sizes} - {nearest} | {exact}, reverse=True)
    return [size for size in sizes if plan.max_ram is None or _least_stack(size) <= plan.max_ram]


def pruned(
    model: Dictionary, plan: Plan, cost: ByteCost, data: Sample, variances: Array
) -> Dictionary:
    """The model itself if it is within the budgets, or else its least harmful cut."""
    (n_atoms, n_axes), budget = model.atoms.shape, plan.max_bytes or sys.maxsize
    n_coefs = int(np.count_nonzero(model.coefs, axis=1).max())
    fits = cost.columns_within(budget, n_atoms, n_axes, n_coefs) >= model.axes.any(axis=1).sum()
    if fits and used_within(plan.max_ram, n_atoms, n_axes) == used_within(None, n_atoms, n_axes):
        return model
    cuts, fewest_coefs = [], n_coefs if fits or cost.n_classes == 2 else 1
    for bits, coefs in itertools.product([8] if fits else [8, 4], {n_coefs, fewest_coefs}):
        for axes in np.unique(np.geomspace(1, n_axes, 16).round().astype(int))[::-1]:
            columns = replace(cost, bits=bits).columns_within(budget, n_atoms, axes, coefs)
            used = used_within(plan.max_ram, n_atoms, axes)
            if columns >= axes and used >= min(n_atoms, LEAST_USED):
                cut = with_fewer_axes(model, plan.faint, axes)
                cut = with_fewer_columns(cut, variances, plan.faint, columns)
                cut = replace(cut, coefs=strongest_coefs(cut.coefs, coefs), bits=bits)
                cuts.append(replace(cut, most_used=used if plan.max_ram else None))
            if columns == cost.n_features and used == used_within(None, n_atoms, axes):
                break
    data = data.thinned(PRUNING_ROWS)

    def loss(cut: Dictionary) -> float:
        scores = cut.clipped().rounded().scores(data.rows)
        return float(data.weights @ calibrate(scores, data.labels, data.weights)[1])

    return min(cuts, key=loss)


def _least_stack(n_atoms: int) -> int:
    return stack_bytes(n_atoms, 1, min(n_atoms, LEAST_USED))
