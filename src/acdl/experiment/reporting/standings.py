"""Methods across data sets: their scores, ranks and tests, as tables and sentences."""

import math
from collections.abc import Sequence

import numpy as np

from acdl._types import Array
from acdl.experiment.records import Outcome
from acdl.experiment.reporting import significance as tests
from acdl.experiment.reporting.formats import Bold
from acdl.experiment.reporting.summary import METRIC_NAMES, headlines, score_column
from acdl.experiment.reporting.tables import Table, percent


class Standings:
    """Only methods with a result on every data set are ranked, and they come first."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = list(outcomes)
        self.methods = {n: m for one in outcomes for n, m in one.experiment.methods.items()}
        self.metric = METRIC_NAMES[outcomes[0].experiment.tuning.metric]
        self._column = score_column(outcomes[0])
        self._found = [headlines(outcome) for outcome in outcomes]
        complete = [name for name in self.methods if all(name in one for one in self._found)]
        ranks = tests.mean_ranks(self.scores(complete))
        self.ranks = dict(sorted(zip(complete, ranks.tolist(), strict=True), key=lambda p: p[1]))
        self.ranked = list(self.ranks)
        tried = [n for n in self.methods if np.mean([n in one.results for one in outcomes]) > 0.5]
        self.shown = self.ranked + [name for name in tried if name not in self.ranks]
        self.pairs = tests.pairwise(self.scores(self.ranked))

    def means(self, key: str, names: Sequence[str]) -> Array:
        """(data sets, methods), with NaN where there is no result."""
        rows = [[one[n].mean(key) if n in one else None for n in names] for one in self._found]
        return np.array(rows, np.float64)

    def scores(self, names: Sequence[str]) -> Array:
        return 100 * self.means(self._column, names)

    def titles(self, names: Sequence[str]) -> list[str]:
        """A title that two methods share gives way to their names."""
        titles = [self.methods[name].title for name in names]
        return [t if titles.count(t) == 1 else n for n, t in zip(names, titles, strict=True)]

    def figures(self) -> dict[str, list[float]]:
        """The figures of each ranked method, by their heading."""
        scores, others = self.scores(self.ranked), np.zeros((len(self.ranked), 3), int)
        for pair in self.pairs:
            others[pair.first] += pair.wins, pair.ties, pair.losses
            others[pair.second] += pair.losses, pair.ties, pair.wins
        is_best = scores > scores.max(axis=1, keepdims=True, initial=0) - 1e-9
        return {
            "mean_rank": list(self.ranks.values()),
            "mean": scores.mean(axis=0).tolist(),
            "median": np.median(scores, axis=0).tolist(),
            "best_on": is_best.sum(axis=0).tolist(),
            **dict(zip(("wins", "ties", "losses"), others.T.tolist(), strict=True)),
            "median_numbers": np.median(self.means("numbers", self.ranked), axis=0).tolist(),
        }

    def score_table(self) -> Table:
        """A row per data set, then the summaries. The best of each row is bold."""
        table = [["Data set", *self.titles(self.shown)]]
        rows = zip(self.outcomes, self._found, self.scores(self.shown), strict=True)
        for outcome, found, scores in rows:
            cells = [percent(found[n], self._column) if n in found else "none" for n in self.shown]
            table.append([outcome.experiment.name, *_with_best(cells, scores)])
        figures, blanks = self.figures(), [""] * (len(self.shown) - len(self.ranked))
        for title, key, style, sign in (
            ("Mean", "mean", ".1f", 1),
            ("Median", "median", ".1f", 1),
            ("Mean rank", "mean_rank", ".2f", -1),
            ("Best on", "best_on", "d", 1),
        ):
            cells = [format(value, style) for value in figures[key]]
            table.append([title, *_with_best(cells, sign * np.array(figures[key], float)), *blanks])
        return table

    def rank_table(self) -> Table:
        """A row per ranked method, with its record against the first."""
        figures = self.figures()
        table = [["Method", "Mean rank", "Mean %", "Median %", "Median numbers"]]
        table[0] += ["Wins", "Ties", "Losses", "p, Holm"]
        against = {pair.second: pair for pair in self.pairs if pair.first == 0}
        for place, title in enumerate(self.titles(self.ranked)):
            styles = {"mean_rank": ".2f", "mean": ".1f", "median": ".1f", "median_numbers": ",.0f"}
            cells = [format(figures[key][place], style) for key, style in styles.items()]
            record = ["", "", "", ""]
            if pair := against.get(place):
                p = f"{pair.p_holm:.2g}" if self.can_test_pairs else "too few"
                record = [str(pair.losses), str(pair.ties), str(pair.wins), p]
            table.append([title, *(cell.replace("nan", "") for cell in cells), *record])
        return table

    def pair_rows(self) -> list[list[object]]:
        names = self.ranked
        return [
            ["method", "rival", "wins", "ties", "losses", "p", "p_holm"],
            *(
                [names[p.first], names[p.second], p.wins, p.ties, p.losses, p.p, p.p_holm]
                for p in self.pairs
            ),
        ]

    @property
    def can_test_pairs(self) -> bool:
        return len(self.outcomes) >= tests.datasets_needed(len(self.ranked))

    def verdicts(self) -> list[str]:
        """What the tests say, or why they cannot."""
        n_data, n_methods = len(self.outcomes), len(self.ranked)
        found = []
        if friedman := tests.friedman(self.scores(self.ranked)):
            statistic, p = friedman
            outcome = "differ" if p < tests.LEVEL else "cannot be told apart"
            found.append(
                f"Friedman's test: χ² = {statistic:.1f} with {n_methods - 1} degrees of freedom, "
                f"p = {p:.2g}. The methods' ranks {outcome} at {tests.LEVEL:.0%}."
            )
        else:
            few = "data sets" if n_data < tests.FRIEDMAN_DATASETS else "methods"
            found.append(
                f"There are too few {few} for Friedman's test: it needs {tests.FRIEDMAN_DATASETS} "
                f"data sets and {tests.FRIEDMAN_METHODS} methods."
            )
        if n_methods > 1 and self.can_test_pairs:
            n_apart = sum(pair.p_holm < tests.LEVEL for pair in self.pairs)
            found.append(
                f"By Wilcoxon's signed-rank test with Holm's correction, {n_apart} of "
                f"{math.comb(n_methods, 2)} pairs of methods differ at {tests.LEVEL:.0%}."
            )
        elif n_methods > 1:
            found.append(
                f"There are too few data sets for Wilcoxon's test with Holm's correction: among "
                f"{n_methods} methods, no pair can differ at {tests.LEVEL:.0%} on fewer than "
                f"{tests.datasets_needed(n_methods)}. The ranks describe these data sets only."
            )
        if unranked := [name for name in self.methods if name not in self.ranks]:
            listed = ", ".join(self.titles(unranked))
            found.append(f"Not ranked, for lack of a result on some data set: {listed}.")
        return found


def _with_best(cells: list[str], values: Array) -> list[str]:
    best = np.max(values, initial=-np.inf, where=~np.isnan(values))
    return [Bold(c) if v > best - 1e-9 else c for c, v in zip(cells, values, strict=True)]
