"""ACDL+: a dictionary that chooses its own size and needs no settings."""

import copy
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from acdl._numerics.folds import Pairs
from acdl._numerics.threads import serial_blas
from acdl._utils.checks import check_counts, check_optional_counts
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.stored import COEF, RECORD, Stored
from acdl._utils.types import Array, Seed
from acdl.models.acdl_plus.budget import check_budgets
from acdl.models.acdl_plus.compact import Compact, TypicalRows, pack
from acdl.models.acdl_plus.plan import CLUSTERED_ROWS, PROBE_ROWS, Plan, make_plan
from acdl.models.acdl_plus.sample import Distinct, Sample
from acdl.models.acdl_plus.search import Search
from acdl.models.explaining import ExplainedClassifier
from acdl.models.sizes import require_atom_per_class, total_atoms
from acdl.models.stretches import accuracy_on_stretches
from acdl.models.weights import row_weights


def _derived(read: Callable[[Any], Any]) -> Any:
    """A fitted attribute that follows from others, and so is in no file."""

    def checked(model: Any) -> Any:
        check_is_fitted(model)
        return read(model)

    return property(checked)


class ACDLPlusClassifier(ExplainedClassifier):
    """Classify by softmax(xW), where the code x ≥ 0 sums to one and minimises

        ½‖z − xD‖² + (ℓ/2) Σk xk‖z − dk‖² + (ρ/2)‖x‖²

    for z, a narrow projection of the row's scaled columns. The projection, the atoms D and the
    class weights W are learned together, and held in 4 or 8 bits. The size, the bits and the
    calibration are chosen on held-out parts of the training data. docs/acdl-plus.md has the method.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" chooses the smallest size that validates about as well as the best. A number is a
        budget of atoms, at least one per class.
    max_bytes : int or None
        A budget for `n_bytes_`. The model within it that validates best is chosen.
    max_ram : int or None
        A budget for the bytes of stack that the exported C needs.
    class_weight : None, "balanced" or dict
        A weight per label. It enters the fit, the validation and the probabilities.
    whiten : bool
        Learn the projection. Otherwise all columns share one scale, and distances are Euclidean.
    tune : bool
        Descend on the classification loss. Otherwise atoms are the centres of k-means.
    random_state : int, RandomState or None
        Seeds the folds, the first atoms, the teacher and the batches.
    verbose : bool
        Show progress.

    Attributes
    ----------
    n_bytes_ : int
        The size of all that prediction needs.
    plan_ : Plan
        What the fit decided from the data's shape: its regime, sizes and steps.
    components_ : (n_components_, n_features)
        A typical row for each atom, in the input's units. Prediction does not read it.
    atom_classes_, atom_shares_ : (n_components_,)
        The index of the class that an atom weighs most, and its mean code in training.
    coef_ : (n_classes, n_components_)
        W, transposed, giving calibrated log-odds.
    path_ : dict of arrays
        "size", "bytes", "accuracy" and "error" (its standard error), by falling size. Accuracy is
        on the held-out rows, and NaN if none could be held out.
    validation_accuracy_ : float
        The path's accuracy at the size chosen.
    centre_, gain_ : (n_features,)
        A row y is scaled to t = u / √(1 + u²/9), where u = (y − centre_)·gain_. Both are
        zero for a column that the model does not use.
    mean_, axes_, atoms_ : (n_features,), (n_features, n_axes), (n_components_, n_axes)
        z = (t − mean_) @ axes_, and D.
    projection_, gram_ : (n_components_, n_features), (n_components_, n_components_)
        z's inner products with the atoms are (t − mean_) @ projection_.T, and theirs with each
        other are `gram_`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from acdl import ACDLPlusClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = ACDLPlusClassifier(max_bytes=256, random_state=0).fit(X[::2], y[::2])
    >>> model.n_bytes_ <= 256 and model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _stored = {
        "weights_": Stored(),
        "typical_rows_": RECORD,
        "plan_": Stored(predicts=False, since=3),
        "path_": RECORD,
        "validation_accuracy_": RECORD,
        "coef_": COEF,
    }
    weights_: Compact
    _held_out: tuple[Array, Array] | None = None  # rows of X, and their held-out probabilities

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_bytes: int | None = None,
        max_ram: int | None = None,
        class_weight: str | dict[Any, float] | None = None,
        whiten: bool = True,
        tune: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_bytes = max_bytes
        self.max_ram = max_ram
        self.class_weight = class_weight
        self.whiten = whiten
        self.tune = tune
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from X and y. Rows with the same value in `groups` are held out together.

        Without `groups`, rows that lie together and are alike, as in a log, are held out in
        stretches. The fit is then repeated without each stretch, so that `validation_accuracy_`
        holds for later rows. A group for each row, `np.arange(len(y))`, asks for random rows.

        A row of weight 2 counts as two copies of it, in the fit and in validation.
        """
        next(self.fit_path(X, y, groups, sample_weight=sample_weight))
        if (stretches := self.__dict__.pop("_stretches", None)) is not None:
            weights = (
                None if sample_weight is None else np.broadcast_to(sample_weight, len(stretches))
            )
            self.validation_accuracy_ = accuracy_on_stretches(
                self, self._checked(X), np.ravel(y), stretches, weights
            )
        return self

    def fit_path(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        folds: Pairs | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Iterator[tuple[int, Self]]:
        """Fit and yield this model, then one at each other size of `path_`, for a curve.

        `folds` are pairs of training and held-out rows, in place of its own.
        """
        with self._all_or_nothing():
            rows, labels = self._training_data(X, y)
            weights = row_weights(labels, self.classes_, self.class_weight, sample_weight)
            with checking_input():
                check_consistent_length(rows, groups)
            rng = check_random_state(self.random_state)
            seed, distinct = rng.randint(2**31), Distinct.of(rows, labels, weights)
            if folds is None:
                own = distinct.own_folds(rows, None if groups is None else np.asarray(groups), rng)
                folds, self._stretches = (
                    own.pairs,
                    own.groups if own.manner == "stretches" else None,
                )
            if len(distinct.sources) < len(rows):
                distinct = Distinct.of(rows, labels, weights, folds)
            self.plan_ = self._plan(len(distinct.sources), rows.shape[1])
            search = self._search(rows, distinct, distinct.among(folds), seed, groups is not None)
            self.path_ = _path_of(search)
            self._adopt(search, search.chosen, rows, distinct)
        yield search.points[search.chosen].size, self
        for index, point in enumerate(search.points):
            if index != search.chosen:
                other = copy.copy(self)
                other.path_ = copy.deepcopy(self.path_)
                yield point.size, other._adopt(search, index, rows, distinct)

    n_bytes_ = _derived(lambda one: one.weights_.n_bytes)
    n_components_ = _derived(lambda one: len(one.weights_.atoms))
    components_ = _derived(lambda one: one.typical_rows_.values)
    coef_ = _derived(lambda one: one.weights_.coef)
    atom_classes_ = _derived(lambda one: one.coef_.argmax(axis=0))
    centre_ = _derived(lambda one: one.weights_.by_feature(one.weights_.centre))
    gain_ = _derived(lambda one: one.weights_.by_feature(one.weights_.gain))
    axes_ = _derived(
        lambda one: one.weights_.by_feature(one.weights_.axes) * one.weights_.axis_scale
    )
    atoms_ = _derived(lambda one: one.weights_.atoms * one.weights_.atom_scale.astype(float))
    mean_ = _derived(lambda one: np.linalg.lstsq(one.axes_.T, -one.weights_.axis_offset, 1e-12)[0])
    projection_ = _derived(lambda one: one.atoms_ @ one.axes_.T)
    gram_ = _derived(lambda one: one.atoms_ @ one.atoms_.T)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Calibrated probabilities, which fade to the classes' shares far from training."""
        return softmax(self._scores(X), axis=1)

    def count_numbers(self) -> int:
        """Those of the rounded form, with its scales, its indices and its mask's bytes."""
        return sum(array.size for array in self.weights_.arrays.values())

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        teacher = 12 * n_rows**2 if make_plan(n_rows, n_features, n_classes).n_synthetic else 0
        atoms = self._atoms_asked(n_rows, n_classes)
        return teacher + 32 * min(n_rows, n_features) ** 2 + 64 * atoms**2

    def _fit(self, rows: Array, labels: Array) -> None:
        self.fit(rows, self.classes_[labels])

    def _plan(self, n_rows: int, n_features: int) -> Plan:
        n_atoms, n_classes = None, len(self.classes_)
        if not isinstance(self.n_components, str):
            check_counts(n_components=self.n_components)
            require_atom_per_class(self.n_components, n_classes)
            n_atoms = total_atoms(self.n_components, n_classes, n_rows)
        elif self.n_components != "auto":
            raise UsageError(
                f"n_components must be 'auto' or a number of atoms, not {self.n_components!r}."
            )
        check_optional_counts(max_bytes=self.max_bytes, max_ram=self.max_ram)
        given = {key: getattr(self, key) for key in ("max_bytes", "max_ram", "whiten", "tune")}
        plan = make_plan(n_rows, n_features, n_classes, n_atoms=n_atoms, **given)
        check_budgets(plan, n_features, n_classes)
        return plan

    def _search(
        self, rows: Array, distinct: Distinct, folds: Pairs, seed: int, has_groups: bool
    ) -> Search:
        if not folds:
            hint = " The third argument of fit is groups; weights go in sample_weight."
            hint = hint if has_groups else ""
            warnings.warn(
                "No rows can be held out without losing a class, so nothing is validated or "
                f"tuned, and probabilities are not calibrated.{hint}",
                stacklevel=4,
            )
        with serial_blas():
            return Search(rows, distinct, folds, self.plan_, seed, self.verbose)

    def _adopt(self, search: Search, index: int, rows: Array, distinct: Distinct) -> Self:
        with serial_blas():
            model, score = search.finish(index)
        data = search.data.thinned(CLUSTERED_ROWS)
        served = model.codes(data.rows).T.multiply(data.weights).tocsr()
        usage = served.sum(axis=1)
        kept = usage > 0
        # The idle atoms go after the rounding, which they may have set the scales for.
        weights = pack(search.scaling, search.mean, model).keeping(kept)
        weights = replace(weights, coef_scale=weights.coef_scale * (score.factor if score else 1))
        some = Sample(distinct.sources, distinct.labels, distinct.weights).thinned(PROBE_ROWS)
        totals = np.bincount(distinct.labels, distinct.weights)
        self.weights_ = weights.measured_on(rows[some.rows], some.labels, totals, self.plan_)
        self.typical_rows_ = TypicalRows.of(
            served[kept], self.atom_classes_, data, search.scaling, search.mean, rows
        )
        self._remember_rows(rows, usage[kept])

        self.validation_accuracy_ = score.accuracy if score else np.nan
        self.path_["size"][index], self.path_["bytes"][index] = kept.sum(), self.n_bytes_
        self._held_out = None
        if score:
            self.path_["accuracy"][index], self.path_["error"][index] = score.accuracy, score.error
            positions = np.full(len(distinct.sources) + 1, -1)
            positions[search.held] = np.arange(len(search.held))
            held = np.flatnonzero(positions[distinct.places] >= 0)
            self._held_out = held, score.probabilities[positions[distinct.places[held]]]
        return self

    def _check_loaded(self) -> None:
        self.weights_.check()
        if self.weights_.n_features != self.n_features_in_:
            raise ValueError("weights_ is for another number of features")

    def _encode(self, rows: Array) -> Array:
        return self.weights_.encode(rows)[0]

    def _score_classes(self, rows: Array) -> Array:
        return self.weights_.scores(rows)

    def _as_floats(self, rows: Array) -> Array:
        return rows


def _path_of(search: Search) -> dict[str, Array]:
    models = [point.models[0] for point in search.points]
    scores = [point.score for point in search.points]
    # A fold's model lacks what fades the probabilities: two reaches, a scale and the priors.
    fading = 12 + search.data.n_classes
    return {
        "size": np.array([len(model.atoms) for model in models]),
        "bytes": np.array([pack(search.scaling, search.mean, m).n_bytes + fading for m in models]),
        "accuracy": np.array([one.accuracy if one else np.nan for one in scores]),
        "error": np.array([one.error if one else np.nan for one in scores]),
    }
