"""The contents of the tables that people read.

A table is a data frame of text. Its columns are keys of `COLUMNS`, which gives each its heading and
format, and its index holds the names of each row's data set (`part`) and method (`name`).
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from acdl.experiment.metrics.results import Results
from acdl.experiment.metrics.sweeps import final_fits, job_keys, job_name
from acdl.experiment.records import swept_text
from acdl.experiment.reporting.formats import Bold, Cells
from acdl.experiment.reporting.gaps import ablations, gap_between, gaps_table, preprocessing_gap
from acdl.experiment.reporting.ranking import Ranking, method_titles

BEST = "the best"  # in a sweep, the name of the row of the fits that validated best

_TIE = 1e-9


class Column(NamedTuple):
    heading: str
    meaning: str = ""  # for the glossary at the end of a data set's page
    caption: str = ""  # a sentence for the caption of a table that shows it
    style: str = ".0f"  # the format of its numbers


COLUMNS = {
    "dataset": Column("Data set"),
    "method": Column("Method"),
    "atoms": Column(
        "Atoms",
        "the mean size of the fitted models: atoms, prototypes, support vectors or hidden units. "
        "A range is that of a method that chooses its size",
        "Atoms: the selected size, as a mean over the splits.",
    ),
    "range": Column("Range of atoms"),
    "asked": Column("Atoms asked", "the size given to the method"),
    "numbers": Column(
        "Numbers",
        "how many fitted numbers a model needs to predict, without the extractor's",
        "Numbers: how many it stores to predict.",
        style=",.0f",
    ),
    "accuracy": Column("Accuracy %", "of test samples, the share that are classified correctly"),
    "balanced_accuracy": Column("Balanced accuracy %", "the mean of the classes' accuracies"),
    "macro_f1": Column("Macro F1 %", "the mean of the classes' F1 scores"),
    "without_duplicates": Column(
        "Without duplicates %", "accuracy on the test samples that do not also occur in training"
    ),
    "preprocessing": Column(
        "Preprocessing", "what validation chose for the features, on any of the splits"
    ),
    "without": Column("Without %"),
    "with": Column("With %"),
    "gain": Column("Gain"),
    "gap": Column(
        "Gap",
        "points ahead of the best method, or in an ablation of the full one",
        "Gap: points ahead of the best method.",
    ),
    "interval": Column(
        "95% interval",
        "of the gap, counting the noise of the test samples and of training",
        "The interval counts the noise of the test samples and of training.",
    ),
    "p": Column(
        "p, Holm",
        "the chance of so large a gap between equal methods, corrected for their number",
        "p has Holm's correction.",
    ),
    "validation": Column(
        "Validation %",
        "the score on held-out training rows, by which settings and sizes were chosen",
        style=".1f",
    ),
    "calibration_error": Column(
        "Calibration error %", "the mean gap between confidence and accuracy, in 15 bins"
    ),
    "kb": Column("kB", "the size of the model's file, or else of its fitted arrays", style=",.1f"),
    "published": Column(
        "Published %, cited", "another paper's figure, on its own features and splits"
    ),
    "note": Column("Note", "the number of a note under the table"),
    "fit_seconds": Column("Fit s"),
    "predict_seconds": Column("Predict s"),
    "mean_rank": Column("Mean rank", style=".2f"),
    "mean": Column("Mean %", style=".1f"),
    "median": Column("Median %", style=".1f"),
    "median_numbers": Column(
        "Median numbers", caption="Numbers: how many a model stores to predict.", style=",.0f"
    ),
    "wins": Column("Wins"),
    "ties": Column("Ties"),
    "losses": Column("Losses"),
}


def number(value: float, style: str = ".0f") -> str:
    return "" if math.isnan(value) else format(value, style)


def percent(means: Any, key: str) -> str:
    """Format a score of a row of `Results.by_size` as mean ± standard deviation, in percent."""
    parts = (number(100 * getattr(means, name), ".1f") for name in (key, f"{key}_sd"))
    return " ± ".join(filter(None, parts))


def _text_frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Format rows of numbers and text by `COLUMNS`. A row's `id` is its entry in the index."""

    def text(key: str, value: str | float) -> str:
        return value if isinstance(value, str) else number(value, COLUMNS[key].style)

    keys = list(dict.fromkeys(key for row in rows for key in row if key != "id"))
    cells = [[text(key, row.get(key, "")) for key in keys] for row in rows]
    index = pd.MultiIndex.from_tuples([row["id"] for row in rows], names=["part", "name"])
    return pd.DataFrame(cells, index, keys, dtype=object)  # pandas' type for text would drop Bold


def filled_columns(frame: pd.DataFrame) -> list[str]:
    return [key for key in frame if any(frame[key])]


def as_cells(
    frame: pd.DataFrame, keys: Sequence[str] = (), spec: Mapping[str, Column] = COLUMNS
) -> Cells:
    """Return the headings and rows of these columns, or else of all that are not empty."""
    keys = keys or filled_columns(frame) or ["method"]
    headings = [spec[key].heading if key in spec else key for key in keys]
    return [headings, *frame.reindex(columns=keys).to_numpy().tolist()]


def _score_cells(results: Results, means: Any, status: str) -> dict[str, str]:
    """Return the scores of a row of `Results.by_size`, or the status of a fit that has none."""
    return {
        "accuracy": percent(means, "accuracy") or status,
        "balanced_accuracy": percent(means, "class_accuracy"),
        results.dataset.metric: percent(means, results.score) or status,
    }


def _name_cells(results: Results, name: str) -> dict[str, Any]:
    return {"id": (results.name, name), "method": method_titles(results.methods)[name]}


def _method_row(results: Results, name: str) -> dict[str, Any]:
    """Return a method's size and scores at its selected size."""
    selected = results.selected
    [means] = selected.loc[[name]].itertuples()
    has_range = results.methods[name].role in ("automatic", "ablation")
    has_range = has_range and means.smallest < means.largest
    has_duplicates = (selected.fresh_accuracy - selected.accuracy).abs().max() > 0
    return {
        **_name_cells(results, name),
        "atoms": means.size,
        "range": f"{means.smallest:.0f}–{means.largest:.0f}" if has_range else "",
        "numbers": means.numbers,
        **_score_cells(results, means, means.status),
        "without_duplicates": percent(means, "fresh_accuracy") if has_duplicates else "",
    }


def _gap_cells(gap: Any) -> dict[str, str]:
    """Format a row of `gaps_table`."""
    if gap.method == gap.to:
        return {"gap": "best", "interval": "", "p": ""}
    return _interval_cells(gap) | {"p": _p_value(gap.p)}


def _interval_cells(gap: Any, key: str = "gap") -> dict[str, str]:
    interval = "" if math.isnan(gap.low) else f"{gap.low:z.1f} to {gap.high:z.1f}"
    return {key: number(gap.gap, "z.1f").replace("-", "−"), "interval": interval.replace("-", "−")}


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p, ".2g")


def _seconds(value: float) -> str:
    if value >= 10:
        return number(value)
    return number(value, ".2f" if value >= 0.1 else ".3f")


def summary_frame(results: Results) -> pd.DataFrame:
    """Return a row per method at its selected size, the best first and those that failed last."""
    rows = []
    for gap in gaps_table(results).itertuples():
        means = results.selected.loc[gap.method]
        row = _method_row(results, gap.method) | _gap_cells(gap)
        if gap.gap > -_TIE:
            row[results.dataset.metric] = Bold(row[results.dataset.metric])
        row["fit_seconds"] = _seconds(means.seconds)
        row["predict_seconds"] = _seconds(means.predict_seconds)
        rows.append(row | {"preprocessing": means.preprocessing})
    failed = results.by_size[~results.by_size.method.isin(results.selected.index)]
    for means in failed.drop_duplicates("method").itertuples():
        rows.append(_name_cells(results, means.method) | _score_cells(results, means, means.status))
    return _text_frame(rows)


def summary_cells(summary: pd.DataFrame, with_times: bool = True) -> Cells:
    """Return the cells of a `summary_frame`, with each range of atoms beside its mean."""
    if "range" in summary:
        with_range = summary.atoms + " (" + summary.range + ")"
        summary = summary.assign(atoms=with_range.where(summary.range != "", summary.atoms))
    hidden = ["range"] if with_times else ["range", "fit_seconds", "predict_seconds"]
    return as_cells(summary.drop(columns=hidden, errors="ignore"))


def ablation_frame(ranking: Ranking) -> tuple[pd.DataFrame, list[int]]:
    """Return each full method above its variants, and the positions of the full methods."""
    rows: list[dict[str, Any]] = []
    group_starts = []
    for results, title in zip(ranking.results, ranking.dataset_titles(), strict=True):
        dataset = {"dataset": title} if len(ranking.results) > 1 else {}
        for full_method, gaps in ablations(results).groupby("to", sort=False):
            group_starts.append(len(rows))
            rows.append(dataset | _method_row(results, full_method))
            for gap in gaps.itertuples():
                rows.append(dataset | _method_row(results, gap.method) | _gap_cells(gap))
    return _text_frame(rows), group_starts


def preprocessing_frame(results: Results) -> pd.DataFrame:
    """Return each method at ACDL's size, without preprocessing and with what validation chose."""
    rows = []
    sizes = results.by_size[~results.by_size.on_path & (results.by_size.n_done > 0)]
    for plain in results.plain.itertuples():
        is_counterpart = (sizes.method == plain.method) & sizes.asked.isin([plain.asked, 0])
        for means in sizes[is_counterpart].itertuples():
            row = _name_cells(results, means.method) | {
                "atoms": means.size,
                "without": percent(plain, results.score),
                "with": percent(means, results.score),
                "preprocessing": means.preprocessing,
            }
            gain = preprocessing_gap(results, means.method).in_points()
            rows.append(row | _interval_cells(gain, "gain"))
    return _text_frame(rows)


def size_frame(results: Results) -> tuple[pd.DataFrame, list[str]]:
    """Return a row per method and size, and the notes to which their numbers refer."""
    rows = []
    notes: dict[str, int] = {}  # each with its number
    for means in results.by_size[~results.by_size.on_path].itertuples():
        published = (
            f"{cited.accuracy:.1f}" + (f" ({cited.size} atoms)" if cited.size else "")
            for cited in results.dataset.published
            if cited.method == means.method and means.asked in (0, cited.size)
        )
        numbers = [notes.setdefault(text, len(notes) + 1) for text in _size_notes(results, means)]
        row = _name_cells(results, means.method) | {
            "asked": means.asked or "",
            "atoms": means.size,
            **_score_cells(results, means, means.status),
            "kb": means.bytes / 1000,
            "published": ", ".join(published),
            "note": ", ".join(map(str, numbers)),
            "numbers": means.numbers,
            "validation": 100 * means.validation,
            "calibration_error": percent(means, "calibration_error"),
        }
        rows.append(row)
    return _text_frame(rows), list(notes)


def _size_notes(results: Results, means: Any) -> list[str]:
    """Note failed splits, and parameters whose optimum was mostly on the grid's boundary."""
    notes = [means.note] if means.note else []
    if 0 < means.n_done < results.n_splits:
        notes.append(f"Of {means.n_done} of the {results.n_splits} splits.")
    fits = results.fits
    is_this_size = (fits.method == means.method) & (fits.asked.fillna(0) == means.asked)
    edges = fits.edges[is_this_size & ~fits.on_path & (fits.step == "")]
    on_boundary = Counter(name for text in edges for name in text.split(" and ") if name)
    for name, n_splits in on_boundary.items():
        if 2 * n_splits > means.n_done:
            notes.append(f"Validation chose {name} at an end of the grid.")
    return notes


def score_table(ranking: Ranking, titles: Sequence[str] = (), is_brief: bool = False) -> Cells:
    """Return a column per method, with a row per data set and then the summaries over them.

    The best of each row is bold. A brief table has no deviations, and one decimal throughout.
    """
    methods = list(ranking.scores)
    table = [["Data set" if ranking.are_independent else "Conditions", *ranking.titles(methods)]]
    for results, title in zip(ranking.results, titles or ranking.scores.index, strict=True):
        scores = {row.method: percent(row, results.score) for row in results.selected.itertuples()}
        texts = [scores.get(name, "none") for name in methods]
        if is_brief:
            texts = [text.partition(" ± ")[0] for text in texts]
        table.append([title, *_bold_highest(texts, ranking.scores.loc[results.name])])
    if not ranking.are_independent:  # a mean over conditions says nothing
        return table
    summary = ranking.summary().reindex(methods)
    for title, key, style, sign in (
        ("Mean", "mean", ".1f", 1),
        ("Median", "median", ".1f", 1),
        ("Mean rank", "mean_rank", ".1f" if is_brief else ".2f", -1),
        ("Best on", "best_on", ".0f", 1),
    ):
        texts = [number(value, style) for value in summary[key]]
        table.append([title, *_bold_highest(texts, sign * summary[key])])
    return table


def _bold_highest(texts: list[str], values: pd.Series) -> list[str]:
    is_highest = values > values.max() - _TIE
    return [Bold(text) if bold else text for text, bold in zip(texts, is_highest, strict=True)]


def rank_frame(ranking: Ranking) -> pd.DataFrame:
    """Return a row per ranked method, with its wins and losses against the reference."""
    rows = []
    records = ranking.against_reference()
    for name, summary in ranking.summary().iterrows():
        row = {"id": ("", name), "method": ranking.titles([name])[0]}
        row |= summary[["mean_rank", "mean", "median", "median_numbers"]].to_dict()
        if name in records.index:
            row |= records.loc[name, ["wins", "ties", "losses"]].to_dict()
            if ranking.can_test():
                row["p"] = _p_value(records.p_holm[name])
            elif ranking.are_independent:
                row["p"] = "too few"
        rows.append(row)
    return _text_frame(rows)


def sweep_frame(parts: Sequence[Results]) -> pd.DataFrame:
    """Return a row for each job and size, with its means over the splits.

    Each combination of conditions ends with the best: on each split, the fit that validated best.
    Gaps are to that row.
    """
    rows = []
    keys = job_keys(parts)
    job_columns = ["name", "asked", "seed"] if "seed" in keys else ["name", "asked"]
    for results in parts:
        fits = final_fits([results])
        fits = fits.assign(**{key: None for key in keys if key not in fits})
        best = fits[fits.best]
        jobs = fits.groupby(job_columns, dropna=False, sort=False)
        for _, job in jobs:
            first = job.iloc[0]
            row = {key: swept_text(first[key]) for key in keys} | _mean_cells(results, job)
            done = job[job.status == "ok"]
            if len(jobs) > 1 and not done.empty:
                gap = gap_between(results, done.set_index("split"), best.set_index("split"))
                row |= _interval_cells(gap.in_points())
            size = first.asked if pd.notna(first.asked) else None
            name = job_name(first["name"], size, first.get("seed"))
            rows.append(row | {"note": job.note.max(), "id": (results.name, name)})
        if len(jobs) > 1 and not best.empty:
            row = {key: swept_text(results.dataset.swept.get(key, "*")) for key in keys}
            row |= _mean_cells(results, best[~best.is_repeat])
            # Selection biases the winners' validation scores, so only their test scores are shown.
            rows.append(row | {"validation": "", "note": BEST, "id": (results.name, BEST)})
    return _text_frame(rows)


def _mean_cells(results: Results, fits: pd.DataFrame) -> dict[str, Any]:
    scores = ["accuracy", "class_accuracy", "macro_f1"]
    values = fits[["size", "numbers", "validation", *scores]].astype(float)
    means = pd.concat([values.mean(), values[scores].std().add_suffix("_sd")])
    return {
        "atoms": means["size"],
        "validation": 100 * means.validation,
        **_score_cells(results, means, fits.status.iloc[0]),
        "numbers": means.numbers,
        "gap": "",
        "interval": "",
    }
