"""The report across data sets: a page, its tables, and the diagram of ranks."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from acdl._utils.files import write_text
from acdl.experiment.metrics.results import RESULT_COLUMNS, all_fits
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.canvas import (
    COLUMN,
    SMALLEST,
    Canvas,
    as_typed,
    folded,
    house_style,
    save_figure,
    save_pages,
)
from acdl.experiment.reporting.curves import frame, legend
from acdl.experiment.reporting.formats import (
    Bold,
    as_markdown,
    markdown_page,
    markdown_text,
)
from acdl.experiment.reporting.gaps import LEVEL, ablations_across
from acdl.experiment.reporting.paper_tables import (
    PaperTable,
    drafters_of,
    sections,
    write_paper_tables,
)
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.reporting.remarks import caveats, unequal_preprocessing
from acdl.experiment.reporting.report import TIMING_COLUMNS
from acdl.experiment.reporting.styles import styles_of

_COLUMNS = """\
- **Mean rank**: on each data set the best method has rank 1, and tied methods share their ranks.
- **Best on**: the number of data sets on which no method did better.
- **Mean %**, **Median %**: of a method's scores over the data sets.
- **Median numbers**: how many fitted numbers its models need to predict.
- **Wins**, **Ties**, **Losses**: data sets on which it beat, equalled or trailed the method whose
  cells are empty.
- **p, Holm**: of Wilcoxon's test against that method, corrected for the number of tests.
"""


def write_across(
    ranking: Ranking,
    names: Sequence[str],
    target: Path,
    links: dict[str, str],
    preface: str = "",
    own: Sequence[PaperTable] = (),
    lead: Sequence[str] = (),
) -> None:
    """`names` are the methods to draw, and `links` lead from a data set's name to its own page.

    The page begins with the Markdown in `lead`.
    """
    drafts = write_paper_tables(ranking, drafters_of(ranking, is_across=True), target, own)
    scores, ranks = tables.score_table(ranking), drafts["ranks"].cells
    fits = all_fits(ranking.results)
    for name, text in {
        "table": tables.frame_csv(ranking.scores.reset_index(allow_duplicates=True), digits=3),
        "ranks": tables.frame_csv(ranking.figures().reset_index(), digits=3),
        "pairs": tables.frame_csv(ranking.pairs, digits=12),
        "ablations": tables.frame_csv(ablations_across(ranking.results)),
        "results": tables.frame_csv(fits, [*RESULT_COLUMNS, "dataset"]),
        "timings": tables.frame_csv(fits, [*TIMING_COLUMNS, "dataset"]),
    }.items():
        write_text(target / f"{name}.csv", text)
    diagram, numbers = ranks_figure(ranking), numbers_figure(ranking, names)
    for name, figure in (("ranks", diagram), ("numbers", numbers)):
        save_figure(figure, target / f"{name}.png", target / f"{name}.pdf")
    method = (
        f"Test {ranking.metric} in percent, as the mean ± standard deviation over each data "
        "set's splits. Every method has the size and settings that validated best."
    )
    sentences = ranking.sentences() + caveats(ranking.results)
    sheets = _sheet(scores, [method, preface]), _sheet(ranks, sentences)
    save_pages([*sheets, diagram, numbers], target / "report.pdf")
    pages = ", ".join(f"[{markdown_text(name)}]({link})" for name, link in links.items())
    warnings = unequal_preprocessing(ranking.results)
    page = markdown_page(
        "# Across data sets" if ranking.are_independent else "# Across conditions",
        markdown_text(preface),
        *lead,
        *warnings,
        as_markdown(scores),
        method,
        as_markdown(ranks),
        *(markdown_text(sentence) for sentence in sentences if sentence not in warnings),
        "![Mean ranks](ranks.png)",
        "![Mean score against stored numbers](numbers.png)",
        *sections(drafts),
        pages and f"Each data set's page: {pages}.",
        "`acdl report` with `--datasets` draws one data set's curves and gaps.",
        "## Columns",
        _COLUMNS,
    )
    write_text(target / "README.md", page)


@house_style()
def ranks_figure(ranking: Ranking, ax: Any = None) -> Figure:
    """Mean ranks, with a lane for each group of methods that the test cannot tell apart.

    Demšar's (2006) bars span a range of ranks. But by tests of pairs, a method within that range
    may differ from those at its ends. So each method has a row here, at which a bar can break.
    """
    names, groups = ranking.ranked, ranking.groups()
    labels = [folded(title, 0.45 * COLUMN) for title in ranking.titles(names)]
    height = 0.03 + 0.125 * max((label.count("\n") + 1 for label in labels), default=1)
    axes: Any = ax or Canvas(COLUMN, 0.9 + height * len(names)).subplots()
    if not names:
        axes.set_axis_off()
        return axes.figure
    styles, last = styles_of(ranking, names), len(names)
    for row, name in enumerate(names):
        axes.hlines(row, 0.5, last + 0.5, color="0.9", lw=0.6, zorder=0)
        axes.plot(ranking.ranks[name], row, **styles[name] | {"ls": "", "ms": 5}, clip_on=False)
    step = last * min(0.1, 1 / max(len(groups), 1))
    for number, group in enumerate(groups, 1):
        lane = np.full(last, last + 0.5 + number * step)
        rows = [row if name in group else np.nan for row, name in enumerate(names)]
        axes.axvspan(lane[0] - 0.38 * step, lane[0] + 0.38 * step, color="0.92", lw=0)
        axes.plot(lane, rows, color="black", lw=1.2, marker="o", ms=2.6, gid="group")
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=True).tick_values(1, last)
    axes.set_xticks([1, *(tick for tick in ticks if 0.1 * last + 1 < tick <= last)])
    axes.set_yticks(range(last), labels, size=SMALLEST)
    axes.set(xlim=(0.5, last + 0.5 + (len(groups) + 0.5) * step), ylim=(last - 0.4, -0.6))
    axes.set_xlabel("Mean rank; 1 is best", loc="left")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_bounds(0.5, last + 0.5)
    note = (
        f"Methods with a dot in the same grey lane do not differ at {LEVEL:.0%} (Wilcoxon, Holm "
        "over all pairs)."
    )
    if not ranking.can_test(all_pairs=True):
        note = "Too few data sets for any pair to differ."
    write = axes.set_title if ax else axes.figure.suptitle
    as_typed(write(folded(note, 0.95 * COLUMN), size=SMALLEST), *axes.get_yticklabels())
    return axes.figure


@house_style()
def numbers_figure(ranking: Ranking, names: Sequence[str]) -> Figure:
    styles = styles_of(ranking, [name for name in names if name in ranking.ranked])
    figure, figures = Canvas(COLUMN, 2.3), ranking.figures()
    axes: Any = figure.subplots()
    for name, style in styles.items():
        size, score = figures.loc[name, ["median_numbers", "mean"]]
        axes.plot(max(size, 1), score, **style | {"ls": "", "ms": 6})
    frame(axes, "Median of the numbers stored to predict", f"Mean test {ranking.metric} (%)")
    legend(figure, list(axes.lines))
    return figure


@house_style()
def _sheet(table: tables.Table, paragraphs: list[str]) -> Figure:
    """A table and its caption, set without TeX."""
    widths = np.array([0.25 + 0.078 * max(map(len, column)) for column in zip(*table, strict=True)])
    width = max(float(widths.sum()), 6)
    lines = [line for text in paragraphs for line in textwrap.wrap(text, int(14 * width))]
    n_lines = len(table) + len(lines) + 1
    figure = Canvas(width + 0.5, 0.22 * n_lines + 0.3)
    axes = figure.subplots()
    axes.set(xlim=(0, width), ylim=(n_lines, -0.6))
    axes.set_axis_off()
    for y, row in enumerate(table):
        for x, text in zip([0, *widths.cumsum()[1:]], row, strict=True):
            cell = axes.text(x, y, text, in_layout=False, ha="right" if x else "left", va="center")
            if isinstance(text, Bold):  # a number, and the fonts for other scripts have no bold
                cell.set(weight="bold", family=cell.get_fontfamily()[0])
    axes.hlines([-0.5, 0.5, len(table) - 0.5], 0, widths.sum(), color="black", lw=0.7)
    for y, line in enumerate(lines, len(table)):
        axes.text(0, y + 0.5, line, va="center", size=SMALLEST)
    return figure
