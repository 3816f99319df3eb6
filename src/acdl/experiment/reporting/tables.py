"""The cells of one data set's tables."""

import json
import statistics
from collections import Counter

from acdl.experiment.records import Outcome
from acdl.experiment.reporting.formats import Bold
from acdl.experiment.reporting.significance import LEVEL, gaps_to_best
from acdl.experiment.reporting.summary import Entry, all_entries, headlines, score_column

Table = list[list[str]]

_KEYS = ["split", "asked", "on_path"]
RESULT_COLUMNS = [
    *_KEYS,
    *["status", "size", "accuracy", "class_accuracy", "calibration_error", "validation", "bytes"],
    *["settings", "note", "numbers", "macro_f1", "fresh_accuracy", "headline", "step"],
]
TIMING_COLUMNS = [*_KEYS, "fit_seconds", "predict_seconds", "tune_seconds", "step"]

MEANINGS = {
    "Atoms": "the mean size of the fitted models: atoms, prototypes, support vectors or hidden "
    "units. A range is that of a method that chooses its size",
    "Atoms asked": "the size given to the method",
    "Numbers": "how many fitted numbers a model reads to predict, without the extractor's",
    "Accuracy %": "of test samples, the share that are classified correctly",
    "Per class %": "the mean of the classes' accuracies, also called balanced accuracy",
    "Macro F1 %": "the mean of the classes' F1 scores",
    "Without twins %": "accuracy on the test samples that do not also occur in training",
    "Gap": "points behind the best method",
    "Beyond noise": f"whether the gap is significant at {LEVEL:.0%}, with Holm's correction",
    "Fit s": "seconds for the final fit on one core, without tuning",
    "Predict s": "seconds to predict all test samples on one core",
    "Validation %": "the score on held-out training rows, by which settings and sizes were chosen",
    "Calibration error %": "the mean gap between confidence and accuracy, in 15 bins",
    "kB": "the size of the model file, or else of the fitted arrays",
    "Published %, cited": "another paper's figure, on its own features and splits",
    "Note": "the number of a note under the table",
}


def percent(entry: Entry, key: str) -> str:
    mean, spread = entry.mean(key), entry.spread(key)
    if mean is None:
        return ""
    return f"{100 * mean:.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")


def count(entry: Entry, key: str = "size", style: str = ".0f") -> str:
    mean = entry.mean(key)
    return "" if mean is None else format(mean, style)


def summary(outcome: Outcome) -> Table:
    """A row per method, the best first."""
    found, gaps, column = headlines(outcome), gaps_to_best(outcome), score_column(outcome)
    scores = {"Accuracy %": "accuracy", "Per class %": "class_accuracy"}
    scores |= {"Macro F1 %": column} if column == "macro_f1" else {}
    scores |= {"Without twins %": "fresh_accuracy"} if outcome.layout.twin_share else {}
    table = [["Method", "Atoms", "Numbers", *scores, "Gap", "Beyond noise", "Fit s", "Predict s"]]
    for place, name in enumerate(sorted(found, key=lambda name: -gaps[name][0])):
        entry, (gap, p) = found[name], gaps[name]
        sizes = entry.values("size") if entry.asked is None else []
        is_automatic = outcome.experiment.methods[name].role in ("automatic", "ablation")
        span = f" ({min(sizes)}–{max(sizes)})" if is_automatic and len(set(sizes)) > 1 else ""
        cells = {key: percent(entry, key) for key in scores.values()}
        cells[column] = Bold(cells[column]) if gap > -1e-9 else cells[column]
        verdict = "not tested" if p is None else "yes" if p < LEVEL else "no"
        table.append(
            [
                outcome.experiment.methods[name].title,
                count(entry) + span,
                count(entry, "numbers", ",.0f"),
                *cells.values(),
                *([f"{abs(100 * gap):.1f}", verdict] if place else ["", "best"]),
                _seconds(entry, "fit_seconds"),
                _seconds(entry, "predict_seconds"),
            ]
        )
    for name in (name for name in outcome.results if name not in found):
        status = outcome.results[name].rows[0].status
        table.append([outcome.experiment.methods[name].title, "", "", status])
    return [row + [""] * (len(table[0]) - len(row)) for row in table]


def _seconds(entry: Entry, key: str) -> str:
    seconds = entry.mean(key) or 0
    return f"{seconds:.{0 if seconds >= 10 else 2 if seconds >= 0.1 else 3}f}"


def by_size(outcome: Outcome) -> tuple[Table, list[str]]:
    """The long table, without empty columns, and its numbered notes."""
    rows = []
    notes: dict[str, int] = {}
    for entry in (entry for entry in all_entries(outcome) if not entry.on_path):
        published = [
            f"{figure.accuracy:.1f}" + (f" ({figure.size} atoms)" if figure.size else "")
            for figure in outcome.experiment.published
            if figure.method == entry.method and entry.asked in (None, figure.size)
        ]
        n_bytes, validation = entry.mean("bytes"), entry.mean("validation")
        numbers = [notes.setdefault(text, len(notes) + 1) for text in _notes(entry, outcome)]
        rows.append(
            {
                "Method": outcome.experiment.methods[entry.method].title,
                "Atoms asked": str(entry.asked or ""),
                "Atoms": count(entry),
                "Accuracy %": percent(entry, "accuracy") or entry.rows[0].status,
                "Per class %": percent(entry, "class_accuracy"),
                "kB": "" if n_bytes is None else f"{n_bytes / 1000:.0f}",
                "Published %, cited": ", ".join(published),
                "Note": ", ".join(map(str, numbers)),
                "Numbers": count(entry, "numbers", ",.0f"),
                "Validation %": "" if validation is None else f"{100 * validation:.1f}",
                "Calibration error %": percent(entry, "calibration_error"),
            }
        )
    header = [key for key in rows[0] if any(row[key] for row in rows)]
    return [header, *([row[key] for key in header] for row in rows)], list(notes)


def _notes(entry: Entry, outcome: Outcome) -> list[str]:
    found = [row.note for row in entry.rows if row.note][:1]
    if 0 < entry.n_done < outcome.layout.n_splits:
        found.append(f"Of {entry.n_done} of the {outcome.layout.n_splits} splits.")
    edges = Counter(key for row in entry.rows for key in row.edges)
    if keys := [key for key, times in edges.items() if 2 * times > len(entry.rows)]:
        found.append(f"Validation chose {' and '.join(keys)} at an end of the grid.")
    return found


def curves_of_settings(outcome: Outcome) -> Table:
    """What validation chose at each point of a curve that a setting traces, such as ACDL's ε."""
    table = [["Method", "Point", "Atoms", "Validation %", "Accuracy %", "Settings chosen most"]]
    for entry in (entry for entry in all_entries(outcome) if entry.rows[0].step):
        step = entry.rows[0].step
        chosen = (
            ", ".join(filter(step.__ne__, (f"{k}={v}" for k, v in (row.settings or {}).items())))
            for row in entry.rows
        )
        validation = f"{100 * (entry.mean('validation') or 0):.1f}"
        title, score = outcome.experiment.methods[entry.method].title, percent(entry, "accuracy")
        table.append([title, step, count(entry), validation, score, statistics.mode(chosen)])
    return table


def flat(outcome: Outcome, keys: list[str]) -> list[list[object]]:
    """A row per fit, under a header."""

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return json.dumps(value)
        return round(value, 4) if isinstance(value, float) else value

    found = all_entries(outcome)
    rows = [[e.method, *(cell(getattr(row, k)) for k in keys)] for e in found for row in e.rows]
    return [["method", *keys], *rows]
