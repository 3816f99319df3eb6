"""The tables that go into a paper: their default columns, their captions, and their macros."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from acdl._utils.errors import UsageError
from acdl._utils.files import hash_json, write_text
from acdl.experiment.metrics.results import Results
from acdl.experiment.metrics.sweeps import job_keys, swept_keys
from acdl.experiment.records import short_key
from acdl.experiment.reporting import formats, tables
from acdl.experiment.reporting.formats import Bold, Cells
from acdl.experiment.reporting.gaps import unpaired_variants
from acdl.experiment.reporting.latex import Macros, as_latex, as_macros, fits_page
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.reporting.remarks import caveats
from acdl.experiment.reporting.tables import BEST, COLUMNS, Column
from acdl.experiment.scores import METRIC_NAMES

_SELECTION = "Settings and sizes were chosen on validation data."


@dataclass(frozen=True, repr=False, eq=False)
class PaperTable:
    """A table with a caption. Markdown, LaTeX and the data frame all show the same cells."""

    name: str
    label: str
    frame: pd.DataFrame  # of text, with every column that the table can show
    name_columns: list[str]  # those that name a row
    columns: list[str]  # those that are shown after them
    spec: Mapping[str, Column]
    protocol: str  # the beginning of the caption
    bold_meaning: str = ""  # its end, if a bold cell is shown
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()  # further notes, which a page gives once for all its tables
    group_starts: Sequence[int] = ()  # the positions of the rows that get a rule above them
    macros: Macros = field(default_factory=dict)
    narrower: "PaperTable | None" = None  # takes its place if it is wider than a page
    transpose: bool = False
    custom_caption: str | None = None

    @property
    def available_columns(self) -> list[str]:
        return [key for key in tables.filled_columns(self.frame) if key not in self.name_columns]

    def arranged(
        self,
        columns: Sequence[str] | None = None,
        transpose: bool = False,
        caption: str | None = None,
        label: str | None = None,
    ) -> "PaperTable":
        """Return the table with the options of `Comparison.tabulate`, fitted to a page's width."""
        if label and not re.fullmatch(r"[A-Za-z0-9:._/+-]+", label):
            raise UsageError(f"A label can hold letters, digits and :._/+- only, unlike {label!r}.")
        table = replace(
            self,
            columns=list(columns or self.columns),
            transpose=transpose,
            custom_caption=caption,
            label=self.label if label is None else label,
        )
        if self.narrower and not fits_page(table.cells):
            return self.narrower.arranged(columns, transpose, caption, label)
        return table

    @property
    def cells(self) -> Cells:
        cells = tables.as_cells(self.frame, [*self.name_columns, *self.columns], self.spec)
        if not self.transpose:
            return cells
        n_names = len(self.name_columns)
        rows = ([": ".join(row[:n_names]), *row[n_names:]] for row in cells)
        return [list(column) for column in zip(*rows, strict=True)]

    @property
    def caption(self) -> str:
        if self.custom_caption is not None:
            return self.custom_caption
        sentences = [self.protocol, *(self.spec[key].caption for key in self.columns)]
        if any(isinstance(cell, Bold) for row in self.cells for cell in row):
            sentences.append(self.bold_meaning)
        return " ".join(filter(None, sentences))

    @property
    def paragraphs(self) -> list[str]:
        return [self.caption, *self.notes, *self.caveats]

    def to_frame(self) -> pd.DataFrame:
        """Return the cells as text, under their headings."""
        headings, *rows = self.cells
        return pd.DataFrame(rows, columns=headings)

    def to_markdown(self) -> str:
        table = formats.as_markdown(self.cells) if self.cells[1:] else ""
        return formats.markdown_page(table, *map(formats.markdown_text, self.paragraphs))

    def to_latex(self) -> str:
        """Return the table as LaTeX, which needs the packages booktabs and graphicx."""
        cells = self.cells
        if not cells[1:]:
            return "% This table has no rows.\n"
        caption, *notes = self.paragraphs
        if self.transpose:
            return as_latex(cells, caption, self.label, notes)
        rules = [position + 1 for position in self.group_starts]  # the headings are row 0
        return as_latex(cells, caption, self.label, notes, len(self.name_columns), rules)

    def __repr__(self) -> str:
        return "\n".join([formats.as_text(self.cells), "", *self.paragraphs])

    def _repr_html_(self) -> str:
        paragraphs = (f"<p>{html.escape(text)}</p>" for text in self.paragraphs)
        return "".join([formats.as_html(self.cells), *paragraphs])


def _table(
    name: str, ranking: Ranking, frame: pd.DataFrame, columns: list[str], protocol: str
) -> PaperTable:
    """Return a table with a row per method, which shows those `columns` that are not empty."""
    filled = tables.filled_columns(frame)
    return PaperTable(
        name,
        _label(name, ranking, names_dataset=len(ranking.results) == 1),
        frame,
        name_columns=["dataset", "method"] if "dataset" in filled else ["method"],
        columns=[key for key in columns if key in filled],
        spec=COLUMNS,
        protocol=protocol,
        caveats=caveats(ranking.results),
    )


def _label(name: str, ranking: Ranking, names_dataset: bool) -> str:
    """Return a label that no table of another data set or sweep in the article has."""
    scope = ranking.results[0].name if names_dataset else ""
    if keys := swept_keys(ranking.results):
        datasets = dict.fromkeys(results.dataset.config_name for results in ranking.results)
        others = (short_key(key) for key in keys if key not in ("method", "dataset"))
        scope = "-".join([*datasets, *others])
    safe_scope = re.sub(r"[^A-Za-z0-9_+-]", "", scope)
    if safe_scope != scope:
        safe_scope += hash_json(scope)[:6]
    return ":".join(filter(None, ["tab", safe_scope, name]))


def _spec_with_caption(key: str, caption: str) -> dict[str, Column]:
    return COLUMNS | {key: COLUMNS[key]._replace(caption=caption)}


def _macros(frame: pd.DataFrame) -> Macros:
    """Return each row's cells by its data set and method, with means and deviations apart."""
    macros: Macros = {}
    for row_id, row in zip(frame.index, frame.to_dict("records"), strict=True):
        values = {"title": row.pop("method")} if "method" in row else {}
        for key, text in row.items():
            values[key], _, values[f"{key}_sd"] = text.partition(" ± ")
        macros[row_id] = values
    return macros


def _protocol(results: Results, selection: str = _SELECTION) -> str:
    dataset = results.dataset
    start = f"Test {METRIC_NAMES[dataset.metric]} in percent on {dataset.title}."
    return " ".join(filter(None, [start, dataset.description, selection]))


def _protocol_across(ranking: Ranking, score: str = "mean ± standard deviation") -> str:
    counts = [results.n_splits for results in ranking.results]
    count = " to ".join(map(str, sorted({min(counts), max(counts)})))
    spread = "on one split" if count == "1" else f"as the {score} over {count} splits"
    where = ranking.one_dataset.title if ranking.one_dataset else "each data set"
    return f"Test {ranking.metric} in percent, {spread} of {where}. {_SELECTION}"


def _summary(ranking: Ranking) -> PaperTable:
    [results] = ranking.results
    metric = results.dataset.metric
    frame = tables.summary_frame(results)
    winners = list(frame.method[[isinstance(cell, Bold) for cell in frame[metric]]])
    macros = _macros(frame)
    macros[results.name, ""] = {
        "title": results.dataset.title,
        "splits": str(results.n_splits),
        "best": " and ".join(filter(None, [", ".join(winners[:-1]), *winners[-1:]])),
    }
    table = _table("summary", ranking, frame, ["atoms", "numbers", metric], _protocol(results))
    return replace(table, bold_meaning=f"Bold marks the best mean {ranking.metric}.", macros=macros)


def _sizes(ranking: Ranking) -> PaperTable:
    [results] = ranking.results
    frame, notes = tables.size_frame(results)
    columns = ["asked", "atoms", results.dataset.metric, "note"]
    protocol = _protocol(results, "At each size, settings were chosen on validation data.")
    numbered = [f"Note {number}: {note}" for number, note in enumerate(notes, 1)]
    return replace(_table("table", ranking, frame, columns, protocol), notes=numbered)


def _ablations(ranking: Ranking) -> PaperTable:
    parts = ranking.results
    frame, group_starts = tables.ablation_frame(ranking)
    protocol = _protocol_across(ranking) if len(parts) > 1 else _protocol(parts[0])
    protocol = "There are no ablations." if frame.empty else f"Ablations. {protocol}"
    unpaired = list(dict.fromkeys(name for results in parts for name in unpaired_variants(results)))
    listed = "; ".join(ranking.titles(unpaired))
    notes = [f"No gap, for lack of a result or of the full method: {listed}."] if unpaired else []
    shown = frame.index.unique("name")
    variants = frame.iloc[[row for row in range(len(frame)) if row not in group_starts]]
    return replace(
        _table("ablations", ranking, frame, [parts[0].dataset.metric, "gap", "interval"], protocol),
        spec=_spec_with_caption("gap", "Gap: a variant's points ahead of the full method."),
        notes=notes,
        caveats=caveats([results.keeping(shown) for results in parts]),
        group_starts=group_starts,
        macros=_macros(variants.filter(["gap", "interval", "p"]).add_prefix("ablation_")),
    )


def _preprocessing(ranking: Ranking) -> PaperTable:
    [results] = ranking.results
    frame = tables.preprocessing_frame(results)
    sizes = "Each method has ACDL's size, without preprocessing and with what validation chose."
    protocol = _protocol(results, sizes)
    if frame.empty:
        protocol = "No method was also run without preprocessing."
    table = _table("preprocessing", ranking, frame, ["without", "with", "gain"], protocol)
    return replace(table, caveats=())


def _scores(ranking: Ranking) -> PaperTable:
    """Return the table with a row per data set, whose columns are the methods' names."""
    methods = list(ranking.scores)
    keys = ["", *methods]  # the first column, of titles, has a key that is no method's name
    macros: Macros = {}
    for results in ranking.results:
        macros[results.name, ""] = {"title": results.dataset.title}
        metric = results.dataset.metric
        for means in results.selected.itertuples():
            mean, _, deviation = tables.percent(means, results.score).partition(" ± ")
            macros[results.name, means.method] = {metric: mean, f"{metric}_sd": deviation}
    headings, *rows = tables.score_table(ranking, ranking.dataset_titles())
    _, *brief_rows = tables.score_table(ranking, ranking.dataset_titles(), is_brief=True)
    where = ", on each data set and overall" if ranking.are_independent else " in each row"
    table = PaperTable(
        "table",
        _label("table", ranking, names_dataset=False),
        pd.DataFrame(rows, columns=keys, dtype=object),
        name_columns=keys[:1],
        columns=methods,
        spec=dict(zip(keys, map(Column, headings), strict=True)),
        protocol=_protocol_across(ranking),
        bold_meaning=f"Bold marks the best of all {len(methods)} methods{where}.",
        caveats=caveats(ranking.results),
        group_starts=[len(ranking.results)],
        macros=macros,
    )
    brief_frame = pd.DataFrame(brief_rows, columns=keys, dtype=object)
    brief = replace(table, frame=brief_frame, protocol=_protocol_across(ranking, "mean"))
    return replace(table, narrower=brief)


def _ranks(ranking: Ranking) -> PaperTable:
    frame = tables.rank_frame(ranking)
    n_datasets = len(ranking.results)
    datasets = "one data set" if n_datasets == 1 else f"{n_datasets} data sets"
    protocol = f"Mean ranks in test {ranking.metric} over {datasets}; 1 is best. {_SELECTION}"
    if len(frame) > 1:
        protocol += f" Comparisons are with {frame.method['', ranking.reference]}."
    macros = _macros(frame) | {("", ""): {"datasets": str(n_datasets)}}
    return replace(
        _table("ranks", ranking, frame, ["mean_rank", "wins", "ties", "losses", "p"], protocol),
        label=_label("ranks", ranking, names_dataset=False),
        spec=_spec_with_caption("p", "p is of Wilcoxon's exact test, with Holm's correction."),
        notes=ranking.sentences(),
        # These name no data set, so a sweep's would clash with the study's in one article.
        macros=macros if ranking.are_independent else {},
    )


def _sweep(ranking: Ranking) -> PaperTable:
    frame = tables.sweep_frame(ranking.results)
    methods = ranking.methods.values()
    titles = {method.swept["method"]: method.title for method in methods if method.swept}
    frame["method"] = [titles.get(name, name) for name in frame.method]
    keys = job_keys(ranking.results)
    spec = _spec_with_caption("gap", "Gap: points ahead of the best under the same conditions.")
    best_rows = [row for row, (_, name) in enumerate(frame.index) if name == BEST]
    protocol = _protocol_across(ranking)
    if best_rows:
        protocol += " The best is chosen on each split by its own validation."
    columns = ["atoms", "validation", ranking.results[0].dataset.metric, "note"]
    table = replace(
        _table("sweep", ranking, frame, columns, protocol),
        name_columns=keys,
        spec=spec | {key: Column(short_key(key)) for key in keys if key != "method"},
        group_starts=[row + 1 for row in best_rows],
    )
    return replace(table, macros=_macros(frame[table.available_columns]))


def table_builders(ranking: Ranking, is_across: bool) -> dict[str, Callable[[Ranking], PaperTable]]:
    """Return what builds each table of a report, by the name of its files, the main one first."""
    builders: dict[str, Callable[[Ranking], PaperTable]]
    if is_across:
        builders = {"table": _scores, "ranks": _ranks, "ablations": _ablations}
    else:
        builders = {"summary": _summary, "table": _sizes, "ablations": _ablations}
        builders["preprocessing"] = _preprocessing
    if swept_keys(ranking.results):
        builders["sweep"] = _sweep
    return builders


def write_paper_tables(
    ranking: Ranking, is_across: bool, target: Path, custom_tables: Sequence[PaperTable] = ()
) -> dict[str, PaperTable]:
    """Write a report's tables as Markdown and LaTeX, with their macros, and return them by name.

    A custom table is written in place of the default one with its name.
    """
    defaults = {name: build(ranking) for name, build in table_builders(ranking, is_across).items()}
    custom = {table.name: table for table in custom_tables}
    macros: Macros = {}
    for name, default in defaults.items():
        table = custom.get(name) or default.arranged()
        write_text(target / f"{name}.md", table.to_markdown())
        write_text(target / f"{name}.tex", table.to_latex())
        for row_id, values in default.macros.items():
            macros.setdefault(row_id, {}).update(values)
    write_text(target / "macros.tex", as_macros(macros))
    return defaults
