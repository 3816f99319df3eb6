"""K-SVD with a ridge classifier, and its discriminative and label-consistent forms."""

from typing import Literal

import numpy as np
from sklearn.utils import check_random_state

from acdl._numerics.linalg import one_hot, squared_norms, unit_rows
from acdl._utils.checks import check_choice, check_counts, check_positive
from acdl._utils.progress import progress
from acdl._utils.stored import HISTORY, RECORD
from acdl._utils.types import Array, Seed
from acdl.models.baselines.solvers.ksvd import ksvd, sample_atoms
from acdl.models.baselines.solvers.pursuit import PursuitClassifier, label_ridge
from acdl.models.sizes import DEFAULT_PER_CLASS, atoms_per_class, total_atoms


class KSVDClassifier(PursuitClassifier):
    """Minimise ‖Y − XD‖² with sparse rows of X, then regress the labels on X (Aharon et al. 2006).

    An atom is updated by one power step in place of a full SVD (Rubinstein et al. 2008). The
    classifier is ridge regression on the final atoms' codes.

    Parameters
    ----------
    n_components : int or None
        Total atoms; by default ten per class. Capped at the number of samples.
    n_nonzero : int or None
        Non-zeros per code; by default a quarter of the features, and at most 30.
    max_iter : int
        Passes over the data. A pass that changes nothing is the last.
    standardize : "auto" or bool
        First give every column the same deviation. "auto" does so where their units differ.
    normalize : bool
        Scale each row to unit length first.
    random_state : int, RandomState or None
        Chooses the first atoms.
    verbose : bool
        Show progress.

    Attributes
    ----------
    components_ : ndarray (n_components_, n_features)
        Of unit length. Unused atoms are dropped.
    coef_ : ndarray (n_classes, n_components_)
    n_nonzero_ : int
        The sparsity in force.
    history_ : dict
        The "objective" after each pass of the last stage.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import KSVDClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = KSVDClassifier(80, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _stored = {"n_iter_": RECORD, "history_": HISTORY}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_nonzero: int | None = None,
        max_iter: int = 10,
        standardize: bool | Literal["auto"] = "auto",
        normalize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_nonzero = n_nonzero
        self.max_iter = max_iter
        self.standardize = standardize
        self.normalize = normalize
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, rows: Array, labels: Array) -> None:
        self.components_, _ = self._run(rows, self._first_atoms(rows, labels))
        self._fit_ridge(self.components_, self._encode(rows), labels)

    def _first_atoms(self, rows: Array, labels: Array) -> Array:
        default = DEFAULT_PER_CLASS * len(self.classes_)
        n_atoms = total_atoms(self.n_components, default, int(rows.any(axis=1).sum()))
        self._choose_sparsity(rows.shape[1], n_atoms)
        return sample_atoms(rows, n_atoms, check_random_state(self.random_state))

    def _run(self, rows: Array, atoms: Array) -> tuple[Array, Array]:
        check_counts(max_iter=self.max_iter)
        passes = progress(range(self.max_iter), "K-SVD", self.verbose)
        atoms, codes, errors = ksvd(rows, atoms, self.n_nonzero_, passes)
        self.history_, self.n_iter_ = {"objective": errors}, len(errors)
        return atoms, codes

    def _run_stacked(
        self, rows: Array, labels: Array, atoms: Array, codes: Array, weights: Array
    ) -> tuple[Array, Array, Array]:
        """K-SVD on [Y, H·diag(weights)], started from `atoms` and a ridge fit on their `codes`.

        Returns unit atoms, the matching map from codes to H, and the codes.
        """
        weights = weights.astype(rows.dtype)
        stacked_rows = np.hstack([rows, one_hot(labels, len(weights), rows.dtype) * weights])
        stacked_atoms = unit_rows(np.hstack([atoms, label_ridge(codes, labels) * weights]))
        stacked_atoms, codes = self._run(stacked_rows, stacked_atoms)
        atoms, label_map = np.hsplit(stacked_atoms, [rows.shape[1]])
        lengths = np.sqrt(squared_norms(atoms))
        kept = codes.any(axis=0) & (lengths > 0)
        lengths = lengths[kept, None]
        atoms, label_map = atoms[kept] / lengths, label_map[kept] / lengths / weights
        return atoms, label_map, codes[:, kept] * lengths.T


class DKSVDClassifier(KSVDClassifier):
    """Minimise ‖Y − XD‖² + β‖H − XW‖² with sparse rows of X (Zhang and Li 2010).

    H holds the one-hot labels. K-SVD runs on the data, and then on data and labels stacked.

    The other parameters and the attributes are those of `KSVDClassifier`.

    Parameters
    ----------
    beta : float
        Weight of the classification error, for rows of unit length.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import DKSVDClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = DKSVDClassifier(80, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_nonzero: int | None = None,
        beta: float = 0.001,
        max_iter: int = 10,
        standardize: bool | Literal["auto"] = "auto",
        normalize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            n_nonzero=n_nonzero,
            max_iter=max_iter,
            standardize=standardize,
            normalize=normalize,
            random_state=random_state,
            verbose=verbose,
        )
        self.beta = beta

    def _fit(self, rows: Array, labels: Array) -> None:
        check_positive(beta=self.beta)
        atoms, codes = self._run(rows, self._first_atoms(rows, labels))
        weights = np.full(len(self.classes_), self.beta**0.5)
        self.components_, label_map, _ = self._run_stacked(rows, labels, atoms, codes, weights)
        self.coef_ = label_map.T


class LCKSVDClassifier(KSVDClassifier):
    """Minimise ‖Y − XD‖² + α‖Q − XA‖² + β‖H − XW‖² with sparse rows of X (Jiang et al. 2013).

    H holds the one-hot labels, and Q marks the atoms of each sample's class. Q repeats H's column
    once per atom of the class, and K-SVD keeps that structure in A. So both terms are solved as
    one block, H's columns weighted by √(α·atoms of the class + β), with the same result.

    The other parameters and the attributes are those of `KSVDClassifier`.

    Parameters
    ----------
    n_components : int or None
        Total atoms, shared equally among the classes; by default ten each.
    variant : 1 or 2
        2 is the objective above. 1 has β = 0, and fits W afterwards by ridge regression.
    alpha, beta : float
        Weights of the two label terms, for rows of unit length.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import LCKSVDClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = LCKSVDClassifier(80, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        variant: int = 2,
        n_nonzero: int | None = None,
        alpha: float = 0.0001,
        beta: float = 0.001,
        max_iter: int = 10,
        standardize: bool | Literal["auto"] = "auto",
        normalize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            n_nonzero=n_nonzero,
            max_iter=max_iter,
            standardize=standardize,
            normalize=normalize,
            random_state=random_state,
            verbose=verbose,
        )
        self.variant = variant
        self.alpha = alpha
        self.beta = beta

    def _fit(self, rows: Array, labels: Array) -> None:
        check_choice("variant", self.variant, 1, 2)
        check_positive(alpha=self.alpha, beta=self.beta)
        shares = atoms_per_class(self.n_components, labels, self.classes_)
        self._choose_sparsity(rows.shape[1], int(shares.sum()))
        atoms = self._class_atoms(rows, labels, shares)
        _, codes = self._run(rows, atoms)
        weights = np.sqrt(self.alpha * shares + (self.beta if self.variant == 2 else 0))
        atoms, label_map, codes = self._run_stacked(rows, labels, atoms, codes, weights)
        if self.variant == 1:
            self._fit_ridge(atoms, codes, labels)
        else:
            self.components_, self.coef_ = atoms, label_map.T

    def _class_atoms(self, rows: Array, labels: Array, shares: Array) -> Array:
        check_counts(max_iter=self.max_iter)
        rng = check_random_state(self.random_state)
        blocks = []
        for label, share in enumerate(shares):
            members = rows[labels == label]
            if len(atoms := sample_atoms(members, share, rng)):
                blocks.append(ksvd(members, atoms, self.n_nonzero_, range(self.max_iter))[0])
        return np.vstack(blocks)
