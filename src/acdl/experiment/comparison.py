"""What `acdl.compare` returns."""

import html
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from acdl._checks import check_choice
from acdl.experiment.records import Outcome
from acdl.experiment.reporting import across, tables
from acdl.experiment.reporting.curves import curves_figure
from acdl.experiment.reporting.formats import as_html, as_text
from acdl.experiment.reporting.report import remarks, write_report
from acdl.experiment.reporting.standings import Standings
from acdl.experiment.store.comparisons import claimed, replacing_report
from acdl.experiment.store.folders import file_name


class Comparison:
    """Methods on data sets, under one protocol. docs/results.md defines every column."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes, self._standings = list(outcomes), Standings(outcomes)

    @property
    def results(self) -> pd.DataFrame:
        """A row per data set, method, split and size. Scores are fractions."""
        records = [
            {"dataset": outcome.experiment.name, "method": name, **vars(row)}
            for outcome in self._outcomes
            for name, result in outcome.results.items()
            for row in result.rows
        ]
        columns = dict.fromkeys(
            ["dataset", "method", *tables.RESULT_COLUMNS, *tables.TIMING_COLUMNS]
        )
        counts = dict.fromkeys(["asked", "size", "numbers", "bytes"], "Int64")
        return pd.DataFrame(records, columns=list(columns)).astype(counts)

    def table(self) -> pd.DataFrame:
        """Mean test scores in percent: a row per data set, and a column per method by rank."""
        names = pd.Index([outcome.experiment.name for outcome in self._outcomes], name="dataset")
        shown = pd.Index(self._standings.shown, name="method")
        return pd.DataFrame(self._standings.scores(list(shown)), names, shown)

    def ranks(self) -> pd.DataFrame:
        """A row per method, the best first: its mean rank, mean, median, wins and losses."""
        methods = pd.Index(self._standings.ranked, name="method")
        return pd.DataFrame(self._standings.figures(), methods)

    def pairs(self) -> pd.DataFrame:
        """Wilcoxon's test across the data sets for each pair of methods, with Holm's correction."""
        header, *rows = self._standings.pair_rows()
        return pd.DataFrame(rows, columns=header)

    def plot(self, size: str = "atoms") -> Figure:
        """The score against `size`, "atoms" or "numbers", with a panel per data set."""
        check_choice("size", size, "atoms", "numbers")
        return curves_figure(self._outcomes, "size" if size == "atoms" else size)

    def plot_ranks(self) -> Figure:
        """The critical-difference diagram."""
        return across.ranks_figure(self._standings)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the report to a new or empty folder, or over an earlier comparison's."""
        with claimed(Path(folder)):
            write_reports(self._outcomes, Path(folder))

    def track(self) -> None:
        """Log each result that is new to the MLflow store that `acdl ui` shows."""
        from acdl.experiment.tracking.runs import log_outcomes

        with tempfile.TemporaryDirectory() as folder, claimed(Path(folder)):
            log_outcomes(write_reports(self._outcomes, Path(folder)))

    def _overview(self) -> tuple[list[tables.Table], list[str]]:
        if len(self._outcomes) == 1:
            found, said = [tables.summary(self._outcomes[0])], remarks(self._outcomes[0])
        else:
            found = [self._standings.score_table(), self._standings.rank_table()]
            said = self._standings.verdicts()
        return found, said + failures(self._outcomes)

    def __repr__(self) -> str:
        found, said = self._overview()
        return "\n\n".join([*map(as_text, found), "\n".join(said)])

    def _repr_html_(self) -> str:
        found, said = self._overview()
        return "".join([*map(as_html, found), *(f"<p>{html.escape(text)}</p>" for text in said)])


def write_reports(outcomes: list[Outcome], folder: Path) -> list[tuple[Outcome, Path]]:
    """Write into a claimed folder, and return where each data set's report is."""
    names = [outcome.experiment.name for outcome in outcomes]
    places = ["."] if len(names) == 1 else [f"{file_name(name)}.report" for name in names]
    with replacing_report(folder) as staging:
        for outcome, place in zip(outcomes, places, strict=True):
            write_report(outcome, staging / place)
        if len(outcomes) > 1:
            links = {name: f"{place}/README.md" for name, place in zip(names, places, strict=True)}
            across.write_across(Standings(outcomes), staging, links)
    return [(outcome, folder / place) for outcome, place in zip(outcomes, places, strict=True)]


def failures(outcomes: Sequence[Outcome]) -> list[str]:
    """A sentence for each method that raised an error, or that has no result at all."""
    found = []
    for outcome in outcomes:
        for name, result in outcome.results.items():
            lacks_all = all(row.status != "ok" for row in result.rows)
            if bad := [row for row in result.rows if lacks_all or row.status == "failed"]:
                found.append(f"{name} failed on {outcome.experiment.name}: {bad[0].note}")
    return found
