"""The cells of the tables that people read."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from acdl.experiment.reporting.formats import Bold, as_csv
from acdl.experiment.reporting.gaps import gaps_table
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.results import Results

Table = list[list[str]]

MEANINGS = {
    "Atoms": "the mean size of the fitted models: atoms, prototypes, support vectors or hidden "
    "units. A range is that of a method that chooses its size",
    "Atoms asked": "the size given to the method",
    "Numbers": "how many fitted numbers a model needs to predict, without the extractor's",
    "Accuracy %": "of test samples, the share that are classified correctly",
    "Balanced accuracy %": "the mean of the classes' accuracies",
    "Macro F1 %": "the mean of the classes' F1 scores",
    "Without duplicates %": "accuracy on the test samples that do not also occur in training",
    "Gap": "points ahead of the best method",
    "95% interval": "of the gap, counting the noise of the test samples and of training",
    "p, Holm": "the chance of so large a gap between equal methods, corrected for their number",
    "Validation %": "the score on held-out training rows, by which settings and sizes were chosen",
    "Calibration error %": "the mean gap between confidence and accuracy, in 15 bins",
    "kB": "the size of the classifier's file, or else of its fitted arrays",
    "Published %, cited": "another paper's figure, on its own features and splits",
    "Note": "the number of a note under the table",
}


def number(value: float, style: str = ".0f") -> str:
    return "" if math.isnan(value) else format(value, style)


def percent(row: Any, key: str) -> str:
    """Of a row of `Results.by_size`: the mean, and the deviation if there is one."""
    parts = (number(100 * getattr(row, name), ".1f") for name in (key, f"{key}_sd"))
    return " ± ".join(filter(None, parts))


def _table(rows: list[dict[str, str]]) -> Table:
    """Without its empty columns."""
    keys = dict.fromkeys(key for row in rows for key in row)
    header = [key for key in keys if any(row.get(key) for row in rows)]
    return [header, *([row.get(key, "") for key in header] for row in rows)]


def summary(results: Results, with_times: bool = True) -> Table:
    """A row per method, the best first."""
    scores = {"Accuracy %": "accuracy", "Balanced accuracy %": "class_accuracy"}
    if results.score == "macro_f1":
        scores["Macro F1 %"] = "macro_f1"
    if (results.selected.fresh_accuracy - results.selected.accuracy).abs().max() > 0:
        scores["Without duplicates %"] = "fresh_accuracy"
    rows = []
    for gap in gaps_table(results).itertuples():
        own = next(results.selected.loc[[gap.method]].itertuples())
        method = results.methods[gap.method]
        cells = {title: percent(own, key) for title, key in scores.items()}
        if gap.gap > -1e-9:
            cells |= {key: Bold(cells[key]) for key in cells if scores[key] == results.score}
        atoms = number(own.size)
        if method.role in ("automatic", "ablation") and own.smallest < own.largest:
            atoms += f" ({own.smallest:.0f}–{own.largest:.0f})"
        start = {"Method": method.title, "Atoms": atoms, "Numbers": number(own.numbers, ",.0f")}
        times = {"Fit s": _seconds(own.fit_seconds), "Predict s": _seconds(own.predict_seconds)}
        rows.append(start | cells | _gap_cells(gap) | (times if with_times else {}))
    lacking = results.by_size[~results.by_size.method.isin(results.selected.index)]
    for own in lacking.drop_duplicates("method").itertuples():
        rows.append({"Method": results.methods[own.method].title, "Accuracy %": own.status})
    return _table(rows)


def _gap_cells(gap: Any) -> dict[str, str]:
    if gap.method == gap.to:
        return {"Gap": "best", "95% interval": "", "p, Holm": ""}
    interval = "" if math.isnan(gap.low) else f"{gap.low:z.1f} to {gap.high:z.1f}"
    cells = {"Gap": number(gap.gap, "z.1f"), "95% interval": interval}
    return {key: text.replace("-", "−") for key, text in cells.items()} | {"p, Holm": _p(gap.p)}


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, ".2g")


def _seconds(value: float) -> str:
    return number(value, f".{0 if value >= 10 else 2 if value >= 0.1 else 3}f")


def by_size(results: Results) -> tuple[Table, list[str]]:
    """A row per method and size, and its numbered notes."""
    rows = []
    notes: dict[str, int] = {}
    fits, n_splits = results.fits[~results.fits.on_path], results.fits.split.max() + 1
    edges = Counter(zip(fits.method, fits.asked.fillna(0), fits.edges, strict=True))
    for own in results.by_size[~results.by_size.on_path].itertuples():
        published = (
            f"{figure.accuracy:.1f}" + (f" ({figure.size} atoms)" if figure.size else "")
            for figure in results.dataset.published
            if figure.method == own.method and own.asked in (0, figure.size)
        )
        texts = [own.note] if own.note else []
        if 0 < own.n_done < n_splits:
            texts.append(f"Of {own.n_done} of the {n_splits} splits.")
        for (method, asked, keys), times in edges.items():
            if keys and (method, asked) == (own.method, own.asked) and 2 * times > own.n_done:
                texts.append(f"Validation chose {keys} at an end of the grid.")
        rows.append(
            {
                "Method": results.methods[own.method].title,
                "Atoms asked": str(own.asked or ""),
                "Atoms": number(own.size),
                "Accuracy %": percent(own, "accuracy") or own.status,
                "Balanced accuracy %": percent(own, "class_accuracy"),
                "kB": number(own.bytes / 1000),
                "Published %, cited": ", ".join(published),
                "Note": ", ".join(str(notes.setdefault(text, len(notes) + 1)) for text in texts),
                "Numbers": number(own.numbers, ",.0f"),
                "Validation %": number(100 * own.validation, ".1f"),
                "Calibration error %": percent(own, "calibration_error"),
            }
        )
    return _table(rows), list(notes)


def score_table(ranking: Ranking) -> Table:
    """A row per data set, then the summaries. The best of each row is bold."""
    shown, figures = list(ranking.scores), ranking.figures().reindex(list(ranking.scores))
    table = [["Data set", *ranking.titles(shown)]]
    for results in ranking.results:
        cells = {row.method: percent(row, results.score) for row in results.selected.itertuples()}
        texts = [cells.get(name, "none") for name in shown]
        table.append([results.name, *_with_best(texts, ranking.scores.loc[results.name])])
    for title, key, style, sign in (
        ("Mean", "mean", ".1f", 1),
        ("Median", "median", ".1f", 1),
        ("Mean rank", "mean_rank", ".2f", -1),
        ("Best on", "best_on", ".0f", 1),
    ):
        texts = [number(value, style) for value in figures[key]]
        table.append([title, *_with_best(texts, sign * figures[key])])
    return table


def rank_table(ranking: Ranking) -> Table:
    """A row per ranked method, with its record against the reference."""
    records = {row.Index: row for row in ranking.against_reference().itertuples()}
    header = ["Method", "Mean rank", "Mean %", "Median %", "Median numbers"]
    table = [[*header, "Wins", "Ties", "Losses", "p, Holm"]]
    titles = ranking.titles(ranking.ranked)
    for title, row in zip(titles, ranking.figures().itertuples(), strict=True):
        record = ["", "", "", ""]
        if pair := records.get(row.Index):
            p = _p(pair.p_holm) if ranking.can_test() else "too few"
            record = [str(pair.wins), str(pair.ties), str(pair.losses), p]
        means = [f"{row.mean_rank:.2f}", f"{row.mean:.1f}", f"{row.median:.1f}"]
        table.append([title, *means, number(row.median_numbers, ",.0f"), *record])
    return table


def _with_best(cells: list[str], values: pd.Series) -> list[str]:
    return [Bold(c) if v > values.max() - 1e-9 else c for c, v in zip(cells, values, strict=True)]


def frame_csv(frame: pd.DataFrame, columns: Sequence[str] | None = None, digits: int = 4) -> str:
    def cell(value: object) -> object:
        if isinstance(value, dict):
            return json.dumps(value)
        return round(value, digits) if isinstance(value, float) else value

    frame = frame if columns is None else frame[list(columns)]
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return as_csv([list(frame.columns), *(map(cell, row) for row in rows)])
