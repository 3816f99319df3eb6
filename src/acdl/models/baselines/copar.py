"""Dictionary learning that separates commonality from particularity (Kong and Wang 2012)."""

import itertools
from typing import Literal

import numpy as np

from acdl._numerics.descent import update_dictionary
from acdl._numerics.linalg import largest_eigenvalue
from acdl._utils.checks import check_nonnegative, check_positive, one_of
from acdl._utils.types import Array, Auto, ClassWeight, Settings
from acdl.coding.lasso import lasso_on_many_atoms
from acdl.models.baselines.solvers.alternation import (
    AlternatingBaseline,
    Objective,
    Operator,
    first_atoms,
)
from acdl.models.sizes import shared_atoms
from acdl.models.weights import WeightedRows

_ATOMS_PER_FEATURE = 4  # above which two thin products beat one with the atoms' Gram matrix


class COPARClassifier(AlternatingBaseline):
    """Minimise, over atoms D in the unit ball and codes X,

        ‖Y − XD‖² + ‖Y − ZD‖² + ‖X − Z‖² + α‖X‖₁ + (η/2) Σi≠j ‖DiDjᵀ‖²

    D has a block of atoms per class and one shared block. Z is X with only the entries on a
    sample's own and shared blocks. This is Vu and Monga's (2017) formulation, with two departures:
    atoms are updated by majorised coordinate steps on the whole objective in place of ADMM, and
    each block starts from its samples' mean and principal axes, so nothing is random.

    Parameters
    ----------
    n_components : int or None
        Total atoms, the shared ones included; by default ten per class, plus those.
        With under 28 features, a class gets a third as many atoms as there are features.
    n_shared : int or None
        Shared atoms. By default a tenth of all, at most 5, leaving one for each class.
    alpha, eta : float
        The paper's λ and η.
    rule : "auto", "global" or "local"
        "global" codes on all atoms, and scores the residual on a class's and the shared atoms.
        "local" codes on those alone, and scores the cost. "auto" is the global rule, unless the
        local one validates better.
    gamma : float
        The ℓ1 penalty in prediction.
    max_iter, tol : int, float
        Stop after this many alternations, or at this relative fall of the objective.
    priors : bool
        Favour common classes, as far as that gains on the training rows. The paper does not.
    class_weight : None, "balanced" or dict
        A weight per label, on its samples' terms in the objective.
    standardize : "auto" or bool
        First give every column the same deviation. "auto" does so if that validates better.
    normalize : bool
        Scale each row to unit length first.
    verbose : bool
        Show progress.

    Attributes
    ----------
    components_ : ndarray (n_components_, n_features)
        Unused atoms are dropped.
    atom_classes_ : ndarray (n_components_,)
        Each atom's position in `classes_`, or −1 if it is shared.
    objective_ : ndarray
        The objective after each coding step.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import COPARClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = COPARClassifier(30)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _checks = {
        **dict.fromkeys(["alpha", "eta"], check_nonnegative),
        "gamma": check_positive,
        "rule": one_of("auto", "global", "local"),
    }
    _shares_work_across = frozenset({"rule", "gamma"})

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_shared: int | None = None,
        alpha: float = 0.005,
        eta: float = 0.01,
        rule: Literal["auto", "global", "local"] = "auto",
        gamma: float = 0.02,
        max_iter: int = 10,
        tol: float = 1e-4,
        priors: bool = True,
        class_weight: ClassWeight = None,
        standardize: bool | Auto = "auto",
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
        self.priors = priors
        self.class_weight = class_weight
        self.standardize = standardize
        self.normalize = normalize
        self.verbose = verbose

    def _rules_to_validate(self) -> list[Settings]:
        return [{"rule": "global"}, {"rule": "local"}] if self.rule == "auto" else [{}]

    def _fit(self, data: WeightedRows) -> None:
        n_shared = shared_atoms(self.n_shared, self.n_components, data.n_classes, data.X.shape[1])
        atoms, atom_classes = first_atoms(data, self.n_components, self.classes_, n_shared)
        objective = CommonalityObjective(data, atom_classes, self.eta)
        self._alternate(objective, atoms)

    def _encode(self, X: Array) -> Array:
        return lasso_on_many_atoms(X, self.components_, self.gamma / 2)

    def _score_classes(self, X: Array) -> Array:
        by_class = self._class_atoms()
        if (self.best_params_["rule"] if self.rule == "auto" else self.rule) == "local":
            return -by_class.local_costs(X, self.gamma)
        return -by_class.global_residuals(X, self._encode(X))


class IncoherenceObjective(Objective):
    """‖Y − ZD‖² + α‖Z‖₁ + (η/2) Σi≠j ‖DiDjᵀ‖², which DL-COPAR adds to.

    The atoms of a block must be adjacent. Codes follow the rows sorted by class.
    """

    n_fits = 1

    def __init__(self, data: WeightedRows, atom_classes: Array, eta: float) -> None:
        super().__init__(data.take(np.argsort(data.y, kind="stable")), atom_classes)
        self._eta = eta
        self._blocks = _runs(atom_classes)
        self._classes = [(run, np.flatnonzero(self.is_allowed[run.start])) for run in _runs(self.y)]

    def _on_all_atoms(self, atoms: Array, gram: Array) -> tuple[Operator, float, Array]:
        """Return the operator on the whole code, its norm, and the form on the allowed part."""
        return np.zeros_like, 0.0, gram

    def code_form(self, atoms: Array) -> tuple[Operator, float, float]:
        gram = atoms @ atoms.T
        everywhere, norm, on_allowed = self._on_all_atoms(atoms, gram)
        extras = [on_allowed[np.ix_(allowed, allowed)] for _, allowed in self._classes]

        def operator(codes: Array) -> Array:
            image = everywhere(codes)
            for (members, allowed), extra in zip(self._classes, extras, strict=True):
                image[members, allowed] += codes[members, allowed] @ extra
            return image

        norm += float(max(0.0, *(np.linalg.eigvalsh(extra)[-1] for extra in extras)))
        across = np.square(gram[self.atom_classes[:, None] != self.atom_classes]).sum(
            dtype=np.float64
        )
        return operator, norm, self._eta / 2 * across

    def update_atoms(self, atoms: Array, codes: Array) -> None:
        weighted = self.weights * codes
        A = weighted.T @ codes if self.n_fits == 2 else np.zeros((len(atoms),) * 2, atoms.dtype)
        for members, allowed in self._classes:
            A[np.ix_(allowed, allowed)] += weighted[members, allowed].T @ codes[members, allowed]
        B = (self.doubling * weighted).T @ self.X
        for _ in range(self.n_sweeps):
            update_dictionary(atoms, A, B, project=True, blocks=self._blocks, incoherence=self._eta)


class CommonalityObjective(IncoherenceObjective):
    n_fits = 2

    def _on_all_atoms(self, atoms: Array, gram: Array) -> tuple[Operator, float, Array]:
        identity = np.eye(len(gram), dtype=gram.dtype)
        everywhere = gram + identity
        is_low_rank = len(atoms) > _ATOMS_PER_FEATURE * atoms.shape[1]

        def operator(codes: Array) -> Array:
            return codes @ atoms @ atoms.T + codes if is_low_rank else codes @ everywhere

        return operator, largest_eigenvalue(everywhere), gram - identity


def _runs(values: Array) -> list[slice]:
    """Return a slice for each run of equal values."""
    bounds = [0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]
    return [slice(start, stop) for start, stop in itertools.pairwise(bounds)]
