"""The measures by which settings are chosen and methods are ranked."""

import numpy as np

from acdl._types import Array
from acdl.experiment.spec import Metric

_BINS = 15

# The column of a result row that holds each metric.
COLUMNS: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "class_accuracy",
    "macro_f1": "macro_f1",
}


def score(metric: Metric, truth: Array, predicted: Array) -> float:
    """Means over classes count those that occur in `truth`."""
    if metric != "macro_f1":
        return float(credits(metric, truth, predicted).mean())
    classes, labels, counts = np.unique(truth, return_inverse=True, return_counts=True)
    guesses = np.array([np.count_nonzero(predicted == name) for name in classes])
    return float((2 * np.bincount(labels, predicted == truth) / (counts + guesses)).mean())


def credits(metric: Metric, truth: Array, predicted: Array) -> Array:
    """Values whose mean over the rows is the accuracy, or else the balanced accuracy."""
    correct = (predicted == truth).astype(np.float64)
    if metric == "accuracy":
        return correct
    _, labels, counts = np.unique(truth, return_inverse=True, return_counts=True)
    return correct * len(truth) / len(counts) / counts[labels]


def calibration_error(confidence: Array, correct: Array) -> float:
    """The mean gap between confidence and accuracy in 15 equal bins (Guo et al. 2017)."""
    bins = np.clip((confidence * _BINS).astype(np.intp), 0, _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))
