"""The measures by which settings are chosen and methods are ranked."""

import numpy as np

from acdl._utils.types import Array
from acdl.experiment.schema import Metric

_BINS = 15

# The column of the results that holds each metric, and its name in a sentence.
COLUMNS: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "class_accuracy",
    "macro_f1": "macro_f1",
}
METRIC_NAMES: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
}


def score(metric: Metric, truth: Array, predicted: Array) -> float:
    return score_and_influence(metric, truth, predicted)[0]


def score_and_influence(metric: Metric, truth: Array, predicted: Array) -> tuple[float, Array]:
    """The score, and to first order how far each row moves it. These moves sum to zero.

    Means over classes count those that occur in `truth`.
    """
    correct = (predicted == truth).astype(np.float64)
    if metric == "accuracy":
        return float(correct.mean()), (correct - correct.mean()) / len(truth)
    classes, labels, counts = np.unique(truth, return_inverse=True, return_counts=True)
    hits = np.bincount(labels, correct)
    if metric == "balanced_accuracy":
        scores = hits / counts
        moves = (correct - scores[labels]) / counts[labels]
    else:
        guesses = np.searchsorted(classes, predicted).clip(max=len(classes) - 1)
        is_known = classes[guesses] == predicted
        totals = counts + np.bincount(guesses, is_known, len(classes))
        scores = 2 * hits / totals
        moves = (2 * correct - scores[labels]) / totals[labels]
        moves -= is_known * (scores / totals)[guesses]
    return float(scores.mean()), moves / len(classes)


def calibration_error(confidence: Array, correct: Array) -> float:
    """The mean gap between confidence and accuracy in 15 equal bins (Guo et al. 2017)."""
    bins = np.clip((confidence * _BINS).astype(np.intp), 0, _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))
