"""One data set's report: a page, its tables and its figures."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from acdl._utils.files import write_json, write_text
from acdl._utils.types import Array
from acdl.experiment.metrics.folder import file_name
from acdl.experiment.metrics.results import KEYS, RESULT_COLUMNS, TIMES, Results
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.canvas import Canvas, house_style, save_figure
from acdl.experiment.reporting.curves import curves_figure
from acdl.experiment.reporting.formats import (
    as_csv,
    as_markdown,
    markdown_page,
    markdown_text,
)
from acdl.experiment.reporting.gaps import ablations
from acdl.experiment.reporting.paper_tables import (
    PaperTable,
    drafters_of,
    sections,
    write_paper_tables,
)
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.reporting.remarks import remarks, unequal_preprocessing
from acdl.experiment.reporting.styles import leading

TIMING_COLUMNS = [*KEYS, *TIMES, "step"]


def write_report(
    results: Results,
    target: Path,
    names: Sequence[str] | None = None,
    pictures: Path | None = None,
    own: Sequence[PaperTable] = (),
    bands: bool = True,
    lead: Sequence[str] = (),
) -> None:
    """`names` are the methods to draw. A folder for `pictures` gets the highlighted ones' only.

    The Markdown in `lead` goes before the page's figures.
    """
    ranking = Ranking([results])
    names = leading(ranking) if names is None else names
    for name, x in (("accuracy", "atoms"), ("numbers", "numbers")):
        figure = curves_figure(ranking, names, x, bands=bands)
        save_figure(figure, target / f"{name}.png", target / f"{name}.pdf")
    (pictures or target).mkdir(exist_ok=True)
    drawn = _draw_pictures(results, ranking.highlight if pictures else names, pictures or target)
    figures = [
        *lead,
        "![Accuracy against dictionary size](accuracy.png)\n"
        "![Accuracy against stored numbers](numbers.png)",
        "A star marks the size that a method chose, and the grey steps the Pareto front. "
        " `acdl report --methods` draws other methods.",
    ]
    links = [
        f"![{markdown_text(file.stem)}]({file.relative_to(target).as_posix()})" for file in drawn
    ]
    write_tables(results, target, figures, ["## Pictures", *links] if links else [], own)


def write_tables(
    results: Results,
    target: Path,
    figures: Sequence[str] = (),
    end: Sequence[str] = (),
    own: Sequence[PaperTable] = (),
) -> None:
    ranking = Ranking([results])
    drafts = write_paper_tables(ranking, drafters_of(ranking, is_across=False), target, own)
    short, long = tables.summary(drafts["summary"].rows), drafts["table"].cells
    for name, table in (("summary", short), ("table", long)):
        write_text(target / f"{name}.csv", as_csv(table))
    write_text(target / "ablations.csv", tables.frame_csv(ablations(results)))
    write_text(target / "results.csv", tables.frame_csv(results.fits, RESULT_COLUMNS))
    write_text(target / "timings.csv", tables.frame_csv(results.fits, TIMING_COLUMNS))
    write_text(target / "per_class.csv", tables.frame_csv(results.per_class()))
    write_text(target / "curves.csv", tables.frame_csv(results.curves()))
    write_json(target / "metrics.json", results.metrics())
    # The page is committed, and times would change it on every run.
    untimed = tables.summary(drafts["summary"].rows, with_times=False)
    meanings = (
        f"- **{heading}**: {meaning}.\n"
        for heading, meaning in tables.COLUMNS.values()
        if meaning and heading in short[0] + long[0]
    )
    warnings = unequal_preprocessing([results])
    page = markdown_page(
        f"# {markdown_text(results.dataset.title)}",
        *warnings,
        as_markdown(untimed),
        *(markdown_text(remark) for remark in remarks(results) if remark not in warnings),
        *figures,
        *sections(drafts),
        "## Every size",
        as_markdown(long),
        *map(markdown_text, drafts["table"].notes),
        "## Columns",
        "".join(meanings),
        *end,
    )
    write_text(target / "README.md", page)


def _draw_pictures(results: Results, names: Sequence[str], folder: Path) -> list[Path]:
    drawn, classes = [], results.dataset.classes
    for name in names:
        is_own = (results.fits.method == name) & results.fits.headline
        own = results.fits[is_own].dropna(subset="predicted")
        if own.empty:
            continue
        title, size = (
            results.methods[name].full_title,
            tables.number(results.selected["size"][name]),
        )
        truth = [results.splits[split].labels for split in own.split]
        heading = f"{title}, {size} atoms" if size else title
        figures = {"confusion": confusion_figure(truth, list(own.predicted), classes, heading)}
        if (atoms := own.atoms.iloc[0]) is not None:
            shape = results.dataset.settings["image_shape"]
            figures["atoms"] = atoms_figure(atoms.reshape(-1, *shape), title)
        for kind, figure in figures.items():
            drawn.append(folder / f"{kind}_{file_name(name)}.png")
            save_figure(figure, drawn[-1])
    return drawn


@house_style()
def confusion_figure(
    truth: list[Array], predicted: list[Array], classes: list[str], title: str
) -> Figure:
    """From each split's test labels and predictions, as positions in `classes`."""
    pairs = np.stack([np.concatenate(truth), np.concatenate(predicted)])
    counts = np.zeros((len(classes),) * 2, int)
    np.add.at(counts, tuple(pairs[:, pairs[1] >= 0]), 1)
    present = np.flatnonzero(counts.any(0) | counts.any(1))
    order = sorted(present, key=lambda c: _natural(classes[c]))
    names, counts = [classes[c] for c in order], counts[np.ix_(order, order)]
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = float(np.clip(1.5 + 0.22 * len(names), 3, 10))
    figure = Canvas(side + 0.8, side)
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, shrink=0.7, label="% of the true class")
    axes.set_title(f"{title}\nTest samples, summed over the splits")
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(names) <= 120:
        shown = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
        size, turn = 8 if len(names) <= 40 else 4.5, 90 if max(map(len, shown)) > 2 else 0
        axes.set_xticks(range(len(names)), shown, rotation=turn, size=size)
        axes.set_yticks(range(len(names)), shown, size=size)
    for row, column in np.argwhere(counts) if len(names) <= 25 else ():
        colour = "white" if shares[row, column] > 50 else "black"
        text = axes.text(column, row, counts[row, column], ha="center", va="center", size=6)
        text.set(color=colour, in_layout=False)
    return figure


def _natural(name: str) -> list[object]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,18})", name))]


@house_style()
def atoms_figure(atoms: Array, title: str) -> Figure:
    shape = atoms.shape[1:]
    n_columns = min(len(atoms), max(10, round((2 * len(atoms)) ** 0.5)))
    n_rows = -(-len(atoms) // n_columns)
    tiles = np.full((n_rows * n_columns, shape[0] + 1, shape[1] + 1), np.nan)
    tiles[: len(atoms), :-1, :-1] = atoms
    sheet = np.block([list(row) for row in tiles.reshape(n_rows, n_columns, *tiles.shape[1:])])
    figure = Canvas(7, 0.5 + 7 * n_rows / n_columns)
    axes = figure.subplots()
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set_title(f"{title}: the first split's {len(atoms)} atoms, by class")
    axes.set_axis_off()
    return figure
