"""The report across data sets: a page, its tables, and the critical-difference diagram."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from acdl._files import write_text
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.canvas import Canvas, house_style, save_figure, save_pages
from acdl.experiment.reporting.curves import frame, styles_of
from acdl.experiment.reporting.formats import (
    Bold,
    as_csv,
    as_latex,
    as_markdown,
    markdown_page,
    markdown_text,
)
from acdl.experiment.reporting.significance import LEVEL
from acdl.experiment.reporting.standings import Standings

_COLUMNS = """\
- **Mean rank**: on each data set the best method has rank 1, and tied methods share their ranks.
- **Best on**: the number of data sets on which no method did better.
- **Mean %**, **Median %**: of a method's scores over the data sets.
- **Median numbers**: how many fitted numbers its models read to predict.
- **Wins**, **Ties**, **Losses**: data sets on which it beat, equalled or trailed the first method.
- **p, Holm**: of Wilcoxon's test against the first method, corrected for all pairs.
"""


def write_across(
    standings: Standings, target: Path, links: dict[str, str] | None = None, preface: str = ""
) -> None:
    """`links` leads from a data set's name to its own report."""
    scores, ranks = standings.score_table(), standings.rank_table()
    for name, table in (("table", scores), ("ranks", ranks)):
        write_text(target / f"{name}.md", as_markdown(table))
        write_text(target / f"{name}.tex", as_latex(table))
    _write_data(standings, target)
    diagram, numbers = ranks_figure(standings), numbers_figure(standings)
    for name, figure in (("ranks", diagram), ("numbers", numbers)):
        save_figure(figure, target / f"{name}.png", target / f"{name}.pdf")
    method = (
        f"Test {standings.metric} in percent, as the mean ± standard deviation over each data "
        "set's splits. Every method stands at the size and settings that validated best."
    )
    first = _sheet(scores, [method, preface]), _sheet(ranks, standings.verdicts())
    save_pages([*first, diagram, numbers], target / "report.pdf")
    own = ", ".join(f"[{markdown_text(name)}]({link})" for name, link in (links or {}).items())
    page = markdown_page(
        "# Across data sets",
        markdown_text(preface),
        as_markdown(scores),
        method,
        as_markdown(ranks),
        *map(markdown_text, standings.verdicts()),
        "![Mean ranks](ranks.png)",
        "![Mean score against stored numbers](numbers.png)",
        "[results.csv](results.csv) has a row per fit, and [pairs.csv](pairs.csv) a row per pair "
        "of methods. [report.pdf](report.pdf) has these tables and figures.",
        own and f"Each data set's report: {own}.",
        "## Columns",
        _COLUMNS,
    )
    write_text(target / "README.md", page)


def _write_data(standings: Standings, target: Path) -> None:
    names = [outcome.experiment.name for outcome in standings.outcomes]
    scores = standings.scores(standings.shown).round(3).tolist()
    rows = [
        [n, *(None if np.isnan(s) else s for s in row)]
        for n, row in zip(names, scores, strict=True)
    ]
    write_text(target / "table.csv", as_csv([["dataset", *standings.shown], *rows]))
    figures = {key: np.round(values, 3).tolist() for key, values in standings.figures().items()}
    ranks = zip(standings.ranked, *figures.values(), strict=True)
    write_text(target / "ranks.csv", as_csv([["method", *figures], *ranks]))
    write_text(target / "pairs.csv", as_csv(standings.pair_rows()))
    for file, keys in (("results", tables.RESULT_COLUMNS), ("timings", tables.TIMING_COLUMNS)):
        rows = [
            [*row, outcome.experiment.name]
            for outcome in standings.outcomes
            for row in tables.flat(outcome, keys)[1:]
        ]
        write_text(target / f"{file}.csv", as_csv([["method", *keys, "dataset"], *rows]))


@house_style()
def ranks_figure(standings: Standings) -> Figure:
    """Demšar's (2006) diagram, with the bars from the corrected pairwise tests."""
    from scikit_posthocs import critical_difference_diagram

    titles, n_data = standings.titles(standings.ranked), len(standings.outcomes)
    figure = Canvas(8, 1.6 + 0.22 * len(titles))
    axes = figure.subplots()
    if not titles:
        axes.set_axis_off()
        return figure
    p_values = np.ones((len(titles),) * 2)
    for pair in standings.pairs:
        p_values[pair.first, pair.second] = p_values[pair.second, pair.first] = pair.p_holm
    styles = styles_of(standings.methods, standings.outcomes[0].experiment.highlight)
    colours = [styles[name]["color"] for name in standings.ranked]
    critical_difference_diagram(
        pd.Series(standings.ranks.values(), titles),
        pd.DataFrame(p_values, titles, titles),
        ax=axes,
        label_fmt_left="{label} ({rank:.2f}) ",
        label_fmt_right=" ({rank:.2f}) {label}",
        color_palette=dict(zip(titles, colours, strict=True)),
        crossbar_props={"marker": "o", "markersize": 4},
    )
    bars = f"A bar joins methods that do not differ at {LEVEL:.0%} (Wilcoxon, Holm)."
    caveat = bars if standings.can_test_pairs else "These are too few for any pair to differ."
    figure.suptitle(
        f"Mean rank on {n_data} data set{'s' * (n_data > 1)}; 1 is best. {caveat}", size=9
    )
    return figure


@house_style()
def numbers_figure(standings: Standings) -> Figure:
    figure = Canvas(8, 4.5)
    axes = figure.subplots()
    styles = styles_of(standings.methods, standings.outcomes[0].experiment.highlight)
    figures = standings.figures()
    for name, size, score in zip(
        standings.ranked, figures["median_numbers"], figures["mean"], strict=True
    ):
        axes.plot(max(size, 1), score, ls="", ms=3 * styles[name]["lw"] + 4, **styles[name])
    frame(axes, "numbers")
    axes.set_xlabel(f"{axes.get_xlabel()}, median over the data sets")
    axes.set_ylabel(f"Test {standings.metric} (%), mean over the data sets")
    if standings.ranked:
        figure.legend(loc="outside right center", frameon=False)
    return figure


@house_style()
def _sheet(table: tables.Table, paragraphs: list[str]) -> Figure:
    """A table and its caption, set without TeX."""
    widths = np.array([0.25 + 0.078 * max(map(len, column)) for column in zip(*table, strict=True)])
    width = max(float(widths.sum()), 6)
    lines = [line for text in paragraphs for line in textwrap.wrap(text, int(15 * width))]
    n_lines = len(table) + len(lines) + 1
    figure = Canvas(width + 0.5, 0.22 * n_lines + 0.3)
    axes = figure.subplots()
    axes.set(xlim=(0, width), ylim=(n_lines, -0.6))
    axes.set_axis_off()
    for y, row in enumerate(table):
        for x, text in zip([0, *widths.cumsum()[1:]], row, strict=True):
            weight = "bold" if isinstance(text, Bold) else "normal"
            axes.text(x, y, text, ha="right" if x else "left", va="center", weight=weight)
    axes.hlines([-0.5, 0.5, len(table) - 0.5], 0, widths.sum(), color="black", lw=0.7)
    for y, line in enumerate(lines, len(table)):
        axes.text(0, y + 0.5, line, va="center", size=8)
    return figure
