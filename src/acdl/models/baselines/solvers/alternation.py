"""The alternation of FDDL, LRSDL, DL-COPAR and DLSI: FISTA on the codes, sweeps over the atoms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from acdl._numerics.descent import fista
from acdl._utils.checks import check_choice, check_counts, check_nonnegative, check_positive
from acdl._utils.progress import progress
from acdl._utils.stored import RECORD
from acdl._utils.types import Array
from acdl.models.baselines.solvers.residuals import SHARED, PriorsClassifier, principal_atoms
from acdl.models.sizes import atoms_per_class, keep_used, subspace_atoms

Operator: TypeAlias = Callable[[Array], Array]

# Codes are warm-started, so many alternations of few steps beat few of many.
_CODE_STEPS = 20


class Problem(ABC):
    """An objective n‖Y‖² + ⟨X, operator(X)⟩ − 2⟨X, doubling ∘ YDᵀ⟩ + α‖X‖₁ + a term in D alone.

    Each sample is fitted by its class's own and the shared atoms, and if n = 2, also by all atoms.
    """

    n_fits = 2
    n_sweeps = 3

    def __init__(self, rows: Array, labels: Array, owners: Array) -> None:
        self.rows, self.labels, self.owners = rows, labels, owners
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
        codes, cost = fista(operator, linear, float(alpha), 1.001 * norm, codes, _CODE_STEPS)
        energy = float(np.square(self.rows).sum(dtype=np.float64))
        return codes, cost + atom_term + self.n_fits * energy


class AlternatingClassifier(PriorsClassifier):
    _stored = {"objective_": RECORD, "n_iter_": RECORD}

    n_components: int | None
    alpha: float
    max_iter: int
    tol: float
    verbose: bool

    def _check_settings(self) -> None:
        check_nonnegative(alpha=self.alpha, tol=self.tol)
        check_positive(gamma=self.gamma)
        check_counts(n_components=1 if self.n_components is None else self.n_components)
        check_counts(max_iter=self.max_iter)
        check_choice("rule", getattr(self, "rule", "local"), "global", "local")

    @property
    def history_(self) -> dict[str, Array]:
        """The "objective" after each coding step."""
        return {"objective": self.objective_}

    def _first_atoms(self, rows: Array, labels: Array, n_shared: int = 0) -> tuple[Array, Array]:
        """Each block's mean and principal axes, and every atom's class."""
        n_shared = min(n_shared, len(rows))
        n_own = None if self.n_components is None else self.n_components - n_shared
        shares = atoms_per_class(n_own, labels, self.classes_, subspace_atoms(rows.shape[1]))
        blocks = [principal_atoms(rows[labels == c], n) for c, n in enumerate(shares)]
        atoms = np.vstack([*blocks, principal_atoms(rows, n_shared)] if n_shared else blocks)
        return atoms, np.repeat([*range(len(shares)), SHARED], [*shares, n_shared])

    def _alternate(self, problem: Problem, atoms: Array) -> Array:
        """Fit the atoms, store those in use, and return their training codes."""
        codes, value = problem.update_codes(atoms, np.zeros_like(problem.doubling), self.alpha)
        values = [value]
        for _ in progress(range(self.max_iter), type(self).__name__, self.verbose):
            problem.update_atoms(atoms, codes)
            codes, value = problem.update_codes(atoms, codes, self.alpha)
            values.append(value)
            if values[-2] - value < self.tol * abs(value):
                break
        kept = keep_used(np.count_nonzero(codes, axis=0) > 0, problem.owners)
        self.components_, self.atom_classes_ = atoms[kept], problem.owners[kept]
        self.objective_, self.n_iter_ = np.array(values), len(values) - 1
        return codes[:, kept]
