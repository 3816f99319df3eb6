"""The estimator: ACDL along its own path, or by one of the paper's procedures."""

import copy
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length

from acdl._numerics.folds import Pairs, make_folds
from acdl._numerics.threads import serial_blas
from acdl._utils.checks import (
    check_choice,
    check_counts,
    check_nonnegative,
    check_optional_counts,
    check_positive,
)
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.stored import ATOM_CLASSES, COEF, RECORD, Stored
from acdl._utils.types import Array, Seed
from acdl.coding.lasso import lasso_encode
from acdl.coding.simplex import affine_encode
from acdl.models.acdl.paper import FEWEST_REMOVED, run_rounds
from acdl.models.acdl.path import Coder, PathPoint, SizePath, path_sizes
from acdl.models.acdl.scaling import Scaling, scaled
from acdl.models.acdl.search import Candidate, search
from acdl.models.explaining import ExplainedClassifier
from acdl.models.sizes import require_atom_per_class, total_atoms
from acdl.models.stretches import accuracy_on_stretches

# What "auto" stands for: on the path, where validation chooses from a list, and in the paper.
_ON_PATH: dict[str, Any] = {
    "standardize": [False, True],
    "whiten": [False, True, "discriminant"],
    "locality": [0.3, 0.03],
    "ridge": 0.3,
    "refit": True,
    "radius": 3.0,
    "epsilon": None,
}
_IN_PAPER: dict[str, Any] = {"init": "random", "reduction": "pairs", "radius": None, "epsilon": 0.4}
_PAPER_STEPS = 50


class ACDLClassifier(ExplainedClassifier):
    """Minimise ‖Y − XD‖² + γ‖G − XW‖² + λ‖X‖₁ with X ≥ 0 and rows of X summing to one.

    G holds the one-hot labels. The dictionary starts as the training set. Each round removes atoms
    that lie within ε of another (Eq. 5), and descends on the objective.

    With no arguments, ε rises along one path of sizes, and the smallest dictionary that validates
    about as well as the best is kept. That is our version; docs/methods.md lists its departures
    from the paper. Any setting that you give is used as given. Algorithm 1 as printed is
    `init="identity", reduction="nearest"`, and the authors' demo is `init="random"`.

    Parameters
    ----------
    n_components : "auto" or int
        A number ends the path at that size.
    epsilon : "auto" or float
        Two atoms of a class are close below this fraction of its largest distance. A number ends
        the path where no atoms are that close. In the paper's procedures, "auto" is 0.4.
    alpha, gamma : float
        The paper's λ, and the weight of the classification error.
    sum_to_one, nonnegative : bool
        Turn one off for the paper's ablations, in training and prediction.
    standardize, whiten : "auto" or bool
        Give each column a deviation of 1, and whiten the scatter within classes. With
        `whiten="discriminant"`, only the axes on which the classes' means then differ are kept.
    locality : "auto" or float
        Adds this times Σk xk‖y − dk‖² to a code's cost. Validation chooses 0.3 or 0.03.
    ridge : "auto" or float
        Adds this times ‖x‖², 0.3 by default, so that every row has one best code.
    refit : "auto" or bool
        Fit W again on codes that did not see the labels. Otherwise it is that of Eq. 20.
    radius : "auto", float or None
        All features are multiplied by the one number that makes this their root-mean-square
        distance from the mean. "auto" is 3, and in the paper's procedures None: no scaling.
    init : "auto", "random", "identity" or "exact"
        Any but "auto" runs the paper's proximal descent, without the path, validation and the four
        settings above `radius`. It names the codes that start a round: drawn afresh, kept, or
        solved exactly.
    reduction : "auto", "nearest" or "pairs"
        "nearest" is Eq. 5: an atom goes if its nearest neighbour is close and has lower entropy.
        "pairs" is the demo's, and the default of the paper's procedures: the atom of smaller margin
        goes from every close pair, as do atoms with under half their class's best margin.
    delta, tol : float
        In the paper's descent, the weight of the sum-to-one constraint (Eq. 7), and the relative
        change of the atoms that ends a round. The path meets the constraint exactly.
    max_atoms : int
        With more samples than this, start from a stratified sample of them.
    max_iter : int or None
        Steps in a round: by default 2 exact ones, or 50 of the paper's.
    random_state : int, RandomState or None
    verbose : bool
        Show progress.

    Attributes
    ----------
    components_ : ndarray (n_components_, n_features)
        The atoms, in the input's units.
    coef_ : ndarray (n_classes, n_components_)
        W, transposed.
    atom_classes_ : ndarray (n_components_,)
        Each atom's position in `classes_`.
    path_ : dict of arrays
        "size", "epsilon", the validation "accuracy" and its standard "error", by falling size.
    validation_accuracy_ : float
        At the size chosen, on held-out rows. It is NaN where nothing was validated.
    chosen_ : dict
        "standardize", "whiten" and "locality", as given or chosen.
    history_ : dict
        Arrays "size" and "objective", with an entry for each of the `n_iter_` rounds.
    scale_ : float
        The factor that `radius` chose, or 1.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from acdl import ACDLClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = ACDLClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.n_components_ < 25 and model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _stored = {
        "atom_classes_": replace(ATOM_CLASSES, predicts=False),
        "coef_": COEF,
        "history_": RECORD,
        "scale_": Stored("", predicts=False),
        "n_iter_": RECORD,
        **dict.fromkeys(["path_", "validation_accuracy_", "chosen_"], replace(RECORD, since=3)),
        # On the path, a row is coded as scaled(row, centre_, gain_) @ axes_, on atoms_.
        **dict.fromkeys(["centre_", "gain_"], Stored("features", False, optional=True, since=3)),
        "axes_": Stored("features axes", False, optional=True, since=3),
        "atoms_": Stored("atoms axes", False, optional=True, since=3),
    }

    centre_: Any
    gain_: Any
    axes_: Any
    atoms_: Any
    _held_out: tuple[Array, Array] | None = None  # rows of X, and their held-out scores

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        epsilon: float | Literal["auto"] = "auto",
        alpha: float = 0.1,
        gamma: float = 20.0,
        sum_to_one: bool = True,
        nonnegative: bool = True,
        standardize: bool | Literal["auto"] = "auto",
        whiten: bool | Literal["auto", "discriminant"] = "auto",
        locality: float | Literal["auto"] = "auto",
        ridge: float | Literal["auto"] = "auto",
        refit: bool | Literal["auto"] = "auto",
        radius: float | Literal["auto"] | None = "auto",
        init: Literal["auto", "random", "identity", "exact"] = "auto",
        reduction: Literal["auto", "nearest", "pairs"] = "auto",
        delta: float = 2.0,
        tol: float = 1e-3,
        max_atoms: int = 4000,
        max_iter: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.epsilon = epsilon
        self.alpha = alpha
        self.gamma = gamma
        self.sum_to_one = sum_to_one
        self.nonnegative = nonnegative
        self.standardize = standardize
        self.whiten = whiten
        self.locality = locality
        self.ridge = ridge
        self.refit = refit
        self.radius = radius
        self.init = init
        self.reduction = reduction
        self.delta = delta
        self.tol = tol
        self.max_atoms = max_atoms
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from X and y. Rows with the same value in `groups` are held out together.

        Without `groups`, rows that lie together and are alike are held out in stretches. The fit
        is then repeated without each stretch, so that `validation_accuracy_` holds for later rows.
        """
        next(self.fit_path(X, y, groups))
        if (stretches := self.__dict__.pop("_stretches", None)) is not None:
            rows, labels = self._checked(X), np.ravel(y)
            self.validation_accuracy_ = accuracy_on_stretches(self, rows, labels, stretches)
        return self

    def fit_path(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        folds: Pairs | None = None,
    ) -> Iterator[tuple[int, Self]]:
        """Fit and yield this model, then one at each other size of `path_`, for a curve.

        `folds` are pairs of training and held-out rows, in place of its own.
        """
        with self._all_or_nothing():
            rows, labels = self._training_data(X, y)
            rows, rng = self._as_floats(rows), check_random_state(self.random_state)
            with checking_input():
                check_consistent_length(rows, groups)
            self._check_settings()
            with serial_blas(rows.size * 100):
                if self._is_as_in_paper:
                    others: Iterable[tuple[int, Self]] = self._fit_as_in_paper(rows, labels, rng)
                else:
                    others = self._fit_on_path(rows, labels, groups, folds, rng)
        yield from others

    def count_numbers(self) -> int:
        if self.atoms_ is None:
            return super().count_numbers()
        # Whitening folds into the atoms, but for their inner products with each other.
        n_axes = 0 if self.axes_ is None else self.axes_.shape[1]
        n_scales = 2 * self.n_features_in_ if self.chosen_["standardize"] else 0
        folded = self.components_.size + n_axes * (n_axes + 1) // 2
        if self.chosen_["whiten"] == "discriminant":
            folded = self.axes_.size + self.atoms_.size
        return super().count_numbers() - self.components_.size + folded + n_scales + 1

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        n_atoms = min(n_rows, self.max_atoms) if isinstance(self.max_atoms, int) else 1
        if self._is_as_in_paper:
            return 24 * n_rows * n_atoms
        return 24 * n_atoms**2 + 32 * min(n_rows, n_features) ** 2

    @property
    def _is_as_in_paper(self) -> bool:
        return self.init != "auto" or self.reduction == "pairs"

    def _setting(self, name: str) -> Any:
        given = getattr(self, name)
        return (_IN_PAPER if self._is_as_in_paper else _ON_PATH)[name] if given == "auto" else given

    def _check_settings(self) -> None:
        given = {key: value for key, value in self.get_params().items() if value != "auto"}
        numbers = ("alpha", "delta", "tol", "epsilon", "locality", "ridge")
        check_nonnegative(**{key: given[key] for key in numbers if key in given})
        check_positive(gamma=self.gamma, radius=1 if given.get("radius") is None else self.radius)
        check_optional_counts(max_iter=self.max_iter)
        check_counts(len(self.classes_), max_atoms=self.max_atoms)
        check_choice("init", self.init, "auto", "random", "identity", "exact")
        check_choice("reduction", self.reduction, "auto", *FEWEST_REMOVED)
        check_choice("whiten", self.whiten, "auto", True, False, "discriminant")
        for key in ("standardize", "refit"):
            check_choice(key, getattr(self, key), "auto", True, False)
        if given.get("epsilon", 0) > 1:
            raise UsageError(f"epsilon must be at most 1, not {self.epsilon!r}.")
        ours = ("n_components", "standardize", "whiten", "locality", "ridge", "refit")
        if self._is_as_in_paper and (extra := [key for key in ours if given.get(key)]):
            raise UsageError(f"The paper's procedures have no {extra[0]}. Leave init at 'auto'.")
        if given.get("locality") and not (self.sum_to_one and self.nonnegative):
            raise UsageError("locality needs sum_to_one and nonnegative.")
        if "n_components" in given and "epsilon" in given:
            raise UsageError("n_components and epsilon both set the size. Give one of them.")

    def _fit_as_in_paper(
        self, rows: Array, labels: Array, rng: np.random.RandomState
    ) -> list[tuple[int, Self]]:
        spread = float(np.sqrt(rows.var(axis=0, dtype=np.float64).sum()))
        radius = self._setting("radius")
        self.scale_ = float(radius / spread) if radius and spread else 1.0
        as_given = ("gamma", "alpha", "nonnegative", "tol", "max_atoms", "verbose")
        point = run_rounds(
            self.scale_ * rows,
            labels,
            lambda stacked, atoms: self._code_as_in_paper(stacked, atoms, self.alpha / 2),
            rng,
            **{key: self._setting(key) for key in ("epsilon", "init", "reduction")},
            **{key: getattr(self, key) for key in as_given},
            delta=self.delta if self.sum_to_one else None,
            max_iter=self.max_iter or _PAPER_STEPS,
        )
        self.components_ = point.atoms / self.scale_
        self.centre_ = self.gain_ = self.axes_ = self.atoms_ = self._held_out = None
        self.chosen_: dict[str, Any] = Candidate(False, False, 0.0)._asdict()
        self.path_ = _path_of([point], np.full(1, np.nan), np.full(1, np.nan))
        return [(len(point.atoms), self._adopt(point, np.nan, rows))]

    def _fit_on_path(
        self,
        rows: Array,
        labels: Array,
        groups: ArrayLike | None,
        folds: Pairs | None,
        rng: np.random.RandomState,
    ) -> Iterator[tuple[int, Self]]:
        path, seed, radius = self._size_path(len(rows)), rng.randint(2**31), self._setting("radius")
        options = {key: _listed(self._setting(key)) for key in Candidate._fields}
        if not (self.sum_to_one and self.nonnegative):
            options["locality"] = [0.0]

        def shrink(
            candidate: Candidate, train: Array | slice
        ) -> tuple[Scaling, Iterator[PathPoint]]:
            scaling, points = Scaling.fit(rows[train], labels[train], *candidate[:2], radius)
            coder = self._coder(candidate.locality)
            return scaling, path.shrink(points, labels[train], coder, np.random.RandomState(seed))

        def score_path(candidate: Candidate, train: Array, held: Array) -> Iterator[Array]:
            scaling, points = shrink(candidate, train)
            coder, tested = self._coder(candidate.locality), scaling(rows[held])
            return ((coder(tested, one.atoms) @ one.weights).astype(np.float32) for one in points)

        if folds is None:
            own = make_folds(rows, labels, rng, None if groups is None else np.asarray(groups))
            folds, self._stretches = own.pairs, own.groups if own.manner == "stretches" else None
        best = search(options, score_path, labels, folds, len(path.sizes), self.verbose)
        scaling, shrunk = shrink(best.candidate, slice(None))
        points, chosen = list(shrunk), best.smallest_good_size()
        self.path_ = _path_of(points, best.accuracies, best.errors)
        self.chosen_, self.scale_ = best.candidate._asdict(), scaling.factor
        self.centre_, self.gain_ = scaling.centre, scaling.gain

        def at(index: int, model: Self) -> tuple[int, Self]:
            model.axes_, model.atoms_ = scaling.folded(points[index].atoms)
            model.components_ = scaling.undo(points[index].atoms)
            if folds:
                model._held_out = np.concatenate([held for _, held in folds]), best.scores[index]
            return path.sizes[index], model._adopt(points[index], best.accuracies[index], rows)

        self._held_out = None
        others = (at(index, copy.copy(self)) for index in range(len(points)) if index != chosen)
        return itertools.chain([at(chosen, self)], others)

    def _size_path(self, n_rows: int) -> SizePath:
        n_classes, epsilon = len(self.classes_), self._setting("epsilon")
        sizes = path_sizes(n_rows, n_classes, self.max_atoms) if epsilon is None else [n_classes]
        if self.n_components != "auto":
            asked: Any = self.n_components
            check_counts(n_components=asked)
            require_atom_per_class(asked, n_classes)
            sizes = [total_atoms(asked, n_classes, min(n_rows, self.max_atoms))]
        return SizePath(
            sizes, self.gamma, epsilon, self._setting("refit"), self.max_atoms, self.max_iter
        )

    def _adopt(self, point: PathPoint, accuracy: float, rows: Array) -> Self:
        self.coef_, self.atom_classes_ = point.weights.T, point.owners
        sizes, objectives = map(np.array, zip(*point.history, strict=True))
        self.history_ = {"size": sizes, "objective": objectives}
        self.n_iter_, self.validation_accuracy_ = len(point.history), float(accuracy)
        self._remember_rows(rows)
        return self

    def _fit(self, rows: Array, labels: Array) -> None:
        self.fit(rows, self.classes_[labels])

    def _coder(self, locality: float, scale: float = 1.0) -> Coder:
        """For atoms that are `scale` times smaller than those of training."""
        penalties = self.alpha / scale**2, locality, self._setting("ridge") / scale**2
        return Coder(*penalties, self.nonnegative, self.sum_to_one)

    def _encode(self, rows: Array) -> Array:
        if self.atoms_ is None:  # Eq. 18 has no ½, and its λ belongs to the scaled features
            atoms = self.components_.astype(rows.dtype, copy=False)
            return self._code_as_in_paper(rows, atoms, self.alpha / 2 / self.scale_**2)
        points = scaled(rows, self.centre_, self.gain_, self.chosen_["standardize"])
        points = points if self.axes_ is None else points @ self.axes_
        coder = self._coder(self.chosen_["locality"], self.scale_)
        return coder(points, self.atoms_).astype(rows.dtype)

    def _codes_rebuild_rows(self) -> bool:
        """Otherwise atoms may lie beyond the soft clip, where its scaling cannot be undone."""
        return self.sum_to_one

    def _code_as_in_paper(self, rows: Array, atoms: Array, alpha: float) -> Array:
        if not self.sum_to_one:
            return lasso_encode(rows, atoms, alpha, positive=self.nonnegative)
        alpha = 0.0 if self.nonnegative else alpha  # on the simplex, ‖x‖₁ is constant
        return affine_encode(rows, atoms, alpha=alpha, nonnegative=self.nonnegative)


def _listed(setting: Any) -> list[Any]:
    return setting if isinstance(setting, list) else [setting]


def _path_of(points: list[PathPoint], accuracies: Array, errors: Array) -> dict[str, Array]:
    sizes = np.array([len(point.atoms) for point in points])
    epsilons = np.array([point.epsilon for point in points])
    return {"size": sizes, "epsilon": epsilons, "accuracy": accuracies, "error": errors}
