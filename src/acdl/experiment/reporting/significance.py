"""Whether differences between methods are more than noise."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from acdl._types import Array
from acdl.experiment.records import Outcome
from acdl.experiment.reporting.summary import headlines, score_column

LEVEL = 0.05
FRIEDMAN_DATASETS = 5  # with fewer, its χ² approximation does not hold
FRIEDMAN_METHODS = 3


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def t_test(differences: Array, overlap: float = 0.0, resolution: float = 0.0) -> float:
    """The two-sided p of paired differences.

    `overlap`, the ratio of test to training rows, is Nadeau and Bengio's (2003) correction for
    splits that share rows. Differences that agree by chance count as varying by `resolution`.
    """
    variance = max(float(np.var(differences, ddof=1)), resolution**2, 1e-24)
    t = differences.mean() / math.sqrt(variance * (1 / len(differences) + overlap))
    return float(2 * stats.t.sf(abs(t), len(differences) - 1))


def gaps_to_best(outcome: Outcome) -> dict[str, tuple[float, float | None]]:
    """Each method's gap, and its p after Holm's correction if the splits allow a test."""
    found, column, layout = headlines(outcome), score_column(outcome), outcome.layout
    means = {name: entry.mean(column) or 0 for name, entry in found.items()}
    if not means:
        return {}
    best = max(means, key=means.__getitem__)
    p_values = {}
    for name in (name for name in found if name != best):
        if layout.same_test:
            # Splits that share their test rows say nothing of other rows, so pair the rows.
            ours, theirs = (outcome.results[n].credits for n in (name, best))
            if ours and theirs and len(ours) > 1:
                p_values[name] = t_test(np.subtract(ours, theirs))
        elif found[name].n_done == found[best].n_done == layout.n_splits:
            differences = np.subtract(found[name].values(column), found[best].values(column))
            p_values[name] = t_test(differences, layout.n_test / layout.n_train, 1 / layout.n_test)
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    return {name: (mean - means[best], adjusted.get(name)) for name, mean in means.items()}


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    wins: int  # of the first
    ties: int
    losses: int
    p: float
    p_holm: float


def mean_ranks(scores: Array) -> Array:
    """`scores` is (data sets, methods). The best has rank 1, and ties share their ranks."""
    return stats.rankdata(-_rounded(scores), axis=1).mean(axis=0)


def friedman(scores: Array) -> tuple[float, float] | None:
    """The statistic and its p, unless there are too few data sets or methods."""
    if len(scores) < FRIEDMAN_DATASETS or scores.shape[1] < FRIEDMAN_METHODS:
        return None
    if not np.ptp(_rounded(scores), axis=1).any():
        return 0.0, 1.0
    found = stats.friedmanchisquare(*_rounded(scores).T)
    return float(found.statistic), float(found.pvalue)


def pairwise(scores: Array) -> list[Pair]:
    """Wilcoxon's signed-rank test for every pair of methods."""
    pairs = list(itertools.combinations(range(scores.shape[1]), 2))
    gaps = [_rounded(scores[:, first] - scores[:, second]) for first, second in pairs]
    p_values = [float(stats.wilcoxon(gap[gap != 0]).pvalue) if gap.any() else 1.0 for gap in gaps]
    return [
        Pair(*pair, int((gap > 0).sum()), int((gap == 0).sum()), int((gap < 0).sum()), p, adjusted)
        for pair, gap, p, adjusted in zip(pairs, gaps, p_values, holm(p_values), strict=True)
    ]


def datasets_needed(n_methods: int) -> int:
    """With fewer, not even a method that wins on all of them passes the corrected test."""
    return math.floor(math.log2(2 * max(math.comb(n_methods, 2), 1) / LEVEL)) + 1


def _rounded(scores: Array) -> Array:
    """Equal counts of correct rows must tie, whatever the order in which they were summed."""
    return scores.round(9)
