"""What `acdl.compare` and `acdl.load_results` return."""

import html
import os
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from acdl._utils.checks import check_name
from acdl._utils.errors import UsageError
from acdl._utils.files import write_text
from acdl.experiment.metrics.folder import claimed, file_name, replacing_report, store_in
from acdl.experiment.metrics.result_files import find_results, read_results
from acdl.experiment.metrics.results import RESULT_COLUMNS, TIMES, Results, all_fits, merged
from acdl.experiment.metrics.sweeps import swept_fits, swept_keys
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.csv_tables import runs_csv
from acdl.experiment.reporting.formats import Cells, as_html, as_text
from acdl.experiment.reporting.gaps import ablations_across, gaps_table
from acdl.experiment.reporting.paper_tables import PaperTable, table_builders
from acdl.experiment.reporting.points import axis_named, natural_axis
from acdl.experiment.reporting.ranking import Ranking, study_methods
from acdl.experiment.reporting.remarks import caveats, remarks
from acdl.experiment.reporting.styles import leading

if TYPE_CHECKING:  # Matplotlib is imported only to draw
    from matplotlib.figure import Figure

Names = str | Iterable[str] | None


def load_results(*folders: str | os.PathLike[str]) -> "Comparison":
    """Open a saved comparison, or published results by name. Several are merged.

    Parameters
    ----------
    folders : str or path-like
        A report's folder, or a name such as "paper", "scene15" or "suite_report".

    Returns
    -------
    Comparison

    Raises
    ------
    ValueError
        If results are damaged, need a newer acdl, or are on other data under the same name.

    Examples
    --------
    >>> import acdl
    >>> acdl.load_results("paper").select(methods=["acdl", "fddl"]).table().shape
    (7, 2)
    """
    if not folders:
        raise UsageError("Give a folder of results, or the name of published ones.")
    loaded = {os.fspath(folder): read_results(find_results(folder)) for folder in folders}
    parts = [(origin, part) for origin, (stored, _) in loaded.items() for part in stored]
    preface = " ".join(dict.fromkeys(text for _, text in loaded.values())).strip()
    return Comparison(merged(parts), preface)


class Comparison:
    """Methods on data sets, under one protocol. docs/results.md defines every column.

    `compare` and `load_results` make one, so its parameters are not for callers.

    Examples
    --------
    >>> import acdl
    >>> gaps = acdl.load_results("digits").gaps(to="acdl")
    >>> gaps.columns.tolist()
    ['dataset', 'method', 'to', 'size', 'gap', 'low', 'high', 'p']
    """

    def __init__(
        self, parts: Sequence[Results], preface: str = "", draws_all: bool = False
    ) -> None:
        # Each part lists all methods, so that they keep their looks in any selection.
        methods = study_methods(parts)
        self.parts = [
            replace(part, dataset=replace(part.dataset, study_methods=methods)) for part in parts
        ]
        self.preface = preface
        self._draws_all = draws_all
        self._ranking = Ranking(self.parts)

    @property
    def results(self) -> pd.DataFrame:
        """A row per data set, method, split and size. Scores are fractions.

        A sweep has a column for each swept key too, and `best`.
        """
        columns = ["dataset", *RESULT_COLUMNS, *TIMES]
        if not (keys := swept_keys(self.parts)):
            return all_fits(self.parts)[columns]
        fits = pd.concat(map(swept_fits, self.parts), ignore_index=True)
        return fits[list(dict.fromkeys([*columns, *keys, "best"]))]

    def select(
        self, methods: Names = None, datasets: Names = None, highlight: Names = None
    ) -> Self:
        """Only these methods and data sets. Figures then draw every method that is named.

        `highlight` names the methods that stand out; the first is tested against all others.
        In a sweep, a config's name stands for it under all swept values.
        """
        by_name = {results.name: results for results in self.parts}
        configs = {name: results.dataset.swept.get("dataset") for name, results in by_name.items()}
        parts = [by_name[name] for name in _members("data set", datasets, configs) or by_name]
        known = {
            name: method.swept.get("method")
            for results in parts
            for name, method in results.methods.items()
        }
        if kept := _members("method", methods, known):
            parts = [results.keeping(kept) for results in parts if results.methods.keys() & kept]
        if highlighted := _names("method to highlight named", highlight, kept or list(known)):
            parts = [
                replace(results, dataset=replace(results.dataset, highlight=highlighted))
                for results in parts
            ]
        return type(self)(parts, self.preface, self._draws_all or bool(kept))

    def table(self) -> pd.DataFrame:
        """Mean test scores in percent: a row per data set, and a column per method by rank."""
        return self._ranking.scores.copy()

    def gaps(self, to: str | None = None, same_size: bool = False) -> pd.DataFrame:
        """Each method's lead in points over `to`, or over the best, on each data set.

        Parameters
        ----------
        to : str, optional
            The method to compare with.
        same_size : bool
            Take each method at the size nearest to that method's, and not at its own best.

        Returns
        -------
        DataFrame
            `gap`, its 95% interval from `low` to `high`, and `p`, corrected by Holm's method
            within each data set. The last three are NaN for results without predictions.
        """
        _names("method", to, list(self._ranking.methods))
        by_dataset = (
            gaps_table(results, to, same_size).assign(dataset=results.name)
            for results in self.parts
        )
        gaps = pd.concat(by_dataset, ignore_index=True)
        return gaps[["dataset", *gaps.columns[:-1]]]

    def ablations(self) -> pd.DataFrame:
        """Each variant's lead in points over its full method, in the columns of `gaps`."""
        return ablations_across(self.parts)

    def per_class(self) -> pd.DataFrame:
        """Each method's `precision`, `recall` and `f1` for each class, at its selected size.

        They are fractions of all splits' test rows together, of which the class has `support`.
        """
        scores = (results.per_class().assign(dataset=results.name) for results in self.parts)
        table = pd.concat(scores, ignore_index=True)
        return table[["dataset", *table.columns[:-1]]]

    def tabulate(
        self,
        name: str | None = None,
        columns: Names = None,
        transpose: bool = False,
        caption: str | None = None,
        label: str | None = None,
    ) -> PaperTable:
        """A table for a paper, with `to_latex()`, `to_markdown()` and `to_frame()`.

        Parameters
        ----------
        name : str, optional
            For one data set, "summary", "table" or "ablations". For several, "table", "ranks" or
            "ablations". By default the first. A sweep also has "sweep", with a row for each job.
        columns : str or list of str, optional
            Those after the rows' names, such as ["accuracy", "gap", "interval"]. In the table
            across data sets they are methods.
        transpose : bool
            Swap rows and columns.
        caption : str, optional
            Plain text. With "", the LaTeX is a bare table, for a float of your own.
        label : str, optional
            For LaTeX's references. By default tab:DATASET:NAME, or tab:NAME across data sets.

        Returns
        -------
        PaperTable
        """
        builders = table_builders(self._ranking, is_across=len(self.parts) > 1)
        name = next(iter(builders)) if name is None else name
        check_name("table", name, list(builders))
        table = builders[name](self._ranking)
        chosen = _names("column", columns, table.available_columns)
        return table.arranged(chosen, transpose, caption, label)

    def ranks(self) -> pd.DataFrame:
        """A row per method, the best first: its mean rank, mean, median, wins and losses."""
        return self._ranking.summary()

    def pairs(self) -> pd.DataFrame:
        """Wilcoxon's test across the data sets for each pair of methods, with Holm's correction."""
        return self._ranking.pairs.copy()

    def plot(self, x: str | None = None, ax: Any = None, bands: bool = True) -> "Figure":
        """Draw the score against a cost, with the Pareto front, or against a swept key.

        Parameters
        ----------
        x : str, optional
            "atoms", "numbers", "bytes", "seconds" (of search and fit), "predict_seconds", or a
            swept key. The other swept values make the separate curves. By default it is the atoms,
            or a sweep's numeric key if the size is not swept.
        ax : Axes or list of Axes, optional
            One for each data set.
        bands : bool
            Whether to show one standard deviation over the splits.

        Returns
        -------
        Figure
        """
        from acdl.experiment.reporting.figures import curves_figure

        axis = natural_axis(self.parts) if x is None else axis_named(x, self.parts)
        return curves_figure(self._ranking, self._drawn(), axis, ax, bands)

    def plot_ranks(self, ax: Any = None) -> "Figure":
        """The diagram of mean ranks, and of the methods that the test cannot tell apart."""
        from acdl.experiment.reporting.figures import ranks_figure

        return ranks_figure(self._ranking, ax)

    def save(
        self,
        folder: str | os.PathLike[str],
        tables: Iterable[PaperTable] = (),
        bands: bool = True,
        x: str | None = None,
    ) -> None:
        """Store the results and draw their report, in a new or empty folder or a comparison's.

        `tables` from `tabulate` take the place of the default ones, and `bands` is as in `plot`.
        With `x`, or for a sweep, `curve.pdf` is `plot(x)`.
        Other results that the folder holds stay in it, and a warning says where.
        """
        custom_tables = [tables] if isinstance(tables, PaperTable) else list(tables)
        builders = table_builders(self._ranking, is_across=len(self.parts) > 1)
        for table in custom_tables:
            check_name("table", table.name, list(builders))
        with claimed(Path(folder)):
            for note in self._save(Path(folder), custom_tables=custom_tables, bands=bands, x=x):
                warnings.warn(note, stacklevel=2)

    def track(self) -> None:
        """Log each result that is new to the MLflow store that `acdl ui` shows."""
        from acdl.experiment.reporting.report import write_report
        from acdl.experiment.tracking.comparisons import log_results
        from acdl.experiment.tracking.sweeps import log_sweep

        with tempfile.TemporaryDirectory() as folder:
            if swept_keys(self.parts):
                self._draw(Path(folder))
                log_sweep(self.parts, Path(folder))
                return
            for number, results in enumerate(self.parts):
                write_report(results, Path(folder, str(number)))
            log_results([(results, Path(folder, str(i))) for i, results in enumerate(self.parts)])

    def _drawn(self) -> list[str]:
        if self._draws_all or swept_keys(self.parts):
            return list(self._ranking.methods)
        return leading(self._ranking)

    def _save(
        self,
        folder: Path,
        prune: bool = False,
        custom_tables: Sequence[PaperTable] = (),
        bands: bool = True,
        x: str | None = None,
    ) -> list[str]:
        """Store the results and their report in a claimed folder, and return notes to show."""
        x = x and axis_named(x, self.parts)
        notes = store_in(folder, self.parts, self.preface, prune)
        with replacing_report(folder) as staging:
            self._draw(staging, custom_tables, bands, x)
        return notes

    def _draw(
        self,
        folder: Path,
        custom_tables: Sequence[PaperTable] = (),
        bands: bool = True,
        x: str | None = None,
    ) -> None:
        """Write the report's pages, tables and figures."""
        from acdl.experiment.reporting.canvas import save_figure
        from acdl.experiment.reporting.figures import map_figure
        from acdl.experiment.reporting.report import write_across, write_report, write_tables

        keys = swept_keys(self.parts)
        lead = []
        if x or keys:
            save_figure(self.plot(x, bands=bands), folder / "curve.png", folder / "curve.pdf")
            lead.append("![The curves](curve.png)")
        if keys:
            write_text(folder / "runs.csv", runs_csv(self.parts))
        if len(keys) == 2:
            save_figure(map_figure(self.parts), folder / "map.png")
            lead.append("![The map](map.png)")
        if len(self.parts) == 1:
            drawn = self._drawn()
            pictures = folder if keys else None  # of every job they would take too long
            write_report(self.parts[0], folder, drawn, pictures, custom_tables, bands, lead)
            return
        links = {results.name: f"{self._place(results)}/README.md" for results in self.parts}
        write_across(self._ranking, self._drawn(), folder, links, self.preface, custom_tables, lead)
        for results in self.parts:
            write_tables(results, folder / self._place(results))

    def _place(self, results: Results) -> str:
        return "." if len(self.parts) == 1 else f"{file_name(results.name)}.report"

    def _overview(self) -> tuple[list[Cells], list[str]]:
        failures = [sentence for results in self.parts for sentence in results.failures()]
        if swept_keys(self.parts):
            table = self.tabulate("sweep")
            return [table.cells], table.paragraphs
        if len(self.parts) == 1:
            summary = tables.summary_cells(tables.summary_frame(self.parts[0]))
            return [summary], remarks(self.parts[0]) + failures
        shown = [
            tables.score_table(self._ranking),
            tables.as_cells(tables.rank_frame(self._ranking)),
        ]
        return shown, self._ranking.sentences() + caveats(self.parts) + failures

    def __repr__(self) -> str:
        shown, sentences = self._overview()
        return "\n\n".join([*map(as_text, shown), "\n".join(sentences)])

    def _repr_html_(self) -> str:
        shown, sentences = self._overview()
        return "".join([*map(as_html, shown), *(f"<p>{html.escape(s)}</p>" for s in sentences)])


def _members(kind: str, given: Names, configs: dict[str, str | None]) -> list[str]:
    """Return the names that are given, or that a sweep made of a config that is given."""
    valid = list(dict.fromkeys([*configs, *filter(None, configs.values())]))
    wanted = _names(kind, given, valid)
    found = (name for want in wanted for name, config in configs.items() if want in (name, config))
    return list(dict.fromkeys(found))


def _names(kind: str, given: Names, known: list[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))
    if given is not None and not names:
        raise UsageError(f"The list names no {kind.removesuffix(' named')}.")
    for name in names:
        check_name(kind, name, known)
    return names
