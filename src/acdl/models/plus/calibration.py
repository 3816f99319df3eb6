"""Temperature scaling (Guo et al. 2017), which also puts all candidates' losses on one scale."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from acdl._types import Array


def calibrate(scores: Array, labels: Array, weights: Array) -> tuple[float, Array]:
    """The factor on `scores` that gives the least weighted log-loss, and each row's Brier score.

    One row's worth of each target is spread over all classes, as in Platt's scaling, so that
    faultless predictions do not drive the factor to infinity.
    """
    scores = scores.astype(np.float64) - scores.max(axis=1, keepdims=True)
    spread = float(scores.std()) or 1.0
    doubt = 1 / (len(labels) + 2)
    expected = (1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * scores.mean(axis=1)

    def loss(exponent: float) -> float:
        factor = math.exp(exponent) / spread
        losses = np.log(np.exp(factor * scores).sum(axis=1)) - factor * expected
        return float(np.average(losses, weights=weights))

    best = minimize_scalar(loss, bounds=(-5, 5), method="bounded", options={"xatol": 1e-3})
    factor = math.exp(best.x) / spread
    errors = softmax(factor * scores, axis=1)
    errors[np.arange(len(labels)), labels] -= 1
    return factor, np.square(errors).sum(axis=1)
