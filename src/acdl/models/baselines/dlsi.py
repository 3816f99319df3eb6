"""Dictionary learning with structured incoherence (Ramirez, Sprechmann and Sapiro 2010)."""

from typing import Literal

import numpy as np

from acdl._utils.checks import check_nonnegative, check_positive
from acdl._utils.types import Array
from acdl.models.baselines.copar import IncoherenceProblem
from acdl.models.baselines.solvers.alternation import AlternatingClassifier


class DLSIClassifier(AlternatingClassifier):
    """Minimise Σi [‖Yi − XiDi‖² + α‖Xi‖₁ + η Σj≠i ‖DiDjᵀ‖²] over atoms in the unit ball.

    Each class i has its own atoms Di. A sample is coded on each class's atoms, and the least
    cost wins. The steps and the start are those of `COPARClassifier`, so nothing is random.

    Parameters
    ----------
    n_components : int, optional
        Total atoms, shared equally among the classes; by default ten each.
        With under 28 features, a class gets a third as many atoms as there are features.
    alpha : float
        The paper's λ, in training and in prediction.
    eta : float
        Weight of the incoherence between classes.
    max_iter, tol : int, float
        Stop after this many alternations, or at this relative fall of the objective.
    priors : bool
        Favour common classes, as far as that gains on the training rows. The paper does not.
    standardize : "auto" or bool
        First give every column the same deviation. "auto" does so where their units differ.
    normalize : bool
        Scale each row to unit length first.
    verbose : bool
        Show progress.

    Attributes
    ----------
    components_ : ndarray (n_components_, n_features)
    atom_classes_ : ndarray (n_components_,)
        Each atom's position in `classes_`.
    history_ : dict
        The "objective" after each coding step.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import DLSIClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> DLSIClassifier(30).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 0.02,
        eta: float = 0.005,
        max_iter: int = 10,
        tol: float = 1e-4,
        priors: bool = True,
        standardize: bool | Literal["auto"] = "auto",
        normalize: bool = True,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.eta = eta
        self.max_iter = max_iter
        self.tol = tol
        self.priors = priors
        self.standardize = standardize
        self.normalize = normalize
        self.verbose = verbose

    @property
    def gamma(self) -> float:  # type: ignore[override]
        return self.alpha

    def _fit(self, rows: Array, labels: Array) -> None:
        check_positive(alpha=self.alpha)
        check_nonnegative(eta=self.eta)
        self._check_settings()
        atoms, owners = self._first_atoms(rows, labels)
        order = np.argsort(labels, kind="stable")
        self._alternate(IncoherenceProblem(rows[order], labels[order], owners, 2 * self.eta), atoms)

    def _score_classes(self, rows: Array) -> Array:
        return -self._local_costs(rows)
