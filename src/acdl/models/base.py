"""What all classifiers share: validation, labels, and decisions from scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from acdl._numerics.linalg import unit_rows
from acdl._numerics.threads import serial_blas, slices
from acdl._utils.checks import check_choice, check_switches
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.messages import listed
from acdl._utils.stored import ATOMS, RECORD, Storable, Stored
from acdl._utils.types import FLOATS, Array, Settings
from acdl.coding.chunks import needs_double
from acdl.models.preprocessing import should_standardize, standard_columns
from acdl.models.sizes import DEFAULT_PER_CLASS

_SCORED_ROWS = 16384
_MANY_ATOMS = 1000
_JUDGED_ROWS = 200


@runtime_checkable
class HasSizePath(Protocol):
    """A method that validates a path of sizes inside its own fit, and chooses one."""

    _held_out: tuple[Array, Array] | None  # rows of X, and their scores for each class

    def fit_path(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Iterator[tuple[int, Self]]:
        """Fit and yield this model, then one at each other size, with `validation_accuracy_`.

        If it also takes `folds`, a comparison gives it the pairs of rows that all methods use.
        """


class ScoreClassifier(ClassifierMixin, Storable, BaseEstimator, ABC):
    """Subclasses learn from labels 0 … C−1, and score each class; the highest wins."""

    _stored = {"classes_": RECORD}
    # Settings whose values can share one fit, in `_fit_together`.
    _shares_work_across: frozenset[str] = frozenset()

    @abstractmethod
    def _fit(self, rows: Array, labels: Array) -> None: ...

    @abstractmethod
    def _score_classes(self, rows: Array) -> Array: ...

    def _prepare(self, rows: Array) -> Array:
        return rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from samples X (n_samples, n_features) and their labels y (n_samples,)."""
        rows, labels = self._training_data(X, y)
        with serial_blas(rows.size * _MANY_ATOMS):
            self._fit(self._as_floats(rows), labels)
            self._settle(rows, labels)
        return self

    def _settle(self, rows: Array, labels: Array) -> None:
        """What follows the fit, and may depend on settings that prediction alone reads."""

    def _fit_grid(self, X: ArrayLike, y: ArrayLike, points: list[Settings]) -> Iterator[Self]:
        """A fitted copy for each point, the same as if each were fitted alone."""

        def rest(point: Settings) -> str:
            return repr({k: v for k, v in point.items() if k not in self._shares_work_across})

        fitted: dict[int, Self] = {}
        for number, point in enumerate(points):
            if number not in fitted:
                alike = [i for i in range(number, len(points)) if rest(points[i]) == rest(point)]
                models = [clone(self).set_params(**points[i]) for i in alike]
                for model in models:
                    rows, labels = model._training_data(X, y)
                with serial_blas(rows.size * _MANY_ATOMS):
                    model._fit_together(model._as_floats(rows), labels, models)
                    for model in models:
                        model._settle(rows, labels)
                fitted |= zip(alike, models, strict=True)
            yield fitted.pop(number)

    def _fit_together(self, rows: Array, labels: Array, models: list[Self]) -> None:
        """By default, the models differ only in settings that prediction alone reads."""
        models[0]._fit(rows, labels)
        for model in models[1:]:
            for key in (key for key in vars(models[0]) if key.endswith("_")):
                setattr(model, key, getattr(models[0], key))

    def decision_function(self, X: ArrayLike) -> Array:
        """Scores (n_samples, n_classes); with two classes, the second's lead (n_samples,)."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """The label of each sample, as given to `fit`."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        """A rough upper estimate of the bytes that a fit holds, beside a few copies of the rows."""
        width = self._atoms_asked(n_rows, n_classes) if hasattr(self, "n_components") else n_classes
        return 64 * n_rows * width

    def _atoms_asked(self, n_rows: int, n_classes: int) -> int:
        asked = getattr(self, "n_components", None)
        return min(asked if isinstance(asked, int) else DEFAULT_PER_CLASS * n_classes, n_rows)

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        check_switches(self)
        with checking_input():
            _refuse_text(X)
            rows, targets = validate_data(self, X, y, dtype="numeric")
            check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        if len(classes) < 2:
            raise UsageError(f"y has only one class, {classes.tolist()[0]!r}; two are needed.")
        self.classes_ = classes
        return rows, labels

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves no fitted attribute."""
        try:
            yield
        except BaseException:
            for name in [name for name in vars(self) if name.endswith("_") or name == "_held_out"]:
                delattr(self, name)
            raise

    def _as_floats(self, rows: Array) -> Array:
        dtype = rows.dtype if rows.dtype in FLOATS else np.float64
        return self._prepare(np.ascontiguousarray(rows, dtype))

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        with checking_input():
            _refuse_text(X)
            return validate_data(self, X, dtype="numeric", reset=False)

    def _scores(self, X: ArrayLike) -> Array:
        rows = self._checked(X)
        chunks = (rows[chunk] for chunk in slices(len(rows), _SCORED_ROWS))
        return np.concatenate([self._score_classes(self._as_floats(c)) for c in chunks])


def steps_of(model: Any) -> list[Any]:
    """The estimators in order, whether the model is one of them or a pipeline, nested or not."""
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in steps_of(step)]
    return [] if model in (None, "passthrough") else [model]


def _refuse_text(X: Any) -> None:
    if hasattr(X, "select_dtypes"):
        others = X.select_dtypes(exclude=["number", "bool"]).head(100)
        names = [name for name, cells in others.items() if any(isinstance(c, str) for c in cells)]
        if names:
            raise UsageError(
                f"X has text in the column(s) {listed(names)}. Put acdl.features.TableEncoder() "
                "before this estimator, in a Pipeline."
            )


class DictionaryMixin(TransformerMixin, Storable):
    """The size and output names of an estimator whose atoms are the rows of `components_`."""

    _stored = {"components_": ATOMS}

    components_: Array

    def _codes_rebuild_rows(self) -> bool:
        return True

    @available_if(lambda self: self._codes_rebuild_rows())
    def inverse_transform(self, X: ArrayLike) -> Array:
        """The samples that codes X (n_samples, n_components_) rebuild, in the input's units."""
        check_is_fitted(self)
        with checking_input():
            codes = check_array(X, input_name="X")
        if codes.shape[1] != self.n_components_:
            raise UsageError(f"X has {codes.shape[1]} columns, for {self.n_components_} atoms.")
        return self._restore(codes @ self.components_)

    def _restore(self, mixtures: Array) -> Array:
        return mixtures

    @property
    def n_components_(self) -> int:
        """The number of atoms that the fitted model really has."""
        return len(self.components_)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Names of the codes' columns: atom0, atom1, …"""
        check_is_fitted(self)
        return np.array([f"atom{k}" for k in range(self.n_components_)], dtype=object)


class DictionaryClassifier(DictionaryMixin, ScoreClassifier):
    """Scores are linear in the codes, by `coef_` (n_classes, n_atoms), unless overridden."""

    coef_: Array

    @abstractmethod
    def _encode(self, rows: Array) -> Array: ...

    def transform(self, X: ArrayLike) -> Array:
        """Codes (n_samples, n_components_), found with the settings that trained the model."""
        return self._encode(self._as_floats(self._checked(X)))

    def _score_classes(self, rows: Array) -> Array:
        return self._encode(rows) @ self.coef_.T


class StandardizingClassifier(DictionaryClassifier):
    """A method that depends on the columns' units, and so may first standardise them."""

    _stored = dict.fromkeys(
        ["column_origins_", "column_units_"], Stored("features", optional=True, since=3)
    )

    standardize: bool | str
    column_origins_: Array | None
    column_units_: Any

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        rows, labels = super()._training_data(X, y)
        check_choice("standardize", self.standardize, "auto", True, False)
        is_on = should_standardize(rows, labels) if self.standardize == "auto" else self.standardize
        self.column_origins_, self.column_units_ = standard_columns(rows) if is_on else (None, None)
        return rows, labels

    def _prepare(self, rows: Array) -> Array:
        if self.column_origins_ is None:
            return rows
        return ((rows - self.column_origins_) / self.column_units_).astype(rows.dtype)

    def _restore(self, mixtures: Array) -> Array:
        if self.column_origins_ is None:
            return mixtures
        return self.column_origins_ + self.column_units_ * mixtures


class SphericalClassifier(StandardizingClassifier):
    """A method that then scales each row to unit length, unless `normalize` is off."""

    _stored = {"row_length_": Stored("", predicts=False, since=4)}

    normalize: bool
    row_length_: float | None

    def _restore(self, mixtures: Array) -> Array:
        """Codes of unit rows hold no length, so each gets that of a median training row."""
        if not self.normalize:
            return super()._restore(mixtures)
        if self.row_length_ is None:
            raise UsageError("This model's file does not hold its rows' length. Fit it again.")
        return super()._restore(self.row_length_ * mixtures)

    def _prepare(self, rows: Array) -> Array:
        # A model that was fitted in double precision may need it, whatever the rows' type.
        if hasattr(self, "components_") and self.components_.dtype == np.float64:
            rows = rows.astype(np.float64, copy=False)
        rows = super()._prepare(rows)
        return unit_rows(rows) if self.normalize else rows

    def transform(self, X: ArrayLike) -> Array:
        """Codes (n_samples, n_components_), found with the settings that trained the model."""
        rows = self._checked(X)
        codes = self._encode(self._as_floats(rows))
        return codes.astype(rows.dtype, copy=False) if rows.dtype in FLOATS else codes

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        rows, labels = super()._training_data(X, y)
        if not rows.any():
            raise UsageError("Every value of X is zero, so there is nothing to make atoms from.")
        if hasattr(self, "components_"):
            del self.components_  # `_prepare` would follow their precision
        some = rows[:: -(-len(rows) // _JUDGED_ROWS)]
        lengths = np.hypot.reduce(super()._prepare(some.astype(np.float64)), axis=1, initial=0)
        self.row_length_ = float(np.median(lengths))
        return rows.astype(np.float64) if needs_double(some) else rows, labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Unit length merges the two-dimensional blobs on which scikit-learn checks accuracy.
        tags.classifier_tags.poor_score = True
        return tags
