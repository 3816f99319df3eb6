"""Write a report's page, tables and figures: for one data set, or across several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from acdl._utils.files import write_json, write_text
from acdl.experiment.metrics.folder import file_name
from acdl.experiment.metrics.results import KEYS, RESULT_COLUMNS, TIMES, Results, all_fits
from acdl.experiment.reporting import figures, tables
from acdl.experiment.reporting.canvas import save_figure, save_pages
from acdl.experiment.reporting.csv_tables import frame_csv
from acdl.experiment.reporting.formats import as_csv, as_markdown, markdown_page, markdown_text
from acdl.experiment.reporting.gaps import ablations, ablations_across
from acdl.experiment.reporting.paper_tables import PaperTable, write_paper_tables
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.reporting.remarks import caveats, remarks, unequal_preprocessing
from acdl.experiment.reporting.styles import leading

_TIMING_COLUMNS = [*KEYS, *TIMES, "step"]
_GLOSSARY_ACROSS = """\
- **Mean rank**: on each data set the best method has rank 1, and tied methods share their ranks.
- **Best on**: the number of data sets on which no method did better.
- **Mean %**, **Median %**: of a method's scores over the data sets.
- **Median numbers**: how many fitted numbers its models need to predict.
- **Wins**, **Ties**, **Losses**: data sets on which it beat, equalled or trailed the method whose
  cells are empty.
- **p, Holm**: of Wilcoxon's test against that method, corrected for the number of tests.
"""


def write_report(
    results: Results,
    target: Path,
    names: Sequence[str] | None = None,
    pictures: Path | None = None,
    custom_tables: Sequence[PaperTable] = (),
    bands: bool = True,
    intro: Sequence[str] = (),
) -> None:
    """Write one data set's report into `target`, drawing the methods in `names`.

    If a folder is given for `pictures`, only the highlighted methods' confusion matrices and atoms
    are drawn, and they go there. The Markdown in `intro` goes before the page's figures.
    """
    ranking = Ranking([results])
    names = leading(ranking) if names is None else names
    for name, x in (("accuracy", "atoms"), ("numbers", "numbers")):
        figure = figures.curves_figure(ranking, names, x, bands=bands)
        save_figure(figure, target / f"{name}.png", target / f"{name}.pdf")
    files = _draw_pictures(results, ranking.highlight if pictures else names, pictures or target)
    curves = [
        *intro,
        "![Accuracy against dictionary size](accuracy.png)\n"
        "![Accuracy against stored numbers](numbers.png)",
        "A star marks the size that a method chose, and the grey steps the Pareto front. "
        "`acdl report --methods` draws other methods.",
    ]
    links = [
        f"![{markdown_text(file.stem)}]({file.relative_to(target).as_posix()})" for file in files
    ]
    write_tables(results, target, curves, ["## Pictures", *links] if links else [], custom_tables)


def write_tables(
    results: Results,
    target: Path,
    after_summary: Sequence[str] = (),
    at_end: Sequence[str] = (),
    custom_tables: Sequence[PaperTable] = (),
) -> None:
    """Write one data set's tables and its page, which takes further Markdown at two places."""
    paper_tables = write_paper_tables(Ranking([results]), False, target, custom_tables)
    summary = tables.summary_cells(paper_tables["summary"].frame)
    sizes = tables.as_cells(paper_tables["table"].frame)
    write_text(target / "summary.csv", as_csv(summary))
    write_text(target / "table.csv", as_csv(sizes))
    write_text(target / "ablations.csv", frame_csv(ablations(results)))
    write_text(target / "results.csv", frame_csv(results.fits[RESULT_COLUMNS]))
    write_text(target / "timings.csv", frame_csv(results.fits[_TIMING_COLUMNS]))
    write_text(target / "per_class.csv", frame_csv(results.per_class()))
    write_text(target / "curves.csv", frame_csv(results.curves()))
    write_json(target / "metrics.json", results.metrics())
    glossary = (
        f"- **{column.heading}**: {column.meaning}.\n"
        for column in tables.COLUMNS.values()
        if column.meaning and column.heading in (*summary[0], *sizes[0])
    )
    warnings = unequal_preprocessing([results])
    page = markdown_page(
        f"# {markdown_text(results.dataset.title)}",
        *warnings,
        # The page is committed, and times would change it on every run.
        as_markdown(tables.summary_cells(paper_tables["summary"].frame, with_times=False)),
        *(markdown_text(remark) for remark in remarks(results) if remark not in warnings),
        *after_summary,
        *_further_sections(paper_tables),
        "## Every size",
        as_markdown(sizes),
        *map(markdown_text, paper_tables["table"].notes),
        "## Columns",
        "".join(glossary),
        *at_end,
    )
    write_text(target / "README.md", page)


def _further_sections(paper_tables: dict[str, PaperTable]) -> list[str]:
    """Return a section for each table with rows, but for the first two, which a page lays out."""
    return [
        f"## {name.capitalize()}\n\n{replace(table, caveats=()).to_markdown()}"
        for name, table in list(paper_tables.items())[2:]
        if not table.frame.empty
    ]


def _draw_pictures(results: Results, names: Sequence[str], folder: Path) -> list[Path]:
    """Draw each method's confusion matrix, and its atoms if they are images. Return the files."""
    files = []
    folder.mkdir(exist_ok=True)
    for name in names:
        fits = results.selected_fits(name).dropna(subset="predicted")
        if fits.empty:
            continue
        title = results.methods[name].full_title
        size = tables.number(results.selected["size"][name])
        heading = f"{title}, {size} atoms" if size else title
        y_true = [results.splits[split].labels for split in fits.split]
        classes = results.dataset.classes
        drawn = {"confusion": figures.confusion_figure(y_true, [*fits.predicted], classes, heading)}
        if (atoms := fits.atoms.iloc[0]) is not None:
            shape = results.dataset.settings["image_shape"]
            drawn["atoms"] = figures.atoms_figure(atoms.reshape(-1, *shape), title)
        for kind, figure in drawn.items():
            files.append(folder / f"{kind}_{file_name(name)}.png")
            save_figure(figure, files[-1])
    return files


def write_across(
    ranking: Ranking,
    names: Sequence[str],
    target: Path,
    links: dict[str, str],
    preface: str = "",
    custom_tables: Sequence[PaperTable] = (),
    intro: Sequence[str] = (),
) -> None:
    """Write the report across data sets into `target`, drawing the methods in `names`.

    `links` lead from a data set's name to its page. The page begins with the Markdown in `intro`.
    """
    paper_tables = write_paper_tables(ranking, True, target, custom_tables)
    fits = all_fits(ranking.results)
    for name, text in {
        "table": frame_csv(ranking.scores.reset_index(allow_duplicates=True), digits=3),
        "ranks": frame_csv(ranking.summary().reset_index(), digits=3),
        "pairs": frame_csv(ranking.pairs, digits=12),
        "ablations": frame_csv(ablations_across(ranking.results)),
        "results": frame_csv(fits[[*RESULT_COLUMNS, "dataset"]]),
        "timings": frame_csv(fits[[*_TIMING_COLUMNS, "dataset"]]),
    }.items():
        write_text(target / f"{name}.csv", text)
    drawn = {
        "ranks": figures.ranks_figure(ranking),
        "numbers": figures.numbers_figure(ranking, names),
    }
    for name, figure in drawn.items():
        save_figure(figure, target / f"{name}.png", target / f"{name}.pdf")
    scores = tables.score_table(ranking)
    ranks = tables.as_cells(paper_tables["ranks"].frame)
    protocol = (
        f"Test {ranking.metric} in percent, as the mean ± standard deviation over each data "
        "set's splits. Every method has the size and settings that validated best."
    )
    notes = ranking.sentences() + caveats(ranking.results)
    sheets = figures.table_figure(scores, [protocol, preface]), figures.table_figure(ranks, notes)
    save_pages([*sheets, *drawn.values()], target / "report.pdf")
    pages = ", ".join(f"[{markdown_text(name)}]({link})" for name, link in links.items())
    warnings = unequal_preprocessing(ranking.results)
    page = markdown_page(
        "# Across data sets" if ranking.are_independent else "# Across conditions",
        markdown_text(preface),
        *intro,
        *warnings,
        as_markdown(scores),
        protocol,
        as_markdown(ranks),
        *(markdown_text(note) for note in notes if note not in warnings),
        "![Mean ranks](ranks.png)",
        "![Mean score against stored numbers](numbers.png)",
        *_further_sections(paper_tables),
        f"Each data set's page: {pages}." if pages else "",
        "`acdl report` with `--datasets` draws one data set's curves and gaps.",
        "## Columns",
        _GLOSSARY_ACROSS,
    )
    write_text(target / "README.md", page)
