"""Statistics against independent answers, and figures that hide nothing."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from acdl.experiment.protocol.evaluation import headline_size
from acdl.experiment.protocol.scores import score
from acdl.experiment.records import Fit, Layout, Outcome, Result, Row
from acdl.experiment.reporting import formats, significance, tables
from acdl.experiment.reporting.across import ranks_figure
from acdl.experiment.reporting.curves import curves_figure
from acdl.experiment.reporting.standings import Standings
from acdl.experiment.spec import Experiment, Method, Recipe, Step


def outcome(name="data", **accuracies):
    """Each method's accuracies on the splits."""
    n_splits = len(next(iter(accuracies.values())))
    layout = Layout("", n_splits, 700, 300, 5, 2, False, False, None, 0, False, 0)
    methods = {key: Method(key, Recipe(Step(""))) for key in accuracies}
    results = {
        key: Result(
            [Row(i, size=9, numbers=9, accuracy=a, headline=True) for i, a in enumerate(found)]
        )
        for key, found in accuracies.items()
    }
    return Outcome(Experiment(name, name, methods), layout, results)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1))
def test_scores_are_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    options = {"labels": np.unique(truth), "average": "macro", "zero_division": 0}
    recall, f1 = (f(truth, predicted, **options) for f in (metrics.recall_score, metrics.f1_score))
    assert score("balanced_accuracy", truth, predicted) == pytest.approx(recall)
    assert score("macro_f1", truth, predicted) == pytest.approx(f1)


def test_holm_by_hand():
    assert significance.holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])


def test_the_corrected_t_test_is_the_plain_one_with_a_wider_error():
    gaps = np.array([0.02, 0.01, 0.03, 0.0, 0.025])
    plain = stats.ttest_1samp(gaps, 0)
    assert significance.t_test(gaps) == pytest.approx(plain.pvalue)
    t = plain.statistic / np.sqrt(1 + 5 * 3 / 7)
    assert significance.t_test(gaps, 3 / 7) == pytest.approx(2 * stats.t.sf(t, 4))


def test_the_summary_tells_a_gap_from_noise():
    table = tables.summary(
        outcome(far=[0.5, 0.52, 0.51], near=[0.93, 0.86, 0.9], best=[0.9, 0.9, 0.91])
    )
    column = table[0].index("Beyond noise")
    assert [(row[0], row[column]) for row in table[1:]] == [
        ("best", "best"),
        ("near", "no"),
        ("far", "yes"),
    ]


def test_ranks_and_tests_across_data_sets():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.6, 0.65, (12, 3)) + np.array([0, 0, 0.2])
    found = Standings([outcome(str(i), a=[a], b=[b], c=[c]) for i, (a, b, c) in enumerate(scores)])
    ranks = (-scores).argsort(1).argsort(1).mean(0) + 1
    assert found.ranks == pytest.approx(dict(zip("abc", ranks, strict=True)))
    chi = 12 * 12 / (3 * 4) * (np.sum(ranks**2) - 3 * 4**2 / 4)  # Demšar (2006), section 3.2.2
    assert f"χ² = {chi:.1f}" in found.verdicts()[0]
    assert [pair.p_holm for pair in found.pairs[:2]] == pytest.approx([3 * 2 / 2**12] * 2)
    assert "2 of 3 pairs" in found.verdicts()[1]
    assert found.figures()["wins"][0] == 24
    assert all(isinstance(row[1], formats.Bold) for row in found.score_table()[1:])
    assert not any(isinstance(row[2], formats.Bold) for row in found.score_table())
    bars = [line for line in ranks_figure(found).axes[0].lines if line.get_marker() == "o"]
    assert [sorted(bar.get_xdata()) for bar in bars] == [pytest.approx(sorted(ranks[:2]))]


@pytest.mark.parametrize("n_methods", [2, 3, 12])
def test_the_least_number_of_data_sets_for_a_test(n_methods):
    def least_p(n):
        scores = np.arange(1, n + 1)[:, None] * np.arange(n_methods)
        return min(pair.p_holm for pair in significance.pairwise(scores))

    needed = significance.datasets_needed(n_methods)
    assert least_p(needed) < 0.05 <= least_p(needed - 1)


def test_no_error_bar_is_clipped():
    found = outcome(a=[0.99, 1.0], b=[0.985, 0.99], c=[0.98, 0.99], d=[0.05, 0.5])
    [axes] = curves_figure([found]).axes
    ends = [segment[:, 1] for bars in axes.collections for segment in bars.get_segments()]
    assert axes.get_yscale() == "function"
    assert all(axes.get_ylim()[0] < end < axes.get_ylim()[1] for end in itertools.chain(*ends))


def test_a_stretched_axis_has_a_tick_near_the_best_method():
    found = outcome(a=[0.735, 0.745], b=[0.72, 0.72], c=[0.71, 0.71], d=[0.4, 0.5])
    [axes] = curves_figure([found]).axes
    ticks = list(axes.get_yticks())
    assert ticks == sorted(set(ticks))
    assert 74 <= ticks[-1] <= axes.get_ylim()[1]


def test_any_size_can_stand_for_a_method():
    fits = [Fit(asked=size, validation=score) for size, score in ((10, 0.6), (20, 0.7), (99, 0.8))]
    assert headline_size(fits) == 99


def test_a_method_run_on_most_data_sets_is_shown_but_not_ranked():
    first = outcome("a", always=[0.8], mostly=[0.9], once=[1.0])
    standings = Standings([first, outcome("b", always=[0.8], mostly=[0.9]), outcome(always=[0.8])])
    assert (standings.shown, standings.ranked) == (["always", "mostly"], ["always"])
    assert [row[2] for row in standings.score_table()[1:4]] == ["90.0", "90.0", "none"]
