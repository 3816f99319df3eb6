"""Automatic Compact Dictionary Learning (Song, Zhang, Liu, Rahimpour and Qi 2016)."""

import itertools
import warnings
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state

from acdl._checks import check_choice, check_counts, check_nonnegative, check_positive
from acdl._errors import UsageError
from acdl._numerics.folds import stratified_sample
from acdl._numerics.kmeans import nearest_centre
from acdl._numerics.linalg import one_hot, unit_rows
from acdl._progress import progress
from acdl._stored import ATOM_CLASSES, RECORD, VOTES, Stored
from acdl._types import Array, Seed
from acdl.coding.lasso import lasso_encode
from acdl.coding.simplex import affine_encode
from acdl.models.acdl.steps import descend, redundant_atoms, restore_lost_classes
from acdl.models.explaining import ExplainedClassifier
from acdl.models.sizes import SizeWarning, keep_used

_FEWEST_REMOVED = {"pairs": 3, "nearest": 1}


class _Round(NamedTuple):
    atoms: Array
    codes: Array | None  # None for the identity
    objective: float
    restored: Array


class ACDLClassifier(ExplainedClassifier):
    """Minimise ‖Y − XD‖² + γ‖G − XW‖² + λ‖X‖₁ with X ≥ 0 and rows of X summing to one.

    G holds the one-hot labels. The dictionary starts as the training set. Each round descends on
    the objective and then removes redundant atoms, until few are left to remove.

    The defaults follow the authors' demo, which suits a few features. With many, start from
    `init="exact", reduction="nearest", epsilon=0.9, radius=3`. Algorithm 1 as printed is
    `init="identity", reduction="nearest"`. γ, δ, λ and the random start are absolute, so without
    `radius` the result depends on the features' scale.

    Parameters
    ----------
    alpha : float
        The paper's λ.
    gamma : float
        Weight of the classification error.
    delta : float
        Weight of the sum-to-one constraint in training (Eq. 7).
    epsilon : float
        Two atoms of a class are close below this fraction of its largest distance (Eq. 5).
    sum_to_one, nonnegative : bool
        Turn one off for the paper's ablations, in training and prediction.
    init : "random", "identity" or "exact"
        The codes that start a round. "random" draws them afresh, "identity" keeps them, and "exact"
        codes the samples and their labels exactly on the atoms that are left.
    reduction : "pairs" or "nearest"
        "pairs" removes the atom of smaller margin from every close pair, and atoms with under half
        their class's best margin. "nearest" removes an atom whose nearest neighbour is close and
        has lower entropy.
    radius : float or None
        If given, all features are multiplied by the one number that makes this their root-mean-
        square distance from the mean. The paper has no such step.
    max_atoms : int
        With more samples than this, start from a stratified sample of them, and warn. The first
        round holds n_samples × max_atoms codes.
    max_iter, tol : int, float
        A round ends after this many steps, or at this relative change of the atoms.
    random_state : int, RandomState or None
        Seeds the codes.
    verbose : bool
        Show progress.

    Attributes
    ----------
    components_ : ndarray (n_components_, n_features)
        In the input's units.
    coef_ : ndarray (n_classes, n_components_)
        W with unit columns (Eq. 20).
    atom_classes_ : ndarray (n_components_,)
        Each atom's position in `classes_`.
    history_ : dict
        Arrays "size" and "objective" (Eq. 7), with an entry per round.
    scale_ : float
        The factor that `radius` chose, or 1.
    n_iter_ : int
        The number of rounds.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from acdl import ACDLClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = ACDLClassifier(init="exact", reduction="nearest", epsilon=0.6, radius=1)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _stored = {
        "atom_classes_": replace(ATOM_CLASSES, predicts=False),
        "coef_": VOTES,
        "history_": RECORD,
        "scale_": Stored(""),
        "n_iter_": RECORD,
    }

    _shares_work_across = frozenset({"epsilon"})

    def __init__(
        self,
        *,
        alpha: float = 0.1,
        gamma: float = 20.0,
        delta: float = 2.0,
        epsilon: float = 0.4,
        sum_to_one: bool = True,
        nonnegative: bool = True,
        init: str = "random",
        reduction: str = "pairs",
        radius: float | None = None,
        max_atoms: int = 4000,
        max_iter: int = 50,
        tol: float = 1e-3,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.delta = delta
        self.epsilon = epsilon
        self.sum_to_one = sum_to_one
        self.nonnegative = nonnegative
        self.init = init
        self.reduction = reduction
        self.radius = radius
        self.max_atoms = max_atoms
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        return 24 * n_rows * (min(n_rows, self.max_atoms) if isinstance(self.max_atoms, int) else 1)

    def _fit_together(self, rows: Array, labels: Array, models: list[Self]) -> None:
        """Values of ε share their rounds for as long as they remove the same atoms."""
        rounds: dict[bytes, _Round] = {}
        for model in models:
            model._fit(rows, labels, rounds)

    def _fit(self, rows: Array, labels: Array, known: dict[bytes, _Round] | None = None) -> None:
        self._check_settings()
        rng = check_random_state(self.random_state)
        spread = float(np.sqrt(rows.var(axis=0, dtype=np.float64).sum()))
        self.scale_ = float(self.radius / spread) if self.radius and spread else 1.0
        targets = self.gamma**0.5 * one_hot(labels, len(self.classes_))
        constraint = np.full((len(rows), int(self.sum_to_one)), self.delta)
        stacked = np.hstack([self.scale_ * rows, targets, constraint], dtype=rows.dtype)
        atom_part = slice(rows.shape[1])
        label_part = slice(rows.shape[1], rows.shape[1] + len(self.classes_))

        atoms, codes = self._start(stacked, labels, rng)
        sizes, objectives, path = [], [], b""
        for _ in progress(itertools.count(), "ACDL rounds", self.verbose):
            seed = rng.randint(2**31) if self.init == "random" else 0
            found = (known or {}).get(path) or self._round(stacked, atoms, codes, label_part, seed)
            if known is not None:
                known[path] = found
            atoms, codes, objective, restored = found
            sizes.append(len(atoms))
            objectives.append(objective)
            removed = ~restored & redundant_atoms(
                atoms[:, atom_part], atoms[:, label_part], self.epsilon, self.reduction
            )
            if removed.sum() < _FEWEST_REMOVED[self.reduction]:
                break
            atoms, path = atoms[~removed], path + removed.tobytes()
            codes = (
                None if codes is None or self.init != "identity" else codes.compress(~removed, 1)
            )

        owners = atoms[:, label_part].argmax(axis=1)
        used = np.ones(len(atoms), bool) if codes is None else np.count_nonzero(codes, axis=0) > 0
        kept = keep_used(used, owners)
        self.components_ = atoms[kept, atom_part] / self.scale_
        self.coef_ = unit_rows(atoms[kept, label_part]).T
        self.atom_classes_ = owners[kept]
        self.history_ = {"size": np.array(sizes), "objective": np.array(objectives)}
        self.n_iter_ = len(sizes)
        self._remember_rows(rows)

    def _round(
        self, stacked: Array, entered: Array, codes: Array | None, label_part: slice, seed: int
    ) -> _Round:
        if self.init == "exact" and entered is stacked:  # X = I fits exactly
            return _Round(entered, None, self.alpha * len(stacked), np.zeros(len(entered), bool))
        if self.init == "random":
            codes = np.random.default_rng(seed).random((len(stacked), len(entered)), np.float32)
        elif codes is None:
            codes = self._code(stacked, entered, self.alpha / 2)
        codes = codes.astype(stacked.dtype, copy=False)
        atoms, objective = descend(
            stacked,
            entered,
            codes,
            alpha=self.alpha,
            delta=self.delta if self.sum_to_one else None,
            nonnegative=self.nonnegative,
            max_iter=self.max_iter,
            tol=self.tol,
        )
        return _Round(atoms, codes, objective, restore_lost_classes(atoms, entered, label_part))

    def _check_settings(self) -> None:
        check_nonnegative(alpha=self.alpha, delta=self.delta, epsilon=self.epsilon, tol=self.tol)
        check_positive(gamma=self.gamma, radius=1 if self.radius is None else self.radius)
        check_counts(max_iter=self.max_iter)
        check_counts(len(self.classes_), max_atoms=self.max_atoms)
        check_choice("init", self.init, "random", "identity", "exact")
        check_choice("reduction", self.reduction, *_FEWEST_REMOVED)
        if self.epsilon > 1:
            raise UsageError(f"epsilon must be at most 1, not {self.epsilon!r}.")

    def _start(
        self, stacked: Array, labels: Array, rng: np.random.RandomState
    ) -> tuple[Array, Array | None]:
        """The first atoms, and codes that give each sample to its own atom or else the nearest."""
        keeps_codes = self.init == "identity"
        if len(stacked) <= self.max_atoms:
            return stacked, np.eye(len(stacked), dtype=stacked.dtype) if keeps_codes else None
        warnings.warn(
            f"Starting from a stratified sample of {self.max_atoms} of the {len(stacked)} "
            "samples; max_atoms sets this limit.",
            SizeWarning,
            stacklevel=4,
        )
        atoms = stacked[stratified_sample(labels, self.max_atoms, rng)]
        if not keeps_codes:
            return atoms, None
        return atoms, one_hot(nearest_centre(stacked, atoms), len(atoms), stacked.dtype)

    def _encode(self, rows: Array) -> Array:
        # Eq. 18 has no ½, and its λ belongs to the scaled features.
        atoms = self.components_.astype(rows.dtype, copy=False)
        return self._code(rows, atoms, self.alpha / 2 / self.scale_**2)

    def _code(self, rows: Array, atoms: Array, alpha: float) -> Array:
        if not self.sum_to_one:
            return lasso_encode(rows, atoms, alpha, positive=self.nonnegative)
        if not self.nonnegative:
            return affine_encode(rows, atoms, alpha=alpha, nonnegative=False)
        return affine_encode(rows, atoms)
