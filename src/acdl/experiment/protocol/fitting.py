"""One method on one set of training rows: tuned, then fitted, at each of its sizes."""

import math
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from acdl._memory import require_memory
from acdl._stored import Storable
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.measuring import count_atoms, last_step
from acdl.experiment.protocol.parts import Part
from acdl.experiment.protocol.tuning import (
    Choice,
    HeldOut,
    Validator,
    best_of,
    fit,
    thinned,
    with_settings,
)
from acdl.experiment.records import Fit
from acdl.experiment.spec import Recipe, Step, Tuning
from acdl.models.sizes import SizeError, SizeWarning

_COMPACT_SHARE = 0.05
_COMPACT_PER_CLASS = 6


@dataclass(frozen=True)
class Trial:
    fit: Fit
    model: Any = None
    error: Exception | None = None  # why there is no model


def memory_needed(step: Step, shape: tuple[int, ...], n_classes: int) -> int:
    model = last_step(build(step, 0))
    own = model.memory_needed(*shape, n_classes) if hasattr(model, "memory_needed") else 0
    return own + 24 * math.prod(shape)


def refuses_by_error(recipe: Recipe) -> bool:
    """Another library's estimator can only refuse a size by a plain ValueError."""
    return not isinstance(last_step(build(recipe.estimator, 0)), Storable)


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
        if (own := getattr(trial.model, "_held_out", None)) is not None:
            return HeldOut(own[0], trial.model.classes_[own[1].argmax(axis=1)], own[1])
        return self._validator.held_out(
            self._recipe.step(trial.fit.asked, trial.fit.settings or {})
        )

    def trials(self, size: int | None) -> Iterator[Trial]:
        """The fit at this size. Without one, the method's own choice and then its curve."""
        recipe = self._recipe
        grid = recipe.grid if recipe.curve else thinned(recipe.grid, self._tuning.candidates)
        try:
            for trial in self._at_size(recipe.step(size, {}), grid):
                yield replace(trial, fit=replace(trial.fit, asked=trial.fit.asked or size))
        except (ValueError, MemoryError) as error:
            if not (
                isinstance(error, SizeError | MemoryError) or (size and refuses_by_error(recipe))
            ):
                raise
            yield Trial(Fit(asked=size, status="skipped", note=str(error)), error=error)

    def _at_size(self, step: Step, grid: list[Any]) -> Iterator[Trial]:
        first = with_settings(step, grid[0])
        model, (n_rows, n_features) = build(first, self._seed, self._verbose), self._part.rows.shape
        require_memory(
            memory_needed(first, self._part.rows.shape, self._n_classes),
            f"{type(model).__name__} on {n_rows:,} samples of {n_features:,} features",
            "Use fewer samples, features or atoms; acdl_plus and lcc need the least.",
        )
        self._validator.seconds = 0.0
        if self._recipe.curve:
            yield from self._along_curve(step, grid, self._recipe.curve)
        elif hasattr(model, "fit_path") and len(grid) == 1:
            yield from self._along_path(step, Choice(grid[0]))
        else:
            by_turns = self._recipe.by_turns and grid == self._recipe.grid
            choice = self._validator.choose(step, grid, by_turns)
            has_path = hasattr(model, "fit_path")
            yield from self._along_path(step, choice) if has_path else [self._final(step, choice)]

    def _final(self, step: Step, choice: Choice) -> Trial:
        model = build(with_settings(step, choice.point), self._seed, self._verbose)
        start = time.perf_counter()
        with warnings.catch_warnings(record=True, action="always", category=SizeWarning) as caught:
            fit(model, self._part)
        return self._trial(model, choice, start, caught)

    def _trial(self, model: Any, choice: Choice, start: float, caught: list[Any]) -> Trial:
        record = Fit(
            fit_seconds=time.perf_counter() - start,
            tune_seconds=self._validator.seconds,
            size=count_atoms(model),
            validation=choice.validation,
            settings=choice.point,
            edges=" and ".join(choice.edges),
            note=" ".join(dict.fromkeys(str(warning.message) for warning in caught)),
        )
        return Trial(record, model)

    def _along_path(self, step: Step, choice: Choice) -> Iterator[Trial]:
        """For a method that validates its sizes inside its own fit."""
        model, part = (
            build(with_settings(step, choice.point), self._seed, self._verbose),
            self._part,
        )
        start = time.perf_counter()
        with warnings.catch_warnings(record=True, action="always", category=SizeWarning) as caught:
            path = model.fit_path(part.rows, part.labels, part.groups)
            chosen = next(path)
        found = self._trial(model, choice, start, caught).fit
        if self._tuning.metric != "accuracy" and choice.validation is None:
            choice = self._validator.choose(step, [choice.point])

        def own_score(passed: Any) -> float | None:
            is_usable = self._tuning.metric == "accuracy" and passed.validation_accuracy_ >= 0
            return float(passed.validation_accuracy_) if is_usable else None

        found = replace(found, validation=own_score(model) or choice.validation)
        yield Trial(found, model)
        if self._recipe.size_key is None:
            yield Trial(replace(found, asked=chosen[0], on_path=True), model)
            for size, passed in path:
                atoms, validation = count_atoms(passed), own_score(passed)
                yield Trial(
                    Fit(asked=size, on_path=True, size=atoms, validation=validation), passed
                )

    def _along_curve(self, step: Step, grid: list[Any], key: str) -> Iterator[Trial]:
        """For a method whose size follows from `key`: the best point at each of its values."""
        lines = defaultdict(list)
        for point in grid:
            lines[point[key]].append(point)
        kept = {value: thinned(line, self._tuning.candidates) for value, line in lines.items()}
        # All at once, so that the estimator can share work between the values.
        scores = iter(
            self._validator.scores(step, [p for line in kept.values() for p in line], key)
        )
        curve = []
        for value, line in kept.items():
            choice = replace(best_of(line, [next(scores) for _ in line]), edges=[])
            trial = self._final(step, choice if self._validator.n_rows else Choice(line[0]))
            curve.append(
                replace(trial, fit=replace(trial.fit, on_path=True, step=f"{key}={value}"))
            )
        chosen = self._most_compact(curve)
        yield replace(chosen, fit=replace(chosen.fit, on_path=False, step=""))
        yield from curve if len(curve) > 1 else ()

    def _most_compact(self, curve: list[Trial]) -> Trial:
        """Among the small enough, the smallest within a standard error of the best."""
        curve = sorted(curve, key=lambda trial: trial.fit.size or 0)
        most = max(_COMPACT_SHARE * len(self._part.rows), _COMPACT_PER_CLASS * self._n_classes)
        small = [trial for trial in curve if (trial.fit.size or 0) <= most] or curve[:1]
        best = max(trial.fit.validation or 0 for trial in small)
        error = math.sqrt(best * (1 - best) / max(self._validator.n_rows, 1))
        return next(trial for trial in small if (trial.fit.validation or 0) >= best - error)
