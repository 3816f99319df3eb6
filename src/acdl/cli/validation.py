"""The accuracy that a command reports: which rows it rests on, and how sure it is."""

import numpy as np
from scipy import stats

from acdl._numerics.folds import N_FOLDS
from acdl._utils.types import Array
from acdl.cli.summaries import judgement
from acdl.experiment.protocol.tuning import HeldOut


def report(title: str, held: HeldOut, labels: Array, groups: Array | None, classes: Array) -> str:
    truth = labels[held.indices]
    is_right = held.predicted == truth
    doubt = interval_text(is_right, None if groups is None else groups[held.indices])
    details = judgement(truth, held.predicted, held.scores, classes)
    return f"{title}: {is_right.mean():.1%} {doubt}\n{details}"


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
