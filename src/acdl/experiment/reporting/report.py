"""One data set's report: a page, its tables and its figures."""

from pathlib import Path

import numpy as np

from acdl._files import read_json, write_json, write_text
from acdl._types import Settings
from acdl.experiment.config.project import Folders
from acdl.experiment.reporting import figures, tables
from acdl.experiment.reporting.formats import as_csv, as_latex, as_markdown, markdown_text
from acdl.experiment.reporting.summary import Entry, curve, entries

_OPTIMISTIC = (
    "The extractor saw the labels of all training rows, so validation scores on its features are "
    "optimistic. Test scores are not."
)


def write_report(plan: Settings, folders: Folders, every_confusion: bool = False) -> None:
    """Confusion matrices are drawn for the methods that choose their own size, or for all."""
    target, about = folders.report, read_json(folders.features / "about.json")
    results = {name: read_json(folders.results / f"{name}.json") for name in plan["methods"]}
    by_method = {name: entries(name, result) for name, result in results.items()}
    found = [entry for method in by_method.values() for entry in method]
    _write_tables(plan, by_method, found, target)

    figure = figures.accuracy_figure(by_method, plan)
    figures.save_figure(figure, target / "accuracy.png", target / "accuracy.pdf")
    pictures = []
    for entry in (entry for entry in found if entry.is_headline):
        name, method = entry.method, plan["methods"][entry.method]
        title = method["title"] + (f", {tables.atoms(entry)} atoms" if tables.atoms(entry) else "")
        if every_confusion or method["role"] == "automatic":
            pictures.append(f"confusion_{name}.png")
            figure = figures.confusion_figure(results[name]["confusion"], title)
            figures.save_figure(figure, target / pictures[-1])
        if about["image_shape"] and name in ("acdl", "acdl_plus"):
            pictures.append(f"atoms_{name}.png")
            _draw_atoms(folders.models / name, about, method["title"], target / pictures[-1])
    for stale in [*target.glob("confusion_*.png"), *target.glob("atoms_*.png")]:
        if stale.name not in pictures:
            stale.unlink()
    write_text(target / "README.md", _page(plan, about, found, pictures))


def _write_tables(
    plan: Settings, by_method: dict[str, list[Entry]], found: list[Entry], target: Path
) -> None:
    table, notes = tables.comparison(found, plan)
    write_text(target / "table.csv", as_csv(table))
    write_text(target / "table.md", _markdown_table(table, notes))
    write_text(target / "table.tex", as_latex(table))
    write_text(target / "results.csv", as_csv(tables.flat_results(found)))
    write_text(target / "timings.csv", as_csv(tables.flat_timings(found)))
    points = [
        [name, round(size, 1), round(accuracy, 4), round(spread, 4)]
        for name, method in by_method.items()
        for size, accuracy, spread in curve(method)
    ]
    write_text(target / "curves.csv", as_csv([["method", "size", "accuracy", "spread"], *points]))
    metrics = {
        entry.method: {key: round(entry.mean(key) or 0, 4) for key in ("accuracy", "size")}
        for entry in found
        if entry.is_headline and plan["methods"][entry.method]["role"] == "automatic"
    }
    write_json(target / "metrics.json", metrics)


def _markdown_table(table: list[list[str]], notes: list[str]) -> str:
    numbered = (f"{number}. {markdown_text(note)}\n" for number, note in enumerate(notes, 1))
    return as_markdown(table) + ("\n" if notes else "") + "".join(numbered)


def _draw_atoms(models: Path, about: Settings, title: str, target: Path) -> None:
    from acdl.storage.files import load

    model = load(models / read_json(models / "fits.json")[0]["file"])
    atoms = model.components_[np.argsort(model.coef_.argmax(axis=0), kind="stable")]
    title = f"{title}: the first split's {len(atoms)} atoms, by class"
    figures.save_figure(figures.atoms_figure(atoms, about["image_shape"], title), target)


def _page(plan: Settings, about: Settings, found: list[Entry], pictures: list[str]) -> str:
    n_splits = about["n_splits"]
    repeats = f"{n_splits} seeds on one split" if about["same_rows"] else f"{n_splits} splits"
    protocol = (
        f"{about['n_train']:,} training and {about['n_test']:,} test samples of "
        f"{about['n_features']:,} features. "
        + ("One split." if n_splits == 1 else f"Mean ± standard deviation over {repeats}.")
        + " Settings were chosen on validation data. An SVM's atoms are its support vectors."
    )
    remarks = [protocol, *plan["notes"], *[_OPTIMISTIC] * about["saw_labels"]]
    if about["n_standardised"]:
        remarks.append(
            f"On {about['n_standardised']} of {n_splits} splits the columns were standardised for "
            "all methods, since that raised the nearest neighbour's validation accuracy."
        )
    remarks += [f"Data: {plan['credit']}"] if plan["credit"] else []
    ranges = tables.ranges(found, plan)
    parts = [
        f"# {markdown_text(plan['title'])}",
        *map(markdown_text, remarks),
        "![Accuracy against dictionary size](accuracy.png)",
        *([as_markdown(ranges)] if len(ranges) > 1 else []),
        _markdown_table(*tables.comparison(found, plan)),
        "[results.csv](results.csv) has a row per fit, and [timings.csv](timings.csv) its times.",
        *(
            f"![{picture.removesuffix('.png').replace('_', ' ')}]({picture})"
            for picture in pictures
        ),
    ]
    return "\n\n".join(part.rstrip() for part in parts) + "\n"
