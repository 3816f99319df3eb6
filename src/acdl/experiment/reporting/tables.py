"""The cells of a report's tables."""

import json
import statistics

from acdl._types import Settings
from acdl.experiment.reporting.summary import Entry

_KEYS = ["split", "asked", "on_path"]
_MEASURES = ["status", "size", "accuracy", "class_accuracy", "calibration_error", "validation"]


def percent(entry: Entry, key: str) -> str:
    mean, spread = entry.mean(key), entry.spread(key)
    if mean is None:
        return ""
    return f"{100 * mean:.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")


def atoms(entry: Entry) -> str:
    size = entry.mean("size")
    return "" if size is None else f"{size:.0f}"


def comparison(found: list[Entry], plan: Settings) -> tuple[list[list[str]], list[str]]:
    """The main table, without empty columns, and its numbered notes."""
    table = [
        [
            "Method",
            "Atoms asked",
            "Atoms",
            "Accuracy %",
            "Per class %",
            "kB",
            "Published %, cited",
            "Note",
        ]
    ]
    notes: dict[str, int] = {}
    for entry in (entry for entry in found if not entry.on_path):
        published = [
            f"{figure['accuracy']:.1f}" + (f" ({figure['size']} atoms)" if figure["size"] else "")
            for figure in plan["published"]
            if figure["method"] == entry.method and entry.asked in (None, figure["size"])
        ]
        n_bytes = entry.mean("bytes")
        table.append(
            [
                plan["methods"][entry.method]["title"],
                str(entry.asked or ""),
                atoms(entry),
                percent(entry, "accuracy") or entry.rows[0]["status"],
                percent(entry, "class_accuracy"),
                "" if n_bytes is None else f"{n_bytes / 1000:.0f}",
                ", ".join(published),
                str(notes.setdefault(entry.note, len(notes) + 1)) if entry.note else "",
            ]
        )
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)], list(notes)


def ranges(found: list[Entry], plan: Settings) -> list[list[str]]:
    """How the methods that choose their own size vary from split to split."""

    def median_and_range(values: list[float], scale: int, digits: int) -> str:
        low, middle, high = (scale * pick(values) for pick in (min, statistics.median, max))
        return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"

    header = [
        "Method",
        "Atoms: median (range)",
        "Accuracy %: median (range)",
        "Calibration error %",
    ]
    return [header] + [
        [
            plan["methods"][entry.method]["title"],
            median_and_range(entry.values("size"), 1, 0),
            median_and_range(entry.values("accuracy"), 100, 1),
            percent(entry, "calibration_error"),
        ]
        for entry in found
        if entry.is_headline and plan["methods"][entry.method]["role"] in ("automatic", "ablation")
    ]


def flat_results(found: list[Entry]) -> list[list[object]]:
    return _flat(found, [*_MEASURES, "bytes", "settings", "note"])


def flat_timings(found: list[Entry]) -> list[list[object]]:
    return _flat(found, ["fit_seconds", "predict_seconds"])


def _flat(found: list[Entry], keys: list[str]) -> list[list[object]]:
    def cell(value: object) -> object:
        if isinstance(value, dict):
            return json.dumps(value)
        return round(value, 4) if isinstance(value, float) else value

    rows = [[e.method, *(cell(row.get(k)) for k in _KEYS + keys)] for e in found for row in e.rows]
    return [["method", *_KEYS, *keys], *rows]
