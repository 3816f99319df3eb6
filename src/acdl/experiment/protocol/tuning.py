"""Choosing a method's settings on validation data."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from acdl._numerics.folds import LEAST_HELD_OUT, N_FOLDS, validation_folds
from acdl._utils.progress import progress
from acdl._utils.types import Array, Settings
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.parts import Part
from acdl.experiment.protocol.scores import score
from acdl.experiment.schema import Metric, Step
from acdl.models.base import ScoreClassifier
from acdl.models.sizes import SizeWarning

_ROUNDS = 2  # of a coordinate search
_ELIMINATION_ERRORS = 3  # standard errors of a paired difference, as in McNemar's test


@dataclass(frozen=True)
class Choice:
    point: Settings
    validation: float | None = None  # None if no row can be held out
    edges: list[str] = field(default_factory=list)


class HeldOut(NamedTuple):
    """Predictions for some of a data set's rows, by a model that was not trained on them."""

    indices: Array
    predicted: Array
    scores: Array | None

    @classmethod
    def of(cls, model: Any, rows: Array, indices: Array) -> "HeldOut":
        return cls(indices, model.predict(rows), class_scores(model, rows))

    @classmethod
    def joined(cls, parts: list["HeldOut"]) -> "HeldOut | None":
        if not parts:
            return None
        indices, predicted, scores = zip(*parts, strict=True)
        joined = None if scores[0] is None else np.concatenate(scores)
        return cls(np.concatenate(indices), np.concatenate(predicted), joined)


def thinned(grid: list[Settings], limit: int | None) -> list[Settings]:
    """The first point, then each time the one that brings the most values not yet tried."""
    kept, rest = grid[:1], grid[1:]
    while rest and len(kept) < (limit or len(grid)):
        novelty = [
            sum(all(repr(value) != repr(old.get(key)) for old in kept) for key, value in p.items())
            for p in rest
        ]
        kept.append(rest.pop(int(np.argmax(novelty))))
    return kept if len(kept) < len(grid) else grid


def class_scores(model: Any, rows: Array) -> Array | None:
    """Probabilities, or else decision values, if the model has either."""
    for name in ("predict_proba", "decision_function"):
        if hasattr(model, name):
            return getattr(model, name)(rows)
    return None


def fit(model: Any, part: Part) -> Any:
    given = {} if part.groups is None else dict.fromkeys(_group_arguments(model), part.groups)
    with config_context(enable_metadata_routing=False):
        model.fit(part.rows, part.labels, **given)
    return model


def _group_arguments(model: Any) -> list[str]:
    if isinstance(model, Pipeline):
        steps = ((name, step) for name, step in model.steps if hasattr(step, "fit"))
        return [f"{name}__{key}" for name, step in steps for key in _group_arguments(step)]
    return ["groups"] if has_fit_parameter(model, "groups") else []


class Validator:
    """Scores settings on folds of the training rows. All methods get the same folds."""

    def __init__(self, part: Part, metric: Metric, seed: int, verbose: bool = False) -> None:
        self._part, self._metric, self._seed, self._verbose = part, metric, seed, verbose
        labels, rng = np.unique(part.labels, return_inverse=True)[1], np.random.RandomState(seed)
        self._folds = validation_folds(labels, N_FOLDS, LEAST_HELD_OUT, rng, part.groups)
        self.n_rows = sum(len(held) for _, held in self._folds)
        self.seconds = 0.0

    def choose(self, step: Step, grid: list[Settings], by_coordinates: bool = False) -> Choice:
        """The best point, the first among equals."""
        if not self._folds:
            return Choice(grid[0])
        if not by_coordinates or len(grid) == 1:
            return best_of(grid, self.scores(step, grid))
        scores: dict[int, float] = {}
        best = 0
        for key in list(grid[0]) * _ROUNDS:
            line = [i for i, point in enumerate(grid) if _differ_only_in(key, point, grid[best])]
            new = [i for i in line if i not in scores]
            scores |= zip(new, self.scores(step, [grid[i] for i in new]), strict=True)
            best = max(scores, key=scores.__getitem__)
        return best_of([grid[i] for i in scores], list(scores.values()))

    def scores(self, step: Step, points: list[Settings]) -> list[float]:
        """A point that falls far behind gets no further folds, and scores 0."""
        start, truth = time.perf_counter(), self._part.labels[:0]
        predicted = dict.fromkeys(range(len(points)), truth)
        for train, held in progress(self._folds if points else [], "validating", self._verbose):
            for number in self._eliminated(truth, predicted):
                del predicted[number]
            truth = np.append(truth, self._part.labels[held])
            new = self._predictions(step, {n: points[n] for n in predicted}, train, held)
            predicted = {n: np.append(labels, new[n]) for n, labels in predicted.items()}
        self.seconds += time.perf_counter() - start
        scores = {n: score(self._metric, truth, labels) for n, labels in predicted.items()}
        return [scores.get(number, 0.0) for number in range(len(points))]

    def _predictions(
        self, step: Step, points: dict[int, Settings], train: Array, held: Array
    ) -> dict[int, Array]:
        rows = self._part.take(held).rows
        with warnings.catch_warnings(action="ignore", category=SizeWarning):
            models = self._fits(step, list(points.values()), train) if points else []
            return {n: np.ravel(m.predict(rows)) for n, m in zip(points, models, strict=True)}

    def _eliminated(self, truth: Array, predicted: dict[int, Array]) -> list[int]:
        if not len(truth) or self._metric == "macro_f1":  # F1 is no mean over rows
            return []
        is_balanced = self._metric == "balanced_accuracy"
        weights = compute_sample_weight("balanced" if is_balanced else None, truth)
        shares = {n: weights * (labels == truth) for n, labels in predicted.items()}
        gaps = {n: max(shares.values(), key=np.sum) - own for n, own in shares.items()}
        return [
            n for n, gap in gaps.items() if gap.sum() > _ELIMINATION_ERRORS * np.linalg.norm(gap)
        ]

    def held_out(self, step: Step) -> HeldOut | None:
        parts = []
        for train, held in self._folds:
            with warnings.catch_warnings(action="ignore", category=SizeWarning):
                model = next(self._fits(step, [{}], train))
            parts.append(HeldOut.of(model, self._part.take(held).rows, held))
        return HeldOut.joined(parts)

    def _fits(self, step: Step, points: list[Settings], rows: Array) -> Iterator[Any]:
        part, model = self._part.take(rows), build(step.with_settings(points[0]), self._seed)
        if isinstance(model, ScoreClassifier) and model._shares_work_across:
            return model._fit_grid(part.rows, part.labels, points)
        return (fit(build(step.with_settings(point), self._seed), part) for point in points)


def best_of(points: list[Settings], scores: list[float]) -> Choice:
    best = int(np.argmax(scores))
    edges = [key for key in points[best] if _gains_at_edge(key, best, points, scores)]
    return Choice(points[best], scores[best], edges)


def _differ_only_in(key: str, point: Settings, other: Settings) -> bool:
    return repr(point | {key: None}) == repr(other | {key: None})


def _gains_at_edge(key: str, best: int, points: list[Settings], scores: list[float]) -> bool:
    """Whether the score rose to the last of three or more numbers, so that more might gain."""
    tried: dict[Any, float] = {}
    for point, one in zip(points, scores, strict=True):
        if isinstance(value := point.get(key), Real):
            tried[value] = max(one, tried.get(value, 0.0))
    value = points[best][key]
    if len(tried) < 3 or not isinstance(value, Real) or value not in (min(tried), max(tried)):
        return False
    # Shrinkage and sparsity end at these, so there is nothing beyond.
    is_limit = value == 0 or (value == 1 and (isinstance(value, int) or key == "shrinkage"))
    return not is_limit and sum(one == scores[best] for one in tried.values()) == 1
