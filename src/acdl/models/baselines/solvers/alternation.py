"""The alternation of FDDL, LRSDL, DL-COPAR and DLSI: FISTA on the codes, sweeps over the atoms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from acdl._numerics.descent import fista
from acdl._utils.progress import progress
from acdl._utils.stored import ATOM_CLASSES, RECORD, Stored
from acdl._utils.types import Array
from acdl.models.baselines.solvers.residuals import SHARED, principal_atoms
from acdl.models.sizes import atoms_per_class, keep_used, subspace_atoms
from acdl.models.weights import WeightedRows

Operator: TypeAlias = Callable[[Array], Array]

# What an estimator keeps of `alternate`, beside its atoms.
ALTERNATED = {
    "atom_classes_": ATOM_CLASSES,
    "objective_": RECORD,
    "history_": Stored(predicts=False, since=4),
    "n_iter_": RECORD,
}
# Codes are warm-started, so many alternations of few steps beat few of many.
_CODE_STEPS = 20


class Objective(ABC):
    """An objective n‖Y‖² + ⟨X, operator(X)⟩ − 2⟨X, doubling ∘ YDᵀ⟩ + α‖X‖₁ + a term in D alone.

    Each sample is fitted by its class's own and the shared atoms, and if n = 2, also by all atoms.
    Its terms count by its weight.
    """

    n_fits = 2
    n_sweeps = 3

    def __init__(self, data: WeightedRows, owners: Array) -> None:
        rows, labels = data.rows, data.labels
        self.rows, self.labels, self.weights, self.owners = rows, labels, data.weight_column, owners
        self.is_own = (labels[:, None] == owners) | (owners == SHARED)
        self.doubling = (self.n_fits - 1 + self.is_own).astype(rows.dtype)

    @abstractmethod
    def code_form(self, atoms: Array) -> tuple[Operator, float, float]:
        """The operator, a bound on its norm, and the term in D alone."""

    @abstractmethod
    def update_atoms(self, atoms: Array, codes: Array) -> None: ...

    def update_codes(self, atoms: Array, codes: Array, alpha: float) -> tuple[Array, float]:
        """Return better codes, and the whole objective at them."""
        operator, norm, atom_term = self.code_form(atoms)
        linear = self.doubling * (self.rows @ atoms.T)
        weights, bound = self.weights.ravel(), 1.001 * norm
        codes, cost = fista(operator, linear, weights, float(alpha), bound, codes, _CODE_STEPS)
        energy = float(np.square(self.rows).sum(axis=1, dtype=np.float64) @ weights)
        return codes, cost + atom_term + self.n_fits * energy


def first_atoms(
    data: WeightedRows, n_components: int | None, classes: Array, n_shared: int = 0
) -> tuple[Array, Array]:
    """Each block's mean and principal axes, and every atom's class."""
    n_shared = min(n_shared, len(data.rows))
    n_own = None if n_components is None else n_components - n_shared
    shares = atoms_per_class(n_own, data.labels, classes, subspace_atoms(data.rows.shape[1]))
    blocks = [principal_atoms(data.take(data.labels == c), n) for c, n in enumerate(shares)]
    atoms = np.vstack([*blocks, principal_atoms(data, n_shared)] if n_shared else blocks)
    return atoms, np.repeat([*range(len(shares)), SHARED], [*shares, n_shared])


class Alternated(NamedTuple):
    atoms: Array  # those in use
    owners: Array
    codes: Array
    objectives: Array  # after each coding step

    @property
    def record(self) -> tuple[Array, dict[str, Array], int]:
        """For `objective_`, `history_` and `n_iter_`."""
        return self.objectives, {"objective": self.objectives}, len(self.objectives) - 1


def alternate(
    objective: Objective, atoms: Array, alpha: float, max_iter: int, tol: float, verbose: bool
) -> Alternated:
    codes, value = objective.update_codes(atoms, np.zeros_like(objective.doubling), alpha)
    values = [value]
    for _ in progress(range(max_iter), "alternations", verbose):
        objective.update_atoms(atoms, codes)
        codes, value = objective.update_codes(atoms, codes, alpha)
        values.append(value)
        if values[-2] - value < tol * abs(value):
            break
    kept = keep_used(np.count_nonzero(codes, axis=0) > 0, objective.owners)
    return Alternated(atoms[kept], objective.owners[kept], codes[:, kept], np.array(values))
