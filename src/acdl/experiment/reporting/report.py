"""One data set's report: a page, its tables and its figures."""

from pathlib import Path

import numpy as np

from acdl._files import write_json, write_text
from acdl.experiment.records import Outcome
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.canvas import save_figure
from acdl.experiment.reporting.curves import curves_figure
from acdl.experiment.reporting.formats import (
    as_csv,
    as_latex,
    as_markdown,
    markdown_page,
    markdown_text,
)
from acdl.experiment.reporting.pictures import atoms_figure, confusion_figure
from acdl.experiment.reporting.summary import METRIC_NAMES, curve, entries, headlines
from acdl.experiment.store.folders import file_name

_OPTIMISTIC = (
    "The extractor saw the labels of all training rows, so validation scores on its features are "
    "optimistic. Test scores are not."
)


def write_report(outcome: Outcome, target: Path, pictures: Path | None = None) -> None:
    """Given a folder for `pictures`, they are drawn only for methods that choose their size."""
    short, (long, notes) = tables.summary(outcome), tables.by_size(outcome)
    numbered = "".join(f"{i}. {markdown_text(note)}\n" for i, note in enumerate(notes, 1))
    for name, table in (("summary", short), ("table", long)):
        write_text(target / f"{name}.csv", as_csv(table))
        write_text(target / f"{name}.tex", as_latex(table))
    write_text(target / "table.md", markdown_page(as_markdown(long), numbered))
    _write_data(outcome, target)
    for name, size in (("accuracy", "size"), ("numbers", "numbers")):
        save_figure(curves_figure([outcome], size), target / f"{name}.png", target / f"{name}.pdf")
    drawn = _draw_pictures(outcome, pictures or target, pictures is None)

    steps = tables.curves_of_settings(outcome)
    shown = [key for key in tables.MEANINGS if key in short[0] + long[0]]
    page = markdown_page(
        f"# {markdown_text(outcome.experiment.title)}",
        as_markdown(short),
        *map(markdown_text, remarks(outcome)),
        "![Accuracy against dictionary size](accuracy.png)",
        "![Accuracy against stored numbers](numbers.png)",
        "## Every size",
        as_markdown(long),
        numbered,
        as_markdown(steps) * (len(steps) > 1),
        "[results.csv](results.csv) has a row per fit, and [timings.csv](timings.csv) its times.",
        "## Columns",
        "".join(f"- **{key}**: {tables.MEANINGS[key]}.\n" for key in shown)
        + _STEP_COLUMNS * (len(steps) > 1),
        "## Pictures" * bool(drawn),
        *(f"![{markdown_text(one.stem)}]({one.relative_to(target).as_posix()})" for one in drawn),
    )
    write_text(target / "README.md", page)


_STEP_COLUMNS = (
    "- **Point**: the setting that gives a method its size, such as ACDL's ε.\n"
    "- **Settings chosen most**: what validation chose there on most splits.\n"
)


def remarks(outcome: Outcome) -> list[str]:
    """How the figures were measured."""
    experiment, layout = outcome.experiment, outcome.layout
    n_splits, metric = layout.n_splits, METRIC_NAMES[experiment.tuning.metric]
    repeats = f"{n_splits} seeds on one split" if layout.same_rows else f"{n_splits} splits"
    test = (
        "a paired t-test over the test samples"
        if layout.same_test
        else ("Nadeau and Bengio's corrected t-test over the splits")
    )
    found = [
        f"{layout.n_train:,} training and {layout.n_test:,} test samples of "
        f"{layout.n_features:,} features. "
        + ("One split." if n_splits == 1 else f"Mean ± standard deviation over {repeats}.")
        + f" Settings, and the size that stands for a method, were chosen by {metric} on "
        f"validation data. Gaps are in {metric}, and judged by {test}.",
        *experiment.notes,
        *[_OPTIMISTIC] * layout.saw_labels,
    ]
    if layout.n_standardised:
        found.append(
            f"On {layout.n_standardised} of {n_splits} splits the columns were standardised, since "
            "that raised the nearest neighbour's validation accuracy."
            + " Methods that scale columns themselves got them as they were."
            * experiment.features.standardise
        )
    if layout.twin_share:
        found.append(
            f"{layout.twin_share:.1%} of the test samples have an identical twin in training, "
            "which favours methods that memorise."
        )
    return found + ([f"Data: {experiment.credit}"] if experiment.credit else [])


def _write_data(outcome: Outcome, target: Path) -> None:
    write_text(target / "results.csv", as_csv(tables.flat(outcome, tables.RESULT_COLUMNS)))
    write_text(target / "timings.csv", as_csv(tables.flat(outcome, tables.TIMING_COLUMNS)))
    points = [
        [name, round(size, 1), round(accuracy, 4), round(spread, 4)]
        for name, result in outcome.results.items()
        for size, accuracy, spread in curve(entries(name, result))
    ]
    write_text(target / "curves.csv", as_csv([["method", "size", "accuracy", "spread"], *points]))
    metrics = {
        name: {k: round(v, 4) for k in ("accuracy", "size") if (v := entry.mean(k)) is not None}
        for name, entry in headlines(outcome).items()
    }
    write_json(target / "metrics.json", metrics)


def _draw_pictures(outcome: Outcome, folder: Path, for_all: bool) -> list[Path]:
    folder.mkdir(exist_ok=True)
    drawn = []
    for name, entry in headlines(outcome).items():
        method, result = outcome.experiment.methods[name], outcome.results[name]
        figures = {}
        if for_all or method.role == "automatic":
            size = f", {tables.count(entry)} atoms" if tables.count(entry) else ""
            figures["confusion"] = confusion_figure(result.confusion, method.title + size)
        if result.atoms and (shape := outcome.layout.image_shape):
            title = f"{method.title}: the first split's {len(result.atoms)} atoms, by class"
            figures["atoms"] = atoms_figure(np.array(result.atoms), shape, title)
        for kind, figure in figures.items():
            drawn.append(folder / f"{kind}_{file_name(name)}.png")
            save_figure(figure, drawn[-1])
    return drawn
