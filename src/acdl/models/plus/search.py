"""The whole fit: choose the start, the size and the bits on held-out rows, then use all rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from acdl._progress import progress
from acdl._types import Array
from acdl.models.plus.batches import DistillationSet, NoisyRows
from acdl.models.plus.budget import ByteCost, affordable_sizes
from acdl.models.plus.dictionary import Dictionary
from acdl.models.plus.metric import Frame
from acdl.models.plus.optimiser import Optimiser
from acdl.models.plus.path import SizePath
from acdl.models.plus.plan import (
    BITS_MARGIN,
    FOLD_EFFORT,
    GENTLE_RATE,
    MOST_SMOOTHING,
    UNTUNED_DOUBT,
    Plan,
)
from acdl.models.plus.sample import Distinct, Folds, Sample
from acdl.models.plus.scoring import Score, Scorer
from acdl.models.plus.start import choose_start
from acdl.models.plus.teacher import Blend, Teacher, members


@dataclass(frozen=True)
class PathPoint:
    """What validation found for one size."""

    size: int
    is_tuned: bool
    models: list[Dictionary]  # one per fold
    score: Score | None


class Search:
    """Once made, it has `points` and the index of the `chosen` one. `finish` gives their models."""

    def __init__(
        self, rows: Array, distinct: Distinct, folds: Folds, plan: Plan, seed: int, verbose: bool
    ) -> None:
        self._folds, self._plan, self._seed = folds, plan, seed
        self.held = np.concatenate([np.empty(0, np.intp), *(held for _, held in folds)])
        self._scorer = Scorer(distinct.labels[self.held], distinct.weights[self.held])
        self._start, frames = choose_start(rows, distinct, folds, self._scorer, plan, seed, verbose)
        self.scaling = self._start.scaling
        self.data, self.mean = self._start.scaled(rows, distinct)
        self._cost = ByteCost(rows.shape[1], self.data.n_classes, not self.scaling.is_common)
        self._sizes = affordable_sizes(plan, self._cost)
        self._blend: Blend | None = None
        self._taught: Array | None = None  # the teachers' probabilities for the held-out rows
        self._fold_paths: dict[bool, list[SizePath]] = {}
        self._replays: dict[bool, tuple[SizePath, Iterator[Dictionary], list[Dictionary]]] = {}
        if folds:
            self.points = self._validate(frames, verbose)
            self.chosen = len(self.points) - 1 - self._smallest(self._losses(self.points[::-1]))
        else:
            self._sizes, self.chosen = self._sizes[-1:], 0
            self.points = [PathPoint(self._sizes[0], False, [self._replay(False, 0)[1]], None)]

    def finish(self, index: int) -> tuple[Dictionary, Score | None]:
        """The model of a point, from all rows, and the validation score that stands for it."""
        point, plan = self.points[index], self._plan
        if point.score is None:
            return point.models[0].rounded(), None
        paths, is_chosen = self._fold_paths[point.is_tuned], index == self.chosen
        # With many rows those held out are hardly missed, so the fold's own model goes on.
        goes_on = point.is_tuned and plan.regime == "many rows"
        if goes_on and is_chosen:
            longer = map(lambda p, m: p.tuned(m, 1.0, plan.n_last_steps), paths, point.models)
            point = min(point, self._scored(point, list(longer)), key=self._loss)
        rounds = False
        if is_chosen and plan.tries_4_bits and point.models[0].atoms.shape[1] > 1:
            smaller = self._scored(point, list(map(SizePath.in_4_bits, paths, point.models)))
            in_4, in_8 = map(self._scorer.mean, self._losses([smaller, point]))
            if rounds := in_4 <= in_8 + BITS_MARGIN:
                point = smaller
        if goes_on:
            optimiser = Optimiser(NoisyRows(self.data, plan.noise), plan, self._seed)
            model = optimiser(point.models[0], 2 * plan.n_steps, GENTLE_RATE)
        else:
            path, model = self._replay(point.is_tuned, index)
            if point.is_tuned and plan.n_last_steps:
                model = replace(model, bits=4) if rounds else model
                model = path.tuned(model, 1.0, plan.n_last_steps)
            elif rounds:
                model = path.in_4_bits(model)
        # Having seen the held-out rows, it should do at least as well on them.
        seen, score = self._scorer([model.rounded().scores(self.data.rows[self.held])]), point.score
        if score and seen.accuracy < score.accuracy - 3 * score.error - 0.01:
            model = point.models[0]
        return model.rounded(), score

    def _validate(self, frames: list[Frame], verbose: bool) -> list[PathPoint]:
        parts = [self.data.take(train) for train, _ in self._folds]
        teachers: list[Teacher | None] = [None] * len(parts)
        if self._plan.n_synthetic:
            teams = [members(part, self._seed) for part in parts]
            tests = list(zip(teams, (self.data.rows[out] for _, out in self._folds), strict=True))
            scores = np.hstack([[fit()(rows) for fit in team] for team, rows in tests])
            self._blend = blend = Blend.fit(scores, self._scorer.labels, self._scorer.weights)
            teachers = [Teacher(team, blend) for team in teams]
            self._taught = np.vstack([Teacher(team, blend)(rows) for team, rows in tests])
        candidates = []
        for is_tuned in self._plan.tunings:
            self._fold_paths[is_tuned] = paths = [
                self._path(part, frame, is_tuned, teacher, FOLD_EFFORT)
                for part, frame, teacher in zip(parts, frames, teachers, strict=True)
            ]
            models = [path.down(self._sizes) for path in paths]
            candidates.append(
                [
                    self._scored(PathPoint(size, is_tuned, [], None), list(map(next, models)))
                    for size in progress(self._sizes, "sizes", verbose)
                ]
            )
        return [min(rivals, key=self._loss) for rivals in zip(*candidates, strict=True)]

    def _scored(self, point: PathPoint, models: list[Dictionary]) -> PathPoint:
        pairs = zip(models, self._folds, strict=True)
        scores = [model.rounded().scores(self.data.rows[held]) for model, (_, held) in pairs]
        return replace(point, models=models, score=self._scorer(scores))

    def _loss(self, point: PathPoint) -> float:
        doubt = UNTUNED_DOUBT if self._blend and not point.is_tuned else 0.0
        return self._scorer.loss(point.score) + doubt if point.score else np.inf

    def _smallest(self, losses: list[Array]) -> int:
        """Of rising sizes, the first that validates about as well as the best."""
        if not self._plan.size_penalty:
            return self._scorer.first_as_good(losses, *self._plan.margins)
        # Where many sizes validate alike, one lucky size would otherwise decide.
        means = np.array([self._scorer.mean(one) for one in losses])
        smooth = np.convolve(np.pad(means, 1, "edge"), [0.25, 0.5, 0.25], "valid")
        smooth = np.minimum(smooth, means + MOST_SMOOTHING)
        return int(np.argmin(smooth + self._plan.size_penalty * np.arange(len(means))))

    def _losses(self, points: list[PathPoint]) -> list[Array]:
        losses = []
        for score in (point.score for point in points if point.score):
            losses.append(score.losses)
            if self._taught is not None:  # far less noisy than the labels are
                gaps = np.square(score.probabilities - self._taught).sum(axis=1)
                losses[-1] = (score.losses + gaps) / 2
        return losses

    def _replay(self, is_tuned: bool, index: int) -> tuple[SizePath, Dictionary]:
        """The path that validation took, now on all rows, as far as a point."""
        if is_tuned not in self._replays:
            teacher = Teacher(members(self.data, self._seed), self._blend) if self._blend else None
            frame = Frame.fit(self.data, self._start.evenly)
            path = self._path(self.data, frame, is_tuned, teacher, 1.0)
            self._replays[is_tuned] = path, path.down(self._sizes), []
        path, models, passed = self._replays[is_tuned]
        while len(passed) <= index:
            passed.append(next(models))
        return path, passed[index]

    def _path(
        self, data: Sample, frame: Frame, is_tuned: bool, teacher: Teacher | None, effort: float
    ) -> SizePath:
        plan, seed, optimiser = self._plan, self._seed, None
        data, axes = self._start.on(data, frame, plan)
        if is_tuned and teacher:
            taught = DistillationSet.of(data, teacher, int(effort * plan.n_synthetic), seed)
            optimiser = Optimiser(taught, plan, seed)
        elif is_tuned:
            optimiser = Optimiser(NoisyRows(data, plan.noise), plan, seed)
        return SizePath(data, axes, optimiser, plan, self._cost, seed)
