"""The whole fit: choose the taming, the start and the size on held-out rows, then use all rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from acdl._progress import progress
from acdl._types import Array
from acdl.models.plus.batches import Lesson, NoisyRows, TaughtRows
from acdl.models.plus.budget import Prices
from acdl.models.plus.compact import pack, rounded
from acdl.models.plus.dictionary import Dictionary
from acdl.models.plus.metric import Frame
from acdl.models.plus.optimiser import Tuner
from acdl.models.plus.path import Walk, votes_wanted
from acdl.models.plus.plan import PLENTY, Request
from acdl.models.plus.sample import Distinct, Sample
from acdl.models.plus.scaling import BEND
from acdl.models.plus.scoring import Judge, Verdict
from acdl.models.plus.start import choose_start, is_short_of_rows
from acdl.models.plus.teacher import Blend, Teacher, members

_LEAST_TAUGHT_ROWS = 100
_MOST_TAUGHT_COLUMNS = 1024
_INVENTED = 30_000
_FINAL = 12  # times the steps of one size, for the last tuning under a teacher
_LONG_STEPS = 12_000
_UNTAUGHT_DOUBT = 0.02
_WIDE_NOISE = 0.5
# Margins of the Brier score, in which 0.003 is about 0.2 points of accuracy.
_SIZE_MARGINS = (0.003, 0.0075)
_TAUGHT_MARGINS = (0.001, 0.001)


@dataclass(frozen=True)
class Rung:
    """What validation found for one size."""

    size: int
    is_tuned: bool
    model: Dictionary  # the first fold's
    verdict: Verdict | None


class Search:
    """Once made, it has `rungs` and the index of the `chosen` one. `finish` gives their models."""

    def __init__(
        self, rows: Array, distinct: Distinct, folds: list[tuple[Array, Array]], request: Request
    ) -> None:
        self._folds, self._request = folds, request
        self._n_rows = len(distinct.sources)
        self.held = np.concatenate([np.empty(0, np.intp), *(held for _, held in folds)])
        self._judge = Judge(distinct.labels[self.held], distinct.weights[self.held])
        self._is_short = is_short_of_rows(self._n_rows, rows.shape[1])
        self._start, frames = choose_start(rows, distinct, folds, self._judge, request)
        self.taming = self._start.taming
        self.data, self.mean = self._start.tamed(rows, distinct)
        self._prices = Prices(rows.shape[1], self.data.n_classes, not self.taming.is_common)
        self._sizes = self._affordable(request.sizes)
        self._blend: Blend | None = None
        self._walked: dict[bool, tuple[Walk, Iterator[Dictionary], list[Dictionary]]] = {}
        if folds:
            self.rungs, self.chosen = self._validate(frames)
        else:
            self._sizes, self.chosen = self._sizes[-1:], 0
            self.rungs = [Rung(self._sizes[0], False, self._replay(False, 0)[1], None)]

    def finish(self, index: int) -> tuple[Dictionary, Verdict | None]:
        """The rounded model of a rung, from all rows, and the verdict that stands for it."""
        rung = self.rungs[index]
        verdict, checked = rung.verdict, rung.model
        if rung.is_tuned and self._n_rows >= PLENTY and verdict:
            # A long tuning can be validated here, for the rows held out are hardly missed.
            (train, held), n_steps = self._folds[0], self._n_steps
            if index == self.chosen:
                longer = self._tuner(NoisyRows(self.data.take(train)))(checked, _LONG_STEPS)
                again = self._judge([rounded(longer).scores(self.data.rows[held])])
                if self._judge.loss(again) < self._judge.loss(verdict):
                    verdict, checked = again, longer
            model = self._tuner(NoisyRows(self.data))(checked, 2 * n_steps, 0.3)
        else:
            walk, model = self._replay(rung.is_tuned, index)
            if walk.tuner and self._blend:
                model = walk.tuner(model, _FINAL * walk.n_steps)
        model = rounded(model)
        if verdict:
            # Having seen the held-out rows, it should do at least as well on them.
            seen = self._judge([model.scores(self.data.rows[self.held])])
            if seen.accuracy < verdict.accuracy - 3 * verdict.error - 0.01:
                return rounded(checked), verdict
        return model, verdict

    def n_bytes(self, model: Dictionary) -> int:
        return pack(self.taming, BEND, self.mean, model.axes, model.atoms, model.votes).n_bytes

    def _affordable(self, sizes: list[int]) -> list[int]:
        budget, prices = self._request.max_bytes, self._prices
        if budget is None or len(sizes) == 1:
            return sizes
        n_axes, n_votes = min(self._start.n_axes, prices.n_features), votes_wanted(prices.n_classes)
        few = min(n_axes, 4)
        most = prices.atoms_within(budget, few, few, n_votes)
        sizes = [size for size in sizes if size <= most] or sizes[-1:]
        # One size spends the budget exactly, with nothing cut.
        exact = prices.atoms_within(budget, n_axes, prices.n_features, n_votes)
        if sizes[-1] < exact < 1.5 * sizes[0]:
            nearest = min(sizes[:-1], key=lambda size: abs(np.log(size / exact)), default=exact)
            sizes = sorted({*sizes, exact} - {nearest} | {exact}, reverse=True)
        return sizes

    def _validate(self, frames: list[Frame]) -> tuple[list[Rung], int]:
        request, (n_rows, n_features) = self._request, self.data.rows.shape
        parts = [self.data.take(train) for train, _ in self._folds]
        held = [self.data.rows[rows] for _, rows in self._folds]
        teachers: list[Teacher | None] = [None] * len(parts)
        is_teachable = not self._is_short and n_features <= _MOST_TAUGHT_COLUMNS
        if request.tune and _LEAST_TAUGHT_ROWS <= n_rows < PLENTY and is_teachable:
            teams = [members(part, request.seed) for part in parts]
            scores = [[fit()(rows) for fit in team] for team, rows in zip(teams, held, strict=True)]
            self._blend = Blend.fit(np.hstack(scores), self._judge.labels, self._judge.weights)
            teachers = [Teacher(team, self._blend) for team in teams]

        ways = [True] if n_rows >= PLENTY else [False, True]
        options: list[list[tuple[bool, Dictionary, Verdict]]] = [[] for _ in self._sizes]
        for is_tuned in ways if request.tune else [False]:
            paths = [
                self._walk(part, frame, is_tuned, teacher, 0.4).down(self._sizes)
                for part, frame, teacher in zip(parts, frames, teachers, strict=True)
            ]
            for option in progress(options, "sizes", request.verbose):
                models = [next(path) for path in paths]
                found = [rounded(one).scores(rows) for one, rows in zip(models, held, strict=True)]
                option.append((is_tuned, models[0], self._judge(found)))
        # A taught dictionary gains from its last, long tuning, which validation does not see.
        doubt = _UNTAUGHT_DOUBT if self._blend else 0.0
        best = [
            min(option, key=lambda one: self._judge.loss(one[2]) + doubt * (not one[0]))
            for option in options
        ]
        rungs = [Rung(size, *one) for size, one in zip(self._sizes, best, strict=True)]
        verdicts = [verdict for _, _, verdict in best]

        losses = [verdict.losses for verdict in verdicts]
        if self._blend:
            # The distance from the teacher's probabilities is far less noisy than the labels are.
            taught = np.vstack([one(rows) for one, rows in zip(teachers, held, strict=True) if one])
            gaps = [np.square(one.probabilities - taught).sum(axis=1) for one in verdicts]
            losses = [(one + gap) / 2 for one, gap in zip(losses, gaps, strict=True)]
        margins = _TAUGHT_MARGINS if self._blend or n_rows >= PLENTY else _SIZE_MARGINS
        if request.max_bytes is not None:
            margins = (0.0, 0.0)
        return rungs, len(rungs) - 1 - self._judge.first_as_good(losses[::-1], *margins)

    def _replay(self, is_tuned: bool, index: int) -> tuple[Walk, Dictionary]:
        """The walk that validation made, now on all rows, as far as a rung."""
        if is_tuned not in self._walked:
            team = members(self.data, self._request.seed)
            teacher = Teacher(team, self._blend) if self._blend else None
            frame = Frame.fit(self.data, self._start.evenly)
            walk = self._walk(self.data, frame, is_tuned, teacher, 1.0)
            self._walked[is_tuned] = walk, walk.down(self._sizes), []
        walk, path, passed = self._walked[is_tuned]
        while len(passed) <= index:
            passed.append(next(path))
        return walk, passed[index]

    def _walk(
        self, data: Sample, frame: Frame, is_tuned: bool, teacher: Teacher | None, effort: float
    ) -> Walk:
        seed, tuner, pace = self._request.seed, None, 1.0
        data, axes = self._start.on(data, frame)
        if is_tuned and teacher:
            n_invented = int(effort * min(_INVENTED, 30 * self._n_rows))
            tuner = self._tuner(TaughtRows.of(data, teacher, n_invented, seed))
        elif is_tuned and self._is_short:
            # At full pace, so many columns would soon learn the rows by heart.
            tuner = self._tuner(NoisyRows(data, _WIDE_NOISE))
            pace = max((self._n_rows / (4 * len(axes))) ** 2, 0.03)
        elif is_tuned:
            tuner = self._tuner(NoisyRows(data))
        budget = self._request.max_bytes
        return Walk(data, axes, tuner, self._n_steps, pace, budget, self._prices, seed)

    def _tuner(self, lesson: Lesson) -> Tuner:
        batch_size = 256 if self._n_rows >= PLENTY else min(128, 2 * self._n_rows)
        return Tuner(lesson, batch_size, self._request.whiten, self._request.seed)

    @property
    def _n_steps(self) -> int:
        if self._n_rows >= PLENTY:
            return int(np.clip(self._n_rows / 80, 400, 1000))
        return int(np.clip(self._n_rows / (5 if self._blend else 12), 20, 300))
