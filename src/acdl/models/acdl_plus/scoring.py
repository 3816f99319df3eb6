"""Comparing candidates by their predictions for the held-out rows of all folds together."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from acdl._utils.types import Array
from acdl.models.self_validating import Task


@dataclass(frozen=True)
class Score:
    """How well one candidate predicts the held-out rows."""

    factor: float  # on the scores, which calibrates them: the inverse temperature
    probabilities: Array
    losses: Array  # each row's Brier score
    accuracy: float  # by the task's metric
    error: float  # the standard error of the accuracy under the weights of training


class Scorer:
    """Scores candidates on a task's held-out rows, and compares them."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.y = task.distinct.y[task.held]
        self.weights = task.distinct.weights[task.held]
        self._shares = self.weights.astype(np.float64) / self.weights.sum(dtype=np.float64)

    def __call__(self, parts: list[Array]) -> Score:
        """Return a candidate's score, given its class scores for each fold's held-out rows."""
        scores = np.vstack(parts)
        factor, losses = calibrate(scores, self.y, self.weights)
        accuracy = self._task.score(scores)
        error = self._mean_and_error(scores.argmax(axis=1) == self.y)[1]
        return Score(factor, softmax(factor * scores, axis=1), losses, accuracy, error)

    def mean(self, losses: Array, counts: Array | int = 1) -> float:
        shares = counts * self._shares
        return float(shares @ losses / shares.sum())

    def loss(self, score: Score) -> float:
        return self.mean(score.losses)

    def first_as_good(
        self,
        losses: list[Array],
        least: float,
        most: float,
        n_errors: float = 1,
        counts: Array | int = 1,
    ) -> int:
        """Return the first candidate within `n_errors` paired standard errors of the best.

        That margin is kept between `least` and `most`. Each row counts `counts` times.
        """
        best = min(losses, key=lambda loss: self.mean(loss, counts))
        gaps, errors = np.transpose([self._mean_and_error(loss - best, counts) for loss in losses])
        return int(np.argmax(gaps <= (n_errors * errors).clip(least, most)))

    def without_luck(self, tuned: Array, chosen: Array, corrected: Array) -> Array:
        """Return the `tuned` probabilities, less the accuracy by which `chosen` beats `corrected`.

        Rows that only the chosen start got right take the corrected probabilities, up to the net
        gain of choosing. Starts that differ on many rows, but are equally good, so cost nothing.
        """
        tuned_hits, chosen_hits, corrected_hits = (
            probabilities.argmax(axis=1) == self.y for probabilities in (tuned, chosen, corrected)
        )
        luck = self.mean(chosen_hits) - self.mean(corrected_hits)
        lucky = np.flatnonzero(tuned_hits & chosen_hits & ~corrected_hits)
        lucky = np.random.default_rng(0).permutation(lucky)  # so that no class bears it all
        shares = self._shares[lucky]
        undone = lucky[shares.cumsum() - shares / 2 < luck]
        probabilities = tuned.copy()
        probabilities[undone] = corrected[undone]
        return probabilities

    def _mean_and_error(self, values: Array, counts: Array | int = 1) -> tuple[float, float]:
        mean = self.mean(values, counts)
        return mean, float(np.linalg.norm(np.sqrt(counts) * self._shares * (values - mean)))


def calibrate(scores: Array, y: Array, weights: Array) -> tuple[float, Array]:
    """Return the factor on `scores` that has the least log-loss, and each row's Brier score.

    This is temperature scaling (Guo et al. 2017), which also puts all candidates' losses on one
    scale. One row's worth of each target is spread over all classes, as in Platt's scaling, so that
    faultless predictions do not drive the factor to infinity.
    """
    scores = scores.astype(np.float64) - scores.max(axis=1, keepdims=True)
    spread = float(scores.std()) or 1.0
    smoothing = 1 / (len(y) + 2)
    expected = (1 - smoothing) * scores[np.arange(len(y)), y] + smoothing * scores.mean(axis=1)

    def loss(exponent: float) -> float:
        factor = math.exp(exponent) / spread
        losses = np.log(np.exp(factor * scores).sum(axis=1)) - factor * expected
        return float(np.average(losses, weights=weights))

    best = minimize_scalar(loss, bounds=(-5, 5), method="bounded", options={"xatol": 1e-3})
    factor = math.exp(best.x) / spread
    errors = softmax(factor * scores, axis=1)
    errors[np.arange(len(y)), y] -= 1
    return factor, np.square(errors).sum(axis=1)
