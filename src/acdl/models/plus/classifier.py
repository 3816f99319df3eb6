"""ACDL+: a dictionary that chooses its own size and needs no settings."""

import copy
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_consistent_length

from acdl._checks import check_counts
from acdl._errors import UsageError
from acdl._numerics.folds import validation_folds
from acdl._stored import RECORD, VOTES, Stored
from acdl._types import Array, Seed
from acdl.coding.chunks import encode_rows
from acdl.models.base import DictionaryClassifier
from acdl.models.plus.dictionary import GROWTH, Dictionary, LocalCoder, Sample, reduction_path
from acdl.models.plus.metric import Frame, Metric, standardise
from acdl.models.plus.selection import Rung, Validator
from acdl.models.plus.tuning import tune
from acdl.models.sizes import require_atom_per_class, total_atoms

_HELD_OUT = 1500
_MAX_ATOMS = 1000


class ACDLPlusClassifier(DictionaryClassifier):
    """Classify by softmax(xW), where the code x ≥ 0 sums to one and minimises

        ½‖y − xD‖² + (ℓ/2) Σk xk‖y − dk‖² + (ρ/2)‖x‖²

    in a learned metric. A large dictionary is merged down to one atom per class, and tuned for the
    classification loss at each size. The metric, the size and the calibration are chosen on
    held-out parts of the training data. docs/acdl-plus.md has the method.

    Parameters
    ----------
    n_components : "auto" chooses the smallest size that validates as well as the best. A number
        is a budget of atoms, at least one per class.
    class_weight : None, "balanced", or a weight per label. It enters the fit, the validation and
        the probabilities.
    whiten : learn the metric. Otherwise distances are Euclidean.
    tune : tune the atoms for classification, where validation favours it.
    random_state : seeds the folds, the first atoms and the mini-batches.
    verbose : show progress.

    Attributes
    ----------
    components_ : (n_components_, n_features), in the input's units.
    coef_ : (n_classes, n_components_), giving calibrated log-odds.
    path_ : arrays "size", "accuracy" and "error" (its standard error), by falling size. Accuracy
        is on the held-out rows, and NaN if no class has two rows.
    validation_accuracy_ : the path's accuracy at the size chosen.
    mean_, projection_, gram_ : the metric, folded into the atoms. A sample's inner products with
        them are (y − mean_) @ projection_.T, and theirs with each other are `gram_`.
    """

    _stored = {
        "components_": Stored("atoms features", predicts=False),
        "coef_": VOTES,
        "path_": RECORD,
        "validation_accuracy_": RECORD,
        "mean_": Stored("features"),
        "projection_": Stored("atoms features"),
        "gram_": Stored("atoms atoms"),
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        class_weight: str | dict[Any, float] | None = None,
        whiten: bool = True,
        tune: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.class_weight = class_weight
        self.whiten = whiten
        self.tune = tune
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from X and y. Rows with the same value in `groups` are held out together."""
        self._fit(*self._training_data(X, y), groups)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Calibrated probabilities (n_samples, n_classes)."""
        return softmax(self._scores(X), axis=1)

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        return 32 * min(n_rows, n_features) ** 2 + 64 * self._atoms_asked(n_rows, n_classes) ** 2

    def _fit(self, rows: Array, labels: Array, groups: ArrayLike | None = None) -> None:
        next(self._fit_path(rows, labels, groups))

    def fit_path(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Iterator[tuple[int, Self]]:
        """Fit and yield this model, then one at each other size of `path_`, for a curve."""
        return self._fit_path(*self._training_data(X, y), groups)

    def _fit_path(
        self, rows: Array, labels: Array, groups: ArrayLike | None
    ) -> Iterator[tuple[int, Self]]:
        """Fit and yield this model, then a copy at each other rung, with the sizes aimed at."""
        check_consistent_length(rows, groups)
        sizes = self._ladder(len(rows))
        rng = check_random_state(self.random_state)
        seed = rng.randint(2**31)
        standard, mean, scale = standardise(rows)
        data = Sample(standard, labels, self._row_weights(labels))
        n_folds = 5 if len(rows) < 10 * _HELD_OUT else 10
        groups = None if groups is None else np.asarray(groups)
        folds = validation_folds(labels, n_folds, _HELD_OUT, rng, groups)

        if folds:
            validator = Validator(data, folds, seed, self.verbose)
            per_column, shrinkage = validator.choose_metric(sizes, self.whiten)
            rungs = validator.rungs(sizes, self.tune)
            chosen = validator.choose_size(rungs)
            found = np.array([validator.mean_and_error(rung.correct) for rung in rungs])
            del validator
        else:
            per_column, shrinkage, chosen, found = False, 1.0, 0, np.full((1, 2), np.nan)
            rungs = [Rung(sizes[-1], None, 1.0, np.empty(0), np.empty(0))]

        metric = Metric(Frame.fit(standard, labels, per_column), shrinkage)
        data = data.moved(metric.place(standard))
        del standard
        path = list(reduction_path(data, [rung.size for rung in rungs], seed))
        real_sizes = np.array([len(step.atoms) for step in path])
        self.path_ = {"size": real_sizes, "accuracy": found[:, 0], "error": found[:, 1]}
        self.mean_ = mean + scale * metric.frame.mean.astype(np.float64)

        def finish(model: Self, index: int) -> Self:
            rung, step = rungs[index], path[index]
            step = tune(step, data, rung.regime, seed).without_unused(data.rows)
            model._adopt(step, metric, scale, rung.sharpness)
            model.validation_accuracy_ = float(found[index, 0])
            return model

        real_sizes[chosen] = finish(self, chosen).n_components_
        yield rungs[chosen].size, self
        for index in (index for index in range(len(rungs)) if index != chosen):
            yield rungs[index].size, finish(copy.copy(self), index)

    def _ladder(self, n_rows: int) -> list[int]:
        n_classes = len(self.classes_)
        if isinstance(self.n_components, str):
            if self.n_components != "auto":
                raise UsageError(
                    f"n_components must be 'auto' or a number of atoms, not {self.n_components!r}."
                )
            most = min(max(min(2.5 * n_rows**0.5, _MAX_ATOMS), 2.3 * n_classes), n_rows / 2)
            n_steps = int(math.log(max(most / n_classes, 1), GROWTH))
            return [int(n_classes * GROWTH**step + 0.5) for step in range(n_steps, -1, -1)]
        check_counts(n_components=self.n_components)
        require_atom_per_class(self.n_components, n_classes)
        return [total_atoms(self.n_components, n_classes, n_rows)]

    def _row_weights(self, labels: Array) -> Array:
        weights = compute_sample_weight(self.class_weight, self.classes_[labels])
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise UsageError(f"class_weight must be finite and positive: {self.class_weight!r}.")
        return np.maximum(weights / weights.mean(), 1e-6).astype(np.float32)

    def _adopt(self, step: Dictionary, metric: Metric, scale: float, sharpness: float) -> None:
        atoms = step.atoms.astype(np.float64)
        offsets, projection = metric.unfold(atoms)
        self.components_ = self.mean_ + scale * offsets
        self.projection_ = projection / scale
        self.gram_ = atoms @ atoms.T
        self.coef_ = sharpness * step.votes.T.astype(np.float64)

    def _encode(self, rows: Array) -> Array:
        return encode_rows(rows, self.projection_, LocalCoder(self.gram_).solve, self.mean_)

    def _as_floats(self, rows: Array) -> Array:
        return rows
