"""The accuracy that a command reports: which rows it rests on, and how sure it is."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from acdl._numerics.folds import N_FOLDS
from acdl._progress import progress
from acdl._types import Array
from acdl.cli.summaries import judgement

_ENOUGH_ROWS = 20_000


@dataclass(frozen=True)
class Predictions:
    """For some of a data set's rows, by a model that was not trained on them."""

    indices: Array
    predicted: Array
    scores: Array | None

    def are_right(self, labels: Array) -> Array:
        return self.predicted == labels[self.indices]

    def report(self, title: str, labels: Array, groups: Array | None, classes: Array) -> str:
        is_right = self.are_right(labels)
        doubt = interval_text(is_right, None if groups is None else groups[self.indices])
        details = judgement(labels[self.indices], self.predicted, self.scores, classes)
        return f"{title}: {is_right.mean():.1%} {doubt}\n{details}"


def predict_stretches(
    model: Any, rows: Array, labels: Array, stretches: Array
) -> Predictions | None:
    """Hold out each stretch in turn, from the last backwards.

    The model is trained anew for each. Its own validation would flatter it: a few stretches are
    so little evidence that the best of its candidates is partly the luckiest.
    """
    indices: list[Array] = []
    predicted: list[Array] = []
    scores: list[Any] = []
    for stretch in progress(np.unique(stretches)[::-1], "stretches", True):
        is_held = (stretches == stretch) & np.isin(labels, labels[stretches != stretch])
        if not is_held.any() or sum(map(len, indices)) >= _ENOUGH_ROWS:
            continue
        groups = {"groups": stretches[~is_held]} if has_fit_parameter(model, "groups") else {}
        with warnings.catch_warnings(action="ignore"):  # the final fit has given them
            fitted = clone(model).fit(rows[~is_held], labels[~is_held], **groups)
        indices.append(np.flatnonzero(is_held))
        predicted.append(fitted.predict(rows[is_held]))
        scores.append(class_scores(fitted, rows[is_held]))
    if not indices:
        return None
    joined = None if scores[0] is None else np.concatenate(scores)
    return Predictions(np.concatenate(indices), np.concatenate(predicted), joined)


def class_scores(model: Any, rows: Array) -> Array | None:
    """Probabilities, or else decision values, if the model has either."""
    for name in ("predict_proba", "decision_function"):
        if hasattr(model, name):
            return getattr(model, name)(rows)
    return None


def interval(is_right: Array, groups: Array | None = None) -> tuple[float, float]:
    """Wilson's 95% interval for an accuracy.

    Rows of one group are right or wrong together, so they count as the number of independent rows
    that would vary as much (Korn and Graubard 1998).
    """
    accuracy, n_rows = is_right.mean(), float(len(is_right))
    quantile = stats.norm.ppf(0.975)
    if groups is not None:
        codes = np.unique(groups, return_inverse=True)[1]
        if codes.max() == 0:  # the parts of a lone group are all that shows how it varies
            codes = np.arange(len(codes)) * N_FOLDS // len(codes)
        totals = np.bincount(codes, is_right - accuracy)
        freedom = max(len(totals) - 1, 1)
        variance = len(totals) / freedom * np.sum(totals**2) / n_rows**2
        if accuracy in (0, 1):  # there is no variance to go by, and only groups are independent
            n_rows = len(totals)
        elif variance > 0:
            widening = (stats.t.ppf(0.975, freedom) / quantile) ** 2
            n_rows = min(n_rows, accuracy * (1 - accuracy) / variance / widening)
    pull = quantile**2 / n_rows
    reach = np.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4)
    low, high = np.clip((accuracy + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1)
    return float(low), float(high)


def interval_text(is_right: Array, groups: Array | None = None) -> str:
    return "(95% interval: {:.1%} to {:.1%})".format(*interval(is_right, groups))
