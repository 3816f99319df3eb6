"""Choosing the metric, the tuning and the size on held-out parts of the training data."""

import itertools
from dataclasses import dataclass

import numpy as np

from acdl._numerics.folds import stratified_sample
from acdl._numerics.threads import thread_map
from acdl._progress import progress
from acdl._types import Array
from acdl.models.plus.calibration import calibrate
from acdl.models.plus.dictionary import Dictionary, Sample, reduction_path
from acdl.models.plus.metric import Frame, Metric
from acdl.models.plus.tuning import Regime, regimes, tune

_SHRINKAGES = (1.0, 0.9, 0.5, 0.1, 0.01)
_PROBE_ROWS = 5000
_PROBE_ATOMS = 100
# Margins of the Brier score: about 0.2 and 0.5 points of accuracy.
_LEAST_MARGIN = 0.003
_MOST_SIZE_MARGIN = 0.0075


@dataclass(frozen=True)
class Rung:
    """What validation found for one size."""

    size: int
    regime: Regime | None  # of tuning
    sharpness: float  # the factor that calibrates the scores
    losses: Array  # per held-out row
    correct: Array


class Validator:
    """Judges candidates by their predictions for the held-out rows of all folds together."""

    def __init__(
        self, data: Sample, folds: list[tuple[Array, Array]], seed: int, verbose: bool
    ) -> None:
        self._data, self._folds, self._seed, self._verbose = data, folds, seed, verbose
        held = np.concatenate([rows for _, rows in folds])
        self._labels, self.weights = data.labels[held], data.weights[held]
        self._metrics: list[Metric] = []

    def choose_metric(self, sizes: list[int], whiten: bool) -> tuple[bool, float]:
        """Return whether columns get their own units, and the shrinkage; `rungs` then uses them.

        Each candidate is judged by the better of a large and a small untuned dictionary.
        """
        probes = sorted({min(sizes[0], max(_PROBE_ATOMS, sizes[-1])), sizes[-1]}, reverse=True)
        shrinkages = _SHRINKAGES if whiten else _SHRINKAGES[:1]

        def probe(job: tuple[bool, tuple[Array, Array]]) -> tuple[Frame, list[list[Array]]]:
            per_column, (train, held) = job
            frame = Frame.fit(self._data.rows[train], self._data.labels[train], per_column)
            rng = np.random.RandomState(self._seed)
            thinned = stratified_sample(self._data.labels[train], _PROBE_ROWS, rng)
            sample = self._data.take(train[thinned])
            known, new = frame.coordinates(sample.rows), frame.coordinates(self._data.rows[held])
            scores = []
            for metric in (Metric(frame, shrinkage) for shrinkage in shrinkages):
                path = reduction_path(sample.moved(metric.rescale(known)), probes, self._seed)
                scores.append([step.scores(metric.rescale(new)) for step in path])
            return frame, scores

        options = []  # from the plainest metric to the most fitted
        for per_column in progress((False, True)[: 1 + whiten], "metric", self._verbose):
            found = thread_map(probe, [(per_column, fold) for fold in self._folds])
            for i, shrinkage in enumerate(shrinkages):
                by_size = zip(*(scores[i] for _, scores in found), strict=True)
                rung = self._best([self._judge(0, None, list(parts)) for parts in by_size])
                options.append((per_column, shrinkage, [frame for frame, _ in found], rung.losses))
        per_column, shrinkage, frames, _ = options[self._first_as_good([o[3] for o in options])]
        self._metrics = [Metric(frame, shrinkage) for frame in frames]
        return per_column, shrinkage

    def rungs(self, sizes: list[int], may_tune: bool) -> list[Rung]:
        """Validate one reduction through `sizes`, tuning at each size where that helps."""

        def reduce(fold: int) -> tuple[Sample, Array, list[Dictionary]]:
            (train, held), metric = self._folds[fold], self._metrics[fold]
            placed = self._data.moved(metric.place(self._data.rows))
            sample = placed.take(train)
            return sample, placed.rows[held], list(reduction_path(sample, sizes, self._seed))

        paths = thread_map(reduce, range(len(self._folds)))

        variants = [None, *regimes(len(self._data.rows))] if may_tune else [None]

        def predict(job: tuple[int, Regime | None, int]) -> Array:
            rung, regime, fold = job
            sample, held, path = paths[fold]
            return tune(path[rung], sample, regime, self._seed).scores(held)

        jobs = list(itertools.product(range(len(sizes)), variants, range(len(paths))))
        found = iter(thread_map(predict, jobs, "sizes" if self._verbose else None))
        judged = (
            [self._judge(size, regime, [next(found) for _ in paths]) for regime in variants]
            for size in sizes
        )
        return list(map(self._best, judged))

    def mean_and_error(self, values: Array) -> tuple[float, float]:
        """The weighted mean of a value per held-out row, and its standard error."""
        shares = self.weights / self.weights.sum()
        mean = float(shares @ values)
        return mean, float(np.linalg.norm(shares * (values - mean)))

    def choose_size(self, rungs: list[Rung]) -> int:
        """The index of the smallest size that is as good as any."""
        losses = [rung.losses for rung in reversed(rungs)]
        return len(rungs) - 1 - self._first_as_good(losses, _MOST_SIZE_MARGIN)

    def _first_as_good(self, losses: list[Array], most_margin: float = np.inf) -> int:
        """The first candidate within one paired standard error of the best."""
        best = min(losses, key=lambda one: self.mean_and_error(one)[0])
        gaps, errors = np.transpose([self.mean_and_error(one - best) for one in losses])
        return int(np.argmax(gaps <= errors.clip(_LEAST_MARGIN, most_margin)))

    def _best(self, options: list[Rung]) -> Rung:
        return min(options, key=lambda rung: self.mean_and_error(rung.losses)[0])

    def _judge(self, size: int, regime: Regime | None, parts: list[Array]) -> Rung:
        scores = np.vstack(parts)
        correct = (scores.argmax(axis=1) == self._labels).astype(np.float64)
        return Rung(size, regime, *calibrate(scores, self._labels, self.weights), correct)
