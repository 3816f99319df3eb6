"""One method on one split: choose its preprocessing, tune it, and fit it on all training rows."""

import inspect
import itertools
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from scipy.sparse import issparse
from sklearn.utils import get_tags

from acdl._utils.memory import require_memory
from acdl._utils.stored import Storable
from acdl._utils.types import Settings
from acdl.experiment import protocol
from acdl.experiment.building import build
from acdl.experiment.features.split import Split
from acdl.experiment.fitting.held_out import HeldOut, copy_for
from acdl.experiment.fitting.restarts import (
    TrainingScore,
    best_start,
    score_on_training_rows,
    scored_sample,
    takes_seed,
)
from acdl.experiment.fitting.tuning import (
    Choice,
    Validator,
    count_atoms,
    fit,
    subsample_grid,
    without_keys,
)
from acdl.experiment.fitting.views import View, views_of
from acdl.experiment.records import Fit, as_json
from acdl.experiment.schema import Recipe, Step, Tuning
from acdl.experiment.scores import score
from acdl.models.base import HasSizePath, ScoreClassifier, steps_of
from acdl.models.preprocessing import SCALINGS, name_of
from acdl.models.self_validating import SelfValidatingClassifier
from acdl.models.sizes import SizeError, SizeWarning

_PROJECTED_COLUMNS = 64
_ROW_SCALINGS = {False: "none", True: "unit rows", "centred": "centred unit rows"}
_UNSCORED = TrainingScore(0.0)


@dataclass(frozen=True)
class TunedModel:
    """A fitted model with its record. Without a model, `error` says why."""

    fit: Fit
    model: Any = None
    view: View | None = None  # the preprocessed rows that it was fitted on, and the test rows
    held_out: HeldOut | None = None  # the predictions behind its validation score
    path: Iterator[tuple[int, Any]] | None = None  # what its `fit_path` yields, if it has one
    training_score: TrainingScore = _UNSCORED  # of a method with a random start
    is_erratic: bool = False  # whether its first two starts clearly differed
    error: Exception | None = None


class Fitter:
    """Tunes and fits one method on a split's training rows, at any size."""

    def __init__(
        self, recipe: Recipe, split: Split, tuning: Tuning, seed: int, verbose: bool = False
    ) -> None:
        self._recipe = _under_protocol(recipe, tuning)
        self._tuning = tuning
        self._seed = seed
        self._verbose = verbose
        self._grid = subsample_grid(self._recipe.grid, tuning.candidates)
        self._preprocessings = offered_preprocessings(recipe, tuning)

        estimator = build(self._recipe.estimator, seed)
        has_options = len(self._grid) > 1 or len(self._preprocessings) > 1
        has_open_ranges = bool(recipe.ranges.keys() - self._grid[0].keys())
        # A method such as ACDL validates inside its fit, which is enough if nothing else is open.
        self._needs_search = (
            has_options or has_open_ranges or not isinstance(estimator, HasSizePath)
        )

        split = split.for_method(recipe)
        # Every preprocessing centres the rows, and so needs them dense.
        if issparse(split.X_test) and (
            self._preprocessings != ["none"] or not get_tags(estimator).input_tags.sparse
        ):
            split = split.densified
        self._split = split
        self._views = views_of(split)

    def _tune_and_fit(self, size: int | None) -> TunedModel:
        """Run the protocol at one size. Only the training rows and their folds take part."""
        step = self._recipe.step(size, {})
        self._require_memory(step.with_settings(self._grid[0]))
        validator = Validator(
            self._views, step, self._recipe, self._tuning, self._seed, self._verbose
        )
        if self._needs_search:
            preprocessing = validator.choose_preprocessing(self._preprocessings)
            choice = validator.tune(preprocessing)
        else:
            choice = Choice(self._grid[0], self._preprocessings[0])
        tuned = self._final_fit(size, choice)
        if tuned.is_erratic:
            tuned = self._best_among_ties(tuned, choice, validator.close_preprocessings())
        return self._with_validation(tuned, validator)

    def at_size(self, size: int | None) -> Iterator[TunedModel]:
        """Yield the model at this size, and then the curve of a method that chose its own size.

        A size that the method refuses gives a record with the reason, and no model.
        """
        try:
            tuned = self._tune_and_fit(size)
            yield tuned
            if not self._recipe.size_key:
                yield from self._curve(tuned)
        except (ValueError, MemoryError) as error:
            # Another library's estimator can refuse a size only by a plain ValueError.
            is_refusal = isinstance(error, SizeError | MemoryError)
            if not (is_refusal or (size and is_third_party(self._recipe))):
                raise
            yield TunedModel(Fit(asked=size, status="skipped", note=str(error)), error=error)

    def best(self) -> TunedModel:
        """Return the model that validates best among the recipe's sizes, or at its default size.

        This serves `acdl fit`. A comparison selects sizes in `with_selection`, in
        metrics/results.py.
        """
        attempts = [next(self.at_size(size)) for size in self._recipe.sizes or [None]]  # type: ignore[list-item]
        fitted = [tuned for tuned in attempts if tuned.error is None]
        if not fitted:
            raise attempts[0].error or AssertionError
        best = max(fitted, key=lambda tuned: tuned.fit.validation or 0)
        candidates = [tuned.held_out for tuned in fitted if tuned.held_out]
        if not candidates:
            return best
        held_out = HeldOut.of_best(candidates, self._split, self._tuning.metric)
        return replace(best, held_out=held_out)

    def refit(self, size: int | None, preprocessing: str, params: Settings) -> TunedModel:
        """Return the final fit alone, with what an earlier search recorded as its choice."""
        if self._preprocessings == ["none"]:  # the record names what the method did by itself
            preprocessing = "none"
        in_grid = (candidate for candidate in self._recipe.grid if as_json(candidate) == params)
        return self._final_fit(size, Choice(next(in_grid, params), preprocessing))

    def _require_memory(self, step: Step) -> None:
        n_samples, n_features = self._split.X.shape
        name = type(build(step, self._seed)).__name__
        require_memory(
            memory_needed(step, self._split),
            f"{name} on {n_samples:,} samples of {n_features:,} features",
            "Use fewer samples, features or atoms; acdl_plus and lcc need the least.",
        )

    def _final_fit(self, size: int | None, choice: Choice) -> TunedModel:
        """Fit the chosen preprocessing and settings on all training rows."""
        step = self._recipe.step(size, choice.params)
        model = build(step, self._seed, self._verbose)
        view = self._views.for_models([model], choice.preprocessing)
        tuned = TunedModel(Fit(), model)
        start = time.perf_counter()
        with _recorded_warnings() as caught:
            if isinstance(model, HasSizePath):
                tuned = replace(tuned, path=self._fit_path(model, view.split))
            elif takes_seed(step):
                metric = self._tuning.metric
                best, is_erratic = best_start(step, view.split, metric, self._seed, self._verbose)
                tuned = replace(tuned, **best._asdict(), is_erratic=is_erratic)
            else:
                fit(model, view.split)
        tuned = replace(tuned, fit=Fit(note=_as_note(caught)))
        if tuned.is_erratic and self._split.folds:
            tuned, view = self._unless_collapsed(tuned, view, step, choice.preprocessing)
        model = tuned.model
        view = self._views.as_saved(choice.preprocessing, view, model)
        seconds = time.perf_counter() - start
        record = Fit(
            asked=size,
            size=count_atoms(model) or choice.params.get("n_components"),
            settings=choice.params,
            preprocessing=choice.preprocessing if view.transformer else _inner_preprocessing(model),
            trials=choice.trials,
            edges=" and ".join(choice.edges),
            note=tuned.fit.note,
            fit_seconds=seconds,
        )
        return replace(tuned, fit=record, view=view)

    def _fit_path(self, model: Any, split: Split) -> Iterator[tuple[int, Any]]:
        """Fit the model now. The other sizes of its path are fitted as they are asked for."""
        takes_folds = "folds" in inspect.signature(model.fit_path).parameters
        fit_params = {"folds": self._split.folds} if takes_folds else {}
        X, y, groups = copy_for(model, (split.X, split.y, split.groups))
        path = model.fit_path(X, y, groups, **fit_params)
        return itertools.chain([next(path)], path)

    def _unless_collapsed(
        self, tuned: TunedModel, view: View, step: Step, preprocessing: str
    ) -> tuple[TunedModel, View]:
        """Return the model with its view, or the first fold's if every start fell far behind that.

        Settings that suit a fold's rows can fail on all rows, from any start.
        """
        train, _ = self._split.folds[0]
        fold_view = self._views.fitted_on_fold(preprocessing, 0)
        model = build(step, self._seed, self._verbose)
        with _recorded_warnings() as caught:
            fit(model, fold_view.split.fold(train, held_out=train[:0]))
        of_fold, of_all = (
            score_on_training_rows(fitted, scored_sample(rows.split, train), self._tuning.metric)
            for fitted, rows in ((model, fold_view), (tuned.model, view))
        )
        if of_fold.score <= of_all.score + protocol.COLLAPSE_GAP:
            return tuned, view
        message = "No fit on all training rows came near the first fold's model, which is kept."
        record = Fit(note=f"{message} {_as_note(caught)}".strip())
        return replace(tuned, fit=record, model=model, training_score=of_fold), fold_view

    def _best_among_ties(self, tuned: TunedModel, choice: Choice, tied: list[str]) -> TunedModel:
        """Fit an erratic method with each tied preprocessing, and keep the best training score.

        Validation saw only one start of each, so luck decided between them.
        """
        rivals = [tuned]
        for name in tied:
            if name != choice.preprocessing:
                rivals.append(self._final_fit(tuned.fit.asked, replace(choice, preprocessing=name)))
        best = max(rivals, key=lambda rival: rival.training_score)
        seconds = sum(rival.fit.fit_seconds or 0 for rival in rivals)
        return replace(best, fit=replace(best.fit, fit_seconds=seconds))

    def _with_validation(self, tuned: TunedModel, validator: Validator) -> TunedModel:
        """Add the validation score: the search's, or without a search, that of the fit itself."""
        held_out = _inner_held_out(tuned.model)
        if held_out and not self._needs_search:
            validation = self._inner_score(tuned.model)
        else:
            if not self._needs_search:  # its fit held nothing out, so its one candidate is scored
                validator.tune(self._preprocessings[0])
            held_out = validator.held_out()
            validation = validator.score(held_out) if held_out else None
        record = replace(tuned.fit, validation=validation, tune_seconds=validator.seconds)
        return replace(tuned, fit=record, held_out=held_out)

    def _curve(self, chosen: TunedModel) -> Iterator[TunedModel]:
        """Yield the chosen model as a point of its path, and then the others, if there are any."""
        if chosen.path is None:
            return
        chosen_size, _ = next(chosen.path)
        for number, (size, model) in enumerate(chosen.path):
            if number == 0:
                record = replace(chosen.fit, asked=chosen_size, on_path=True)
                yield TunedModel(record, chosen.model, chosen.view)
            record = Fit(
                asked=size,
                on_path=True,
                size=count_atoms(model),
                validation=self._inner_score(model),
                preprocessing=chosen.fit.preprocessing,
            )
            yield TunedModel(record, model, chosen.view)

    def _inner_score(self, model: Any) -> float | None:
        """Return the validation score of a method that validates inside its fit."""
        held_out = _inner_held_out(model)
        if held_out is None:
            return None
        if self._tuning.metric == "accuracy":  # the model's own figure follows its class weights
            return float(model.validation_accuracy_)
        return score(self._tuning.metric, self._split.y[held_out.indices], held_out.predicted)


def memory_needed(step: Step, split: Split) -> int:
    """Return a rough upper estimate of the bytes that a fit needs."""
    model = steps_of(build(step, 0))[-1]
    copies_of_rows = 24 * split.X.size
    if not hasattr(model, "memory_needed"):
        return copies_of_rows
    n_samples, n_features = split.X.shape
    n_classes = len(set(split.y))
    if issparse(split.X):  # the method projects them on a few dense columns
        n_features = _PROJECTED_COLUMNS + n_classes
    return copies_of_rows + model.memory_needed(n_samples, n_features, n_classes)


def is_third_party(recipe: Recipe) -> bool:
    return not isinstance(steps_of(build(recipe.estimator, 0))[-1], Storable)


def offered_preprocessings(recipe: Recipe, tuning: Tuning) -> list[str]:
    """Return the names of the preprocessings among which a method's validation chooses."""
    asked = _asked_preprocessing(recipe, tuning)
    if recipe.takes_table or asked is None:
        return ["none"]
    names = [asked] if isinstance(asked, str) else asked
    if not isinstance(build(recipe.estimator, 0), HasSizePath):
        return names
    if recipe.scales_columns:
        return ["none"]
    # A whitening would have seen the labels of the rows that the method holds out in its fit.
    return [name for name in names if name in SCALINGS] or ["none"]


def _asked_preprocessing(recipe: Recipe, tuning: Tuning) -> str | list[str] | None:
    """Return what the configs say of a method's preprocessing.

    A name fixes it, and "none" is such a name. A list holds those that validation may choose. None
    leaves the choice to a method that does its own preprocessing.
    """
    asked = tuning.preprocessing if recipe.preprocessing == "auto" else recipe.preprocessing
    if isinstance(asked, str) and asked != "auto":
        return asked
    if recipe.scales_columns:
        return None
    return list(protocol.PREPROCESSINGS if asked == "auto" else asked)


def _under_protocol(recipe: Recipe, tuning: Tuning) -> Recipe:
    """Fix the settings that the protocol decides for our estimators. They leave the grid."""
    model = build(recipe.estimator, 0)
    if not isinstance(model, ScoreClassifier):
        return recipe
    preprocessing = _asked_preprocessing(recipe, tuning)
    params = model._protocol_params(tuning.metric, preprocessing, tuned=recipe.grid[0])
    grid = without_keys(recipe.grid, params) if params else recipe.grid
    return replace(recipe, estimator=recipe.estimator.with_settings(params), grid=grid)


def _recorded_warnings() -> AbstractContextManager[list[warnings.WarningMessage]]:
    return warnings.catch_warnings(record=True, action="always", category=SizeWarning)


def _as_note(caught: list[warnings.WarningMessage]) -> str:
    return " ".join(dict.fromkeys(str(warning.message) for warning in caught))


def _inner_held_out(model: Any) -> HeldOut | None:
    """Return the held-out predictions of a method that validates inside its fit."""
    if not isinstance(model, HasSizePath) or model._held_out is None:
        return None
    return HeldOut.from_scores(*model._held_out, model.classes_)  # type: ignore[attr-defined]


def _inner_preprocessing(model: Any) -> str:
    """Return the name of the preprocessing that one of our methods did inside its fit."""
    if not isinstance(model, ScoreClassifier):
        return "none"
    params = getattr(model, "chosen_", None) or model.get_params()
    rotation = None
    if params.get("whiten"):
        rotation = "discriminant" if params["whiten"] == "discriminant" else "whiten"
    columns = name_of(bool(params.get("standardize") or params.get("per_column")), rotation)
    if not isinstance(model, SelfValidatingClassifier):
        return columns
    if rotation and not hasattr(model, "chosen_"):  # ACDL+ goes on to learn its projection
        columns = "learned"
    rows = _ROW_SCALINGS[getattr(model, "normalize_", params["normalize"])]
    return "+".join(name for name in (rows, columns) if name != "none") or "none"
