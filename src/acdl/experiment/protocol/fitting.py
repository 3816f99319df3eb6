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
        trials = self.trials(self._recipe.sizes or [])
        found = list(trials) if self._recipe.sizes else [next(trials)]
        fitted = [trial for trial in found if trial.error is None and not trial.fit.on_path]
        if not fitted:
            raise found[0].error or AssertionError
        return max(fitted, key=lambda trial: trial.fit.validation or 0)

    def held_out(self, trial: Trial) -> HeldOut | None:
        """What the trial's settings predict for training rows that they were not fitted on."""
        if (own := getattr(trial.model, "_held_out", None)) is not None:
            return HeldOut(own[0], trial.model.classes_[own[1].argmax(axis=1)], own[1])
        step = self._sized(trial.fit.asked)
        return self._validator.held_out(with_settings(step, trial.fit.settings or {}))

    def _sized(self, size: int | None) -> Step:
        key = self._recipe.size_key
        return with_settings(self._recipe.estimator, {key: size} if key and size else {})

    def trials(self, sizes: list[int]) -> Iterator[Trial]:
        """One for each size. Without sizes, the method's own choice and then its curve."""
        recipe, up_to = self._recipe, self._tuning.up_to
        grid = recipe.grid if recipe.curve else thinned(recipe.grid, self._tuning.candidates)
        refusals: list[Trial] = []
        asked: list[int | None] = [*sizes] or [None]
        for size in asked:
            step = self._sized(size)
            try:
                for trial in self._at_size(step, grid):
                    yield replace(trial, fit=replace(trial.fit, asked=trial.fit.asked or size))
            except (ValueError, MemoryError) as error:
                # Another library's estimator can only refuse a size by a plain ValueError.
                is_ours = isinstance(last_step(build(step, 0)), Storable)
                if not isinstance(error, SizeError | MemoryError) and (is_ours or not size):
                    raise
                retry = isinstance(error, MemoryError)
                record = Fit(asked=size, status="skipped", note=str(error), retry=retry)
                refusals.append(Trial(record, error=error))
                yield refusals[-1]
            else:
                if size and up_to and size >= up_to:
                    grid = [trial.fit.settings or {}]
        # Its `n_components` may mean something else, as LDA's does.
        if len(refusals) == len(sizes) > 0 and not is_ours and not recipe.sizes:
            yield from self.trials([])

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
            edges=choice.edges,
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
