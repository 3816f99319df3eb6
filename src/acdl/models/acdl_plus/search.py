"""The whole fit: choose the start, the size and the bits on held-out rows, then use all rows."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from acdl._utils.progress import progress
from acdl._utils.types import Array
from acdl.models.acdl_plus import plan as constants
from acdl.models.acdl_plus.budget import affordable_sizes, pruned
from acdl.models.acdl_plus.compact import ByteCost
from acdl.models.acdl_plus.dictionary import (
    Dictionary,
    clustered,
    merged,
    strongest_coefs,
    with_fewer_axes,
    with_fewer_columns,
    with_fitted_coefs,
)
from acdl.models.acdl_plus.plan import CLUSTERED_ROWS, GENTLE_RATE, Plan
from acdl.models.acdl_plus.scoring import Score, Scorer
from acdl.models.acdl_plus.start import ScatterAxes, ValidatedStart, choose_start
from acdl.models.acdl_plus.teacher import Blend, Teacher, members
from acdl.models.acdl_plus.tuning import DistillationSet, NoisyRows, Optimizer
from acdl.models.self_validating import Task
from acdl.models.weights import WeightedRows


@dataclass
class SizePath:
    """The dictionaries of one training set, each made by shrinking and tuning the one before."""

    data: WeightedRows
    axes: Array
    optimizer: Optimizer | None
    plan: Plan
    cost: ByteCost
    seed: int

    def down(self, sizes: list[int]) -> Iterator[Dictionary]:
        """Yield a dictionary for each falling size, or a smaller one where atoms go unused."""
        data = self.data.subsample(CLUSTERED_ROWS)
        plan = self.plan
        variances = data.X.var(axis=0)
        model = self.tuned(clustered(data, self.axes, sizes[0], self.seed))
        for size in sizes:
            if self.optimizer is None:
                model = with_fitted_coefs(clustered(data, self.axes, size, self.seed), data)
            model = with_fewer_axes(merged(model, data, size), plan.faint)
            model = with_fewer_columns(model, variances, plan.faint)
            if self.optimizer is None:
                model = with_fitted_coefs(model, data)
            model = self.tuned(replace(model, coefs=strongest_coefs(model.coefs, plan.n_coefs)))
            cut = pruned(model, plan, self.cost, data, variances)
            # A cut is mended at the full rate, even on wide data.
            yield cut if cut is model else self.tuned(cut, 1 / plan.learning_rate)

    def tuned(self, model: Dictionary, rate: float = 1.0, n_steps: int = 0) -> Dictionary:
        """Return the model tuned at `rate` times the plan's, by default for the plan's steps."""
        if self.optimizer is None:
            return model.clipped()
        return self.optimizer(model, n_steps or self.plan.n_steps, rate * self.plan.learning_rate)

    def in_4_bits(self, model: Dictionary) -> Dictionary:
        return self.tuned(replace(model, bits=4), GENTLE_RATE)


@dataclass(frozen=True)
class PathPoint:
    """The folds' models at one size, and their validation score."""

    size: int
    is_tuned: bool
    models: list[Dictionary]  # one per fold
    score: Score | None = None
    loss: float = np.inf
    distance: float | None = None  # from the teacher, if there is one


class SizeSearch:
    """The validation of every size.

    Once made, it has the `points` and the index of the `chosen` one. `finish` gives their models.
    """

    points: list[PathPoint]

    def __init__(self, task: Task, plan: Plan, untaught: Plan, verbose: bool) -> None:
        """Validate by `plan`, or by `untaught` if distillation proves to do harm."""
        X = task.X
        distinct = task.distinct
        folds = task.folds
        self._folds = folds
        self.plan = plan
        self._seed = task.seed
        self.held = task.held
        self._task = task
        self._scorer = Scorer(task)
        validated = choose_start(task, self._scorer, plan, verbose)
        self._start = validated.start
        self._untuned = validated.score, validated.corrected
        self.scaling = self._start.scaling
        self.normalize = self._start.normalize
        self.data, self.mean = self._start.scaled(X, distinct)
        self.cost = ByteCost(X.shape[1], self.data.n_classes, not self.scaling.is_common)
        self._sizes = affordable_sizes(plan, self.cost)
        self._blend: Blend | None = None
        self._checks: list[DistillationSet] = []  # each fold's teacher on samples of its own
        self._fold_paths: dict[bool, list[SizePath]] = {}
        self._replays: dict[bool, tuple[SizePath, Iterator[Dictionary], list[Dictionary]]] = {}
        if folds:
            self._validate_best_plan(validated, untaught, verbose)
            self.chosen = best_size([point.loss for point in self.points], plan.size_penalty)
        else:
            self._sizes = self._sizes[-1:]
            self.chosen = 0
            self.points = [PathPoint(self._sizes[0], False, [self._replay(False, 0)[1]])]

    def finish(self, index: int) -> tuple[Dictionary, Score | None]:
        """Return a point's model, trained on all rows, and the score that stands for it."""
        point = self.points[index]
        plan = self.plan
        if point.score is None:
            return point.models[0].rounded(), None
        if index == self.chosen:
            point = self._refined(point)
        self._finished = point
        if point.is_tuned and not plan.refits:
            optimizer = Optimizer(NoisyRows(self.data, plan), plan, self._seed)
            model = optimizer(point.models[0], 2 * plan.n_steps, constants.GENTLE_RATE)
        else:
            path, model = self._replay(point.is_tuned, index)
            bits = point.models[0].bits if plan.tries_4_bits else model.bits
            if point.is_tuned and plan.n_last_steps:
                model = path.tuned(replace(model, bits=bits), 1.0, plan.n_last_steps)
            elif bits < model.bits:
                model = path.in_4_bits(model)
        # Having seen the held-out rows, it should do at least as well on them.
        seen = self._scorer([model.rounded().scores(self.data.X[self.held])])
        score = point.score
        if score and self._is_clearly_better(score.losses, seen.losses):
            model = point.models[0]
        return model.rounded(), score

    def _validate_best_plan(self, start: ValidatedStart, untaught: Plan, verbose: bool) -> None:
        """Validate with the teacher, and again without it if the pupil trails the untuned model.

        That happens with many classes of few rows.
        """
        self._validate(start.frames, verbose)
        taught = self._best_losses()
        assert start.score is not None
        if not self._blend or not self._is_clearly_better(start.score.losses, taught):
            return
        attempt = copy.copy(self)
        attempt.plan = untaught
        attempt._validate(start.frames, verbose)
        if self._is_clearly_better(attempt._best_losses(), taught):
            vars(self).update(vars(attempt))

    def _best_losses(self) -> Array:
        return min(
            (point.score.losses for point in self.points if point.score), key=self._scorer.mean
        )

    def _is_clearly_better(self, losses: Array, usual: Array) -> bool:
        return bool(self._scorer.first_as_good([usual, losses], *constants.CLEAR_MARGINS))

    def _validate(self, frames: list[ScatterAxes], verbose: bool) -> None:
        """Score every size on the held-out rows, by the present plan."""
        parts = [self.data.take(train) for train, _ in self._folds]
        self._blend = None
        self._checks = []
        self._fold_paths = {}
        teachers = self._teach(parts) if self.plan.n_synthetic else []
        candidates = []
        for is_tuned in self.plan.tunings:
            self._fold_paths[is_tuned] = paths = [
                self._path(part, frame, is_tuned, teacher, constants.FOLD_EFFORT)
                for part, frame, teacher in itertools.zip_longest(parts, frames, teachers)
            ]
            models = [path.down(self._sizes) for path in paths]
            sizes = progress(self._sizes, "sizes", verbose)
            candidates.append([self._scored(n, is_tuned, list(map(next, models))) for n in sizes])
        self._rivals = [list(rivals) for rivals in zip(*candidates, strict=True)]
        self.points = [min(rivals, key=lambda point: point.loss) for rivals in self._rivals]

    def held_out_probabilities(self, index: int) -> Array:
        """Return a finished point's held-out probabilities, corrected for the search's bias."""
        points = [point for rivals in self._rivals for point in rivals]
        n_rivals = len(self._rivals[0])

        def choose(counts: Array) -> int:
            losses = np.reshape([self._loss(point, counts) for point in points], (-1, n_rivals))
            size = index
            if index == self.chosen:
                size = best_size(losses.min(axis=1), self.plan.size_penalty)
            return size * n_rivals + int(losses[size].argmin())

        finished = [self._finished if p is self.points[index] else p for p in points]
        candidates = [point.score.probabilities for point in finished if point.score]
        probabilities = self._task.bias_corrected(candidates, choose)
        # Only the chosen start was tuned, so its luck is measured among the untuned models.
        untuned, corrected = self._untuned
        assert untuned is not None
        assert corrected is not None
        return self._scorer.without_luck(probabilities, untuned.probabilities, corrected)

    def _loss(self, point: PathPoint, counts: Array | int = 1) -> float:
        """Return the loss on the held-out rows, each counted so often, and from the teacher."""
        assert point.score is not None
        loss = self._scorer.mean(point.score.losses, counts)
        if point.distance is None:
            return loss
        return loss + constants.TEACHER_SHARE * (point.distance - loss)

    def _teach(self, parts: list[WeightedRows]) -> list[Teacher]:
        """Return each fold's teacher, blended by the members' scores on the held-out rows."""
        teams = [members(part, self._seed) for part in parts]
        tests = zip(teams, (self.data.X[held] for _, held in self._folds), strict=True)
        scores = np.hstack([[fit()(X) for fit in team] for team, X in tests])
        self._blend = Blend.fit(scores, self._scorer.y, self._scorer.weights)
        teachers = [Teacher(team, self._blend) for team in teams]
        rng = np.random.default_rng([self._seed, 1])  # apart from the samples that tuning sees
        n_rows = constants.CHECKED_SAMPLES // len(parts)
        for part, teacher in zip(parts, teachers, strict=True):
            self._checks.append(DistillationSet.of(part, teacher, n_rows, rng))
        return teachers

    def _refined(self, point: PathPoint) -> PathPoint:
        """Return the point tuned for longer, and then in 4 bits, where validation allows each."""
        plan = self.plan
        paths = self._fold_paths[point.is_tuned]
        if point.is_tuned and not plan.refits:
            longer = map(lambda p, m: p.tuned(m, 1.0, plan.n_last_steps), paths, point.models)
            tried = self._scored(point.size, point.is_tuned, list(longer))
            point = tried if tried.loss < point.loss else point
        if plan.tries_4_bits and point.models[0].atoms.shape[1] > 1:
            smaller = map(SizePath.in_4_bits, paths, point.models)
            tried = self._scored(point.size, point.is_tuned, list(smaller))
            point = tried if tried.loss <= point.loss + constants.BITS_MARGIN else point
        return point

    def _scored(self, size: int, is_tuned: bool, models: list[Dictionary]) -> PathPoint:
        rounded = [model.rounded() for model in models]
        pairs = zip(rounded, self._folds, strict=True)
        score = self._scorer([model.scores(self.data.X[held]) for model, (_, held) in pairs])
        point = PathPoint(size, is_tuned, models, score)
        if self._checks:
            distances = list(map(DistillationSet.distance, self._checks, rounded))
            point = replace(point, distance=float(np.mean(distances)))
        return replace(point, loss=self._loss(point))

    def _replay(self, is_tuned: bool, index: int) -> tuple[SizePath, Dictionary]:
        """Return the validated path, followed on all rows as far as a point, and its model."""
        if is_tuned not in self._replays:
            teacher = Teacher(members(self.data, self._seed), self._blend) if self._blend else None
            frame = ScatterAxes.fit(self.data, self._start.evenly)
            path = self._path(self.data, frame, is_tuned, teacher, 1.0)
            self._replays[is_tuned] = path, path.down(self._sizes), []
        path, models, passed = self._replays[is_tuned]
        while len(passed) <= index:
            passed.append(next(models))
        return path, passed[index]

    def _path(
        self,
        data: WeightedRows,
        frame: ScatterAxes,
        is_tuned: bool,
        teacher: Teacher | None,
        effort: float,
    ) -> SizePath:
        plan = self.plan
        seed = self._seed
        optimizer = None
        data, axes = self._start.on(data, frame, plan)
        if teacher:
            n_rows = int(effort * plan.n_synthetic)
            rng = np.random.default_rng(seed)
            optimizer = Optimizer(DistillationSet.of(data, teacher, n_rows, rng), plan, seed)
        elif is_tuned:
            optimizer = Optimizer(NoisyRows(data, plan), plan, seed)
        return SizePath(data, axes, optimizer, plan, self.cost, seed)


def best_size(losses: list[float] | Array, penalty: float) -> int:
    """Return the position of the best of the falling sizes, once each step up pays the penalty."""
    rising = np.array(losses[::-1])
    if penalty:  # where many sizes validate alike, luck at one size should count for less
        smooth = np.convolve(np.pad(rising, 1, "edge"), [0.25, 0.5, 0.25], "valid")
        rising = np.minimum(smooth, rising + constants.MOST_SMOOTHING)
    return len(losses) - 1 - int(np.argmin(rising + penalty * np.arange(len(losses))))
