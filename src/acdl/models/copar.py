"""Dictionary learning that separates commonality from particularity (Kong and Wang 2012)."""

import itertools

import numpy as np

from acdl._checks import check_counts, check_nonnegative, check_optional_counts
from acdl._numerics.linalg import largest_eigenvalue
from acdl._types import Array
from acdl.models.alternating import AlternatingClassifier, Operator, Problem
from acdl.models.descent import sweep
from acdl.models.residual import SHARED, principal_atoms
from acdl.models.sizes import DEFAULT_PER_CLASS, SizeError, atoms_per_class


class COPARClassifier(AlternatingClassifier):
    """Minimise, over atoms D in the unit ball and codes X,

        ‖Y − XD‖² + ‖Y − ZD‖² + ‖X − Z‖² + α‖X‖₁ + (η/2) Σi≠j ‖DiDjᵀ‖²

    D has a block of atoms per class and one shared block. Z is X with only the entries on a
    sample's own and shared blocks. This is Vu and Monga's (2017) formulation, with two departures:
    atoms are updated by majorised coordinate steps on the whole objective in place of ADMM, and
    each block starts from its samples' mean and principal axes, so nothing is random.

    Parameters
    ----------
    n_components : total atoms, the shared ones included; by default ten per class, plus those.
    n_shared : shared atoms. By default a tenth of all, at most 5, leaving one for each class.
    alpha, eta : the paper's λ and η.
    rule : "global" codes on all atoms, and scores the residual on a class's and the shared atoms.
        "local" codes on those alone, and scores the cost.
    gamma : the ℓ1 penalty in prediction.
    max_iter, tol : stop after this many alternations, or at this relative fall of the objective.
    normalize : scale each row to unit length first.
    verbose : show progress.

    Attributes
    ----------
    components_ : (n_components_, n_features). Unused atoms are dropped.
    atom_classes_ : each atom's position in `classes_`, or −1 if it is shared.
    objective_ : the objective after each coding step.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_shared: int | None = None,
        alpha: float = 0.005,
        eta: float = 0.01,
        rule: str = "global",
        gamma: float = 0.02,
        max_iter: int = 10,
        tol: float = 1e-4,
        normalize: bool = True,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_shared = n_shared
        self.alpha = alpha
        self.eta = eta
        self.rule = rule
        self.gamma = gamma
        self.max_iter = max_iter
        self.tol = tol
        self.normalize = normalize
        self.verbose = verbose

    def _fit(self, rows: Array, labels: Array) -> None:
        check_nonnegative(eta=self.eta)
        self._check_settings()
        n_shared = min(self._count_shared(), len(rows))
        n_own = None if self.n_components is None else self.n_components - n_shared
        shares = atoms_per_class(n_own, labels, self.classes_)
        blocks = [principal_atoms(rows[labels == c], n) for c, n in enumerate(shares)]
        atoms = np.vstack([*blocks, principal_atoms(rows, n_shared)] if n_shared else blocks)
        owners = np.repeat([*range(len(shares)), SHARED], [*shares, n_shared])
        order = np.argsort(labels, kind="stable")
        self._alternate(CommonalityProblem(rows[order], labels[order], owners, self.eta), atoms)

    def _count_shared(self) -> int:
        check_optional_counts(n_components=self.n_components)
        n_classes = len(self.classes_)
        total = self.n_components or DEFAULT_PER_CLASS * n_classes
        if self.n_shared is None:
            return max(min(total // 10, 5, total - n_classes), 0)
        check_counts(0, n_shared=self.n_shared)
        if self.n_components is not None and total - self.n_shared < n_classes:
            raise SizeError(
                f"n_components={total} is too few for n_shared={self.n_shared} "
                f"and an atom for each of the {n_classes} classes."
            )
        return self.n_shared

    def _score_classes(self, rows: Array) -> Array:
        if self.rule == "local":
            return -self._local_costs(rows)
        return -self._global_residuals(rows, self._encode(rows))


class CommonalityProblem(Problem):
    """Rows must be sorted by class, and the atoms of a block must be adjacent."""

    def __init__(self, rows: Array, labels: Array, owners: Array, eta: float) -> None:
        super().__init__(rows, labels, owners)
        self._eta = eta
        self._blocks = _runs(owners)
        self._classes = [
            (members, np.flatnonzero(self.doubling[members.start] == 2))
            for members in _runs(labels)
        ]

    def code_form(self, atoms: Array) -> tuple[Operator, float, float]:
        gram = atoms @ atoms.T
        identity = np.eye(len(atoms), dtype=atoms.dtype)
        everywhere, on_own = gram + identity, gram - identity
        extras = [on_own[np.ix_(own, own)] for _, own in self._classes]

        def operator(codes: Array) -> Array:
            image = codes @ everywhere
            for (members, own), extra in zip(self._classes, extras, strict=True):
                image[members, own] += codes[members, own] @ extra
            return image

        extra_norm = max(0.0, *(np.linalg.eigvalsh(extra)[-1] for extra in extras))
        across = np.square(gram[self.owners[:, None] != self.owners]).sum(dtype=np.float64)
        return operator, largest_eigenvalue(everywhere) + float(extra_norm), self._eta / 2 * across

    def update_atoms(self, atoms: Array, codes: Array) -> None:
        second = codes.T @ codes
        for members, own in self._classes:
            second[np.ix_(own, own)] += codes[members, own].T @ codes[members, own]
        cross = (self.doubling * codes).T @ self.rows
        for _ in range(self.n_sweeps):
            sweep(atoms, second, cross, project=True, blocks=self._blocks, incoherence=self._eta)


def _runs(values: Array) -> list[slice]:
    bounds = [0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]
    return [slice(start, stop) for start, stop in itertools.pairwise(bounds)]
