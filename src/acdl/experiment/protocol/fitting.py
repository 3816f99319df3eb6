"""One method on one set of training rows: tuned, then fitted, at each of its sizes."""

import math
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from acdl._utils.memory import require_memory
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.measuring import count_atoms
from acdl.experiment.protocol.parts import Part
from acdl.experiment.protocol.scores import score
from acdl.experiment.protocol.tuning import Choice, HeldOut, Validator, fit, thinned
from acdl.experiment.records import Fit
from acdl.experiment.schema import Recipe, Step, Tuning
from acdl.models.base import HasSizePath, steps_of
from acdl.models.sizes import SizeError, SizeWarning
from acdl.storage.attributes import Storable


@dataclass(frozen=True)
class Trial:
    fit: Fit
    model: Any = None
    error: Exception | None = None  # why there is no model


def memory_needed(step: Step, shape: tuple[int, ...], n_classes: int) -> int:
    model = steps_of(build(step, 0))[-1]
    own = model.memory_needed(*shape, n_classes) if hasattr(model, "memory_needed") else 0
    return own + 24 * math.prod(shape)


def is_foreign(recipe: Recipe) -> bool:
    """Another library's estimator, which can only refuse a size by a plain ValueError."""
    return not isinstance(steps_of(build(recipe.estimator, 0))[-1], Storable)


def _own_held_out(model: Any) -> HeldOut | None:
    own = model._held_out if isinstance(model, HasSizePath) else None
    if own is None:
        return None
    return HeldOut(own[0], model.classes_[own[1].argmax(axis=1)], own[1])


class Fitter:
    def __init__(
        self, recipe: Recipe, part: Part, tuning: Tuning, seed: int, verbose: bool = False
    ) -> None:
        self._recipe, self._part, self._tuning = recipe, part, tuning
        self._seed, self._verbose = seed, verbose
        self._n_classes = len(set(part.labels))
        self._validator = Validator(part, tuning.metric, seed, verbose)

    def best(self) -> Trial:
        """The model that stands for the method, at its own sizes or its class's default."""
        trials = [next(self.trials(size)) for size in self._recipe.sizes or [None]]  # type: ignore[list-item]
        fitted = [trial for trial in trials if trial.error is None]
        if not fitted:
            raise trials[0].error or AssertionError
        return max(fitted, key=lambda trial: trial.fit.validation or 0)

    def held_out(self, trial: Trial) -> HeldOut | None:
        """What the trial's settings predict for training rows that they were not fitted on."""
        step = self._recipe.step(trial.fit.asked, trial.fit.settings or {})
        return _own_held_out(trial.model) or self._validator.held_out(step)

    def trials(self, size: int | None) -> Iterator[Trial]:
        """The fit at this size. Without one, the method's own choice and then its curve."""
        recipe = self._recipe
        grid = thinned(recipe.grid, self._tuning.candidates)
        try:
            for trial in self._at_size(recipe.step(size, {}), grid):
                yield replace(trial, fit=replace(trial.fit, asked=trial.fit.asked or size))
        except (ValueError, MemoryError) as error:
            is_refusal = isinstance(error, SizeError | MemoryError)
            if not (is_refusal or (size and is_foreign(recipe))):
                raise
            yield Trial(Fit(asked=size, status="skipped", note=str(error)), error=error)

    def _at_size(self, step: Step, grid: list[Any]) -> Iterator[Trial]:
        first = step.with_settings(grid[0])
        model, (n_rows, n_features) = build(first, self._seed, self._verbose), self._part.rows.shape
        require_memory(
            memory_needed(first, self._part.rows.shape, self._n_classes),
            f"{type(model).__name__} on {n_rows:,} samples of {n_features:,} features",
            "Use fewer samples, features or atoms; acdl_plus and lcc need the least.",
        )
        self._validator.seconds = 0.0
        has_path, choice = isinstance(model, HasSizePath), Choice(grid[0])
        if len(grid) > 1 or not has_path:
            by_coordinates = self._recipe.by_turns and grid == self._recipe.grid
            choice = self._validator.choose(step, grid, by_coordinates)
        model = build(step.with_settings(choice.point), self._seed, self._verbose)
        part = self._part
        start = time.perf_counter()
        with warnings.catch_warnings(record=True, action="always", category=SizeWarning) as caught:
            if has_path:
                path = model.fit_path(part.rows, part.labels, part.groups)
            else:
                path = iter([(0, fit(model, part))])
            chosen, _ = next(path)
        seconds, validation = time.perf_counter() - start, self._own_score(model)
        if validation is None and has_path and len(grid) == 1:
            choice = self._validator.choose(step, grid)
        record = Fit(
            fit_seconds=seconds,
            tune_seconds=self._validator.seconds,
            size=count_atoms(model),
            validation=choice.validation if validation is None else validation,
            settings=choice.point,
            edges=" and ".join(choice.edges),
            note=" ".join(dict.fromkeys(str(warning.message) for warning in caught)),
        )
        yield Trial(record, model)
        for number, (size, other) in enumerate(() if self._recipe.size_key else path):
            if number == 0:
                yield Trial(replace(record, asked=chosen, on_path=True), model)
            atoms, validation = count_atoms(other), self._own_score(other)
            yield Trial(Fit(asked=size, on_path=True, size=atoms, validation=validation), other)

    def _own_score(self, model: Any) -> float | None:
        if (held := _own_held_out(model)) is None:
            return None
        if self._tuning.metric == "accuracy":  # it may weigh the classes
            return float(model.validation_accuracy_)
        return score(self._tuning.metric, self._part.labels[held.indices], held.predicted)
