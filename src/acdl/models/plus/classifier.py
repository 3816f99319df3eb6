"""ACDL+: a dictionary that chooses its own size and needs no settings."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from acdl._checks import check_counts, check_optional_counts
from acdl._errors import UsageError, checking_input
from acdl._numerics.threads import serial_blas
from acdl._stored import RECORD, VOTES, Stored
from acdl._types import Array, Seed
from acdl.coding.chunks import encode_rows
from acdl.models.explaining import ExplainedClassifier
from acdl.models.plus.budget import Prices
from acdl.models.plus.compact import compact, rounded
from acdl.models.plus.dictionary import LocalCoder
from acdl.models.plus.path import MOST_ROWS, ladder
from acdl.models.plus.plan import PLENTY, Request
from acdl.models.plus.sample import Distinct, Sample
from acdl.models.plus.scaling import Taming
from acdl.models.plus.search import Search
from acdl.models.plus.weights import row_weights
from acdl.models.sizes import SizeError, require_atom_per_class, total_atoms


class ACDLPlusClassifier(ExplainedClassifier):
    """Classify by softmax(xW), where the code x ≥ 0 sums to one and minimises

        ½‖z − xD‖² + (ℓ/2) Σk xk‖z − dk‖² + (ρ/2)‖x‖²

    for z, a narrow projection of the row's tamed columns. The projection, the atoms D and the
    votes W are learned together, and held in 8 bits. The size and the calibration are chosen on
    held-out parts of the training data. docs/acdl-plus.md has the method.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" chooses the smallest size that validates about as well as the best. A number is a
        budget of atoms, at least one per class.
    max_bytes : int or None
        A budget for `n_bytes_`. The model within it that validates best is chosen.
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
    components_ : (n_components_, n_features)
        A typical row for each atom, in the input's units. Prediction does not read it.
    atom_classes_, atom_shares_ : (n_components_,)
        The index of the class that an atom votes for most, and its mean code in training.
    coef_ : (n_classes, n_components_)
        The votes, giving calibrated log-odds.
    path_ : dict of arrays
        "size", "bytes", "accuracy" and "error" (its standard error), by falling size. Accuracy is
        on the held-out rows, and NaN if none could be held out.
    validation_accuracy_ : float
        The path's accuracy at the size chosen.
    centre_, gain_ : (n_features,)
        A row y is tamed to t = u / √(1 + u²/9), where u = (y − centre_)·gain_.
    mean_, axes_, atoms_ : (n_features,), (n_features, n_axes), (n_components_, n_axes)
        z = (t − mean_) @ axes_, and D.
    projection_, gram_ : (n_components_, n_features), (n_components_, n_components_)
        z's inner products with the atoms are (t − mean_) @ projection_.T, and theirs with each
        other are `gram_`. In a model from a file of format 1, t is y itself.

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
        "components_": Stored("atoms features", predicts=False),
        "atom_classes_": Stored("atoms", predicts=False, indexes="classes", since=2),
        "coef_": VOTES,
        "path_": RECORD,
        "validation_accuracy_": RECORD,
        "centre_": Stored("features", since=2),
        "gain_": Stored("features", since=2),
        "mean_": Stored("features"),
        "axes_": Stored("features axes", since=2),
        "atoms_": Stored("atoms axes", since=2),
        "projection_": Stored("atoms features"),
        "gram_": Stored("atoms atoms"),
    }
    _held_out: tuple[Array, Array] | None = None  # rows of X, and their held-out probabilities

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_bytes: int | None = None,
        class_weight: str | dict[Any, float] | None = None,
        whiten: bool = True,
        tune: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_bytes = max_bytes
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
        stretches. A group for each row, `np.arange(len(y))`, asks for random rows.

        A row of weight 2 counts as two copies of it, in the fit and in validation.
        """
        next(self.fit_path(X, y, groups, sample_weight=sample_weight))
        return self

    def fit_path(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Iterator[tuple[int, Self]]:
        """Fit and yield this model, then one at each other size of `path_`, for a curve."""
        with self._all_or_nothing():
            rows, labels = self._training_data(X, y)
            weights = row_weights(labels, self.classes_, self.class_weight, sample_weight)
            distinct = Distinct.of(rows, labels, weights)
            search = self._search(rows, distinct, groups)
            self.path_ = _path_of(search)
            self._adopt(search, search.chosen, rows, distinct)
        yield search.rungs[search.chosen].size, self
        for index, rung in enumerate(search.rungs):
            if index != search.chosen:
                other = copy.copy(self)
                other.path_ = copy.deepcopy(self.path_)
                yield rung.size, other._adopt(search, index, rows, distinct)

    @property
    def n_bytes_(self) -> int:
        check_is_fitted(self)
        return compact(self).n_bytes

    def predict_proba(self, X: ArrayLike) -> Array:
        """Calibrated probabilities (n_samples, n_classes)."""
        return softmax(self._scores(X), axis=1)

    def count_numbers(self) -> int:
        """Those of the 8-bit form, with its scales, its indices and its mask's bytes."""
        return sum(array.size for array in compact(self).arrays.values())

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        teacher = 12 * n_rows**2 if n_rows < PLENTY else 0
        atoms = self._atoms_asked(n_rows, n_classes)
        return teacher + 32 * min(n_rows, n_features) ** 2 + 64 * atoms**2

    def _fit(self, rows: Array, labels: Array) -> None:
        self.fit(rows, self.classes_[labels])

    def _search(self, rows: Array, distinct: Distinct, groups: ArrayLike | None) -> Search:
        with checking_input():
            check_consistent_length(rows, groups)
        sizes = self._sizes(len(distinct.sources))
        check_optional_counts(max_bytes=self.max_bytes)
        least = Prices(rows.shape[1], len(self.classes_), False).least(sizes[-1])
        if self.max_bytes is not None and self.max_bytes < least:
            raise SizeError(
                f"max_bytes={self.max_bytes} is too small: the least possible is {least}, "
                f"for {sizes[-1]} atoms and {rows.shape[1]} features."
            )
        rng = check_random_state(self.random_state)
        seed = rng.randint(2**31)
        folds = distinct.folds(
            distinct.related(rows) if groups is None else np.asarray(groups), rng
        )
        if not folds:
            hint = " The third argument of fit is groups; weights go in sample_weight."
            warnings.warn(
                "No rows can be held out without losing a class, so nothing is validated or "
                f"tuned, and probabilities are not calibrated.{hint * (groups is not None)}",
                stacklevel=4,
            )
        request = Request(sizes, self.max_bytes, self.whiten, self.tune, seed, self.verbose)
        with serial_blas():
            return Search(rows, distinct, folds, request)

    def _sizes(self, n_rows: int) -> list[int]:
        n_classes = len(self.classes_)
        if isinstance(self.n_components, str):
            if self.n_components != "auto":
                raise UsageError(
                    f"n_components must be 'auto' or a number of atoms, not {self.n_components!r}."
                )
            return ladder(n_rows, n_classes)
        check_counts(n_components=self.n_components)
        require_atom_per_class(self.n_components, n_classes)
        return [total_atoms(self.n_components, n_classes, n_rows)]

    def _adopt(self, search: Search, index: int, rows: Array, distinct: Distinct) -> Self:
        with serial_blas():
            model, verdict = search.finish(index)
        data = search.data.thinned(MOST_ROWS)
        served = model.codes(data.rows).T.multiply(data.weights).tocsr()
        usage = served.sum(axis=1)
        model, served, usage = model.keeping(usage > 0), served[usage > 0], usage[usage > 0]
        model = rounded(model)

        self.centre_, self.gain_ = search.taming.centre, search.taming.gain
        self.mean_ = search.mean.astype(np.float64)
        self.axes_, self.atoms_ = model.axes.astype(np.float64), model.atoms.astype(np.float64)
        self.coef_ = (verdict.sharpness if verdict else 1.0) * model.votes.T.astype(np.float64)
        self.projection_, self.gram_ = self.atoms_ @ self.axes_.T, self.atoms_ @ self.atoms_.T
        self.atom_classes_ = self.coef_.argmax(axis=0)
        typical = search.taming.undo(_typical(served, self.atom_classes_, data) + self.mean_)
        self.components_ = typical.clip(rows.min(axis=0), rows.max(axis=0))
        self._remember_rows(rows, usage)

        self.validation_accuracy_ = verdict.accuracy if verdict else np.nan
        self.path_["size"][index], self.path_["bytes"][index] = len(usage), self.n_bytes_
        self._held_out = None
        if verdict:
            self.path_["accuracy"][index] = verdict.accuracy
            self.path_["error"][index] = verdict.error
            positions = np.full(len(distinct.sources) + 1, -1)
            positions[search.held] = np.arange(len(search.held))
            held = np.flatnonzero(positions[distinct.places] >= 0)
            self._held_out = held, verdict.probabilities[positions[distinct.places[held]]]
        return self

    def _encode(self, rows: Array) -> Array:
        solve = LocalCoder(self.gram_).solve
        if self.axes_ is None:
            return encode_rows(rows, self.projection_, solve, self.mean_)
        points = Taming(self.centre_, self.gain_).project(rows, self.mean_, self.axes_)
        return encode_rows(points, self.atoms_, solve)

    def _as_floats(self, rows: Array) -> Array:
        return rows


def _typical(served: Any, owners: Array, data: Sample) -> Array:
    """The mean of the rows that each atom serves. Other classes count only if its own has none."""
    served = served.tocoo()
    served.data = served.data * np.where(owners[served.row] == data.labels[served.col], 1, 1e-9)
    return served @ data.rows / served.sum(axis=1)[:, None]


def _path_of(search: Search) -> dict[str, Array]:
    verdicts = [rung.verdict for rung in search.rungs]
    return {
        "size": np.array([len(rung.model.atoms) for rung in search.rungs]),
        "bytes": np.array([search.n_bytes(rung.model) for rung in search.rungs]),
        "accuracy": np.array([one.accuracy if one else np.nan for one in verdicts]),
        "error": np.array([one.error if one else np.nan for one in verdicts]),
    }
