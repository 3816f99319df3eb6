"""Columns from which a model would learn the file itself: its clock, its ids or its labels."""

import re
from typing import NamedTuple

import numpy as np

from acdl._utils.types import Array
from acdl.datasets.dataset import Dataset
from acdl.tables.dates import are_moments, counts_time, is_nearly_unique, is_sorted

_FEW_ROWS = 12  # in so few, a measurement can look like any of these by chance
_MANY_VALUES = 12
_ID = r"(.* )?(id|uid|uuid|guid)|id .*|unnamed \d+"
_NUMBERING = (
    r"((row|record|case|serial|sample|patient|subject|line|seq) ?)?(no|nr|num|number|index|idx|#)?"
)
_STAMP = r"(.* )?(timestamp|datetime|time stamp|unix ?time)( .*)?"
_TIME = (
    r"((log|sample|system|device|event|elapsed) ?)?time|ts|date|clock|elapsed|uptime|ticks?|frame"
)
_CLOCK = (
    rf"({_TIME}|t (?=\w)|ms|millis|micros)( ?(s|secs?|seconds?|ms|us|ns|min|minutes?|h|hours?))?"
)
_UNIX_TIMES = 1e9 * 1000.0 ** np.arange(4)  # from 2001, in seconds to nanoseconds


def suspects(data: Dataset, n_classes: int) -> list[int]:
    """The columns worth a closer look, which on a large table is slow."""
    head = data.inputs[:200]
    steps = np.diff(head, axis=0)
    is_uneven = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) > len(head) / 10
    n_steps = (np.diff(np.sort(head, axis=0), axis=0) > 0).sum(axis=0)
    is_ordinary = is_uneven & (head % 1 > 0).any(axis=0) & (n_steps >= n_classes)
    return [
        place
        for place, name in enumerate([] if data.columns is None else data.columns.tolist())
        if not is_ordinary[place] or data.schema.kinds[name] == "date" or "time" in name.lower()
    ]


class Verdict(NamedTuple):
    reason: str
    is_sure: bool  # the column is left out. Otherwise the user is asked


def judge(name: str, values: Array, kind: str, labels: Array) -> Verdict | None:
    """Why a column may be no measurement. `values` are in the file's order; labels count from 0.

    A name alone is never enough: ID is also an inner diameter, and a time may be a cooking time.
    """
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).lower()
    known = values[~np.isnan(values)]
    verdict = None
    if kind == "category":  # the encoder leaves out text that is nearly unique
        if (
            re.fullmatch(_ID, words)
            and (known >= _MANY_VALUES).any()
            and not is_nearly_unique(known)
        ):
            verdict = Verdict("identifies a record", True)
    elif len(known) >= _FEW_ROWS and kind == "date":
        verdict = _as_dates(words, known)
    elif len(known) >= _FEW_ROWS and len(np.unique(known)) >= _MANY_VALUES:
        has_unit = re.search(r"[(\[].+[)\]]", name) is not None
        verdict = (None if has_unit else _as_id(words, known)) or _as_clock(words, known)
    if verdict is None and (doubt := _gives_classes_away(values, labels, kind)):
        return Verdict(doubt, False)
    return verdict


def _as_dates(words: str, days: Array) -> Verdict | None:
    is_named = re.fullmatch(f"{_CLOCK}|{_STAMP}|day", words) is not None
    if is_sorted(days) and (is_named or (days % 1 > 0).any()):
        return Verdict("counts time", True)
    if counts_time(days) or (is_named and days.max() >= 1 and is_nearly_unique(days)):
        is_sure = is_named and are_moments(days)
        return Verdict("counts time" if is_sure else "may say when rows were written", is_sure)
    return None


def _as_id(words: str, values: Array) -> Verdict | None:
    if not _are_whole(values):
        return None
    n_rows, span = len(values), np.ptp(values)
    never_repeats = len(np.unique(values)) == n_rows
    if never_repeats and span == n_rows - 1 and values.min() in (0, 1):
        return Verdict("numbers the rows", True)
    is_id = re.fullmatch(_ID, words) is not None
    if not (is_id or (re.fullmatch(_NUMBERING, words) and is_nearly_unique(values))):
        return None
    # So many measurements in so narrow a range would repeat, and few have five digits.
    if never_repeats and (n_rows**2 > 12 * span or (is_id and np.median(values) >= 1e4)):
        return Verdict("identifies a record", True)
    return Verdict("may identify a record, or a group for --groups", False)


def _as_clock(words: str, values: Array) -> Verdict | None:
    if re.fullmatch(_STAMP, words) and (is_sorted(values) or is_nearly_unique(values)):
        return Verdict("counts time", True)
    if not is_sorted(values):
        return None
    if ((values.min() > _UNIX_TIMES) & (values.max() < 2.2 * _UNIX_TIMES)).any():
        return Verdict("counts time", True)
    is_named = re.fullmatch(_CLOCK, words) is not None
    ticks = _ticks(values) or (_are_whole(values) and _ticks(-values))
    if is_named and ticks and (np.diff(values) >= 0).all():
        return Verdict("counts time", True)
    return Verdict("may be a clock or a counter", False) if is_named or ticks else None


def _gives_classes_away(values: Array, labels: Array, kind: str) -> str | None:
    n_classes = labels.max() + 1
    if len(values) < 2 * _FEW_ROWS or not 2 <= n_classes <= len(values) / 2:
        return None
    if len(np.unique(values[:2000])) <= n_classes + 1:
        is_known = ~np.isnan(values)
        kinds, codes = np.unique(values[is_known], return_inverse=True)
        pairs = np.unique(codes * n_classes + labels[is_known])
        is_copy = len(kinds) == len(pairs) == n_classes == len(np.unique(labels[is_known]))
        return "is a copy of the label" if is_copy and is_known.mean() > 0.5 else None
    # Ids have equally many digits, and clocks run evenly. A measurement that does the same is
    # worth a question only if the classes follow it in blocks.
    if kind != "number" or np.isnan(values).any():
        return None
    may_be_id = _are_whole(values) and values.min() >= 1e4 and values.max() < 10 * values.min()
    may_be_clock = is_sorted(values) and _runs_evenly(values)
    if not (may_be_clock or (may_be_id and is_nearly_unique(values))):
        return None
    n_changes = np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")]))
    by_chance = len(labels) * (1 - np.sum((np.bincount(labels) / len(labels)) ** 2))
    if n_changes > by_chance / 10 or len(np.unique(values)) <= _MANY_VALUES:
        return None
    return "may be a clock or a record's number, and alone tells the classes apart"


def _are_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


def _ticks(values: Array) -> bool:
    """Whether they rise in even steps. Those of a sorted measurement vary as much as they are."""
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= usual / 2) > 0.85)


def _runs_evenly(values: Array) -> bool:
    """As the times of events do that come at random, but at a steady rate."""
    correlation = np.corrcoef(values, np.arange(len(values)))[0, 1]
    return bool(abs(correlation) > max(0.99, 1 - 2 / len(values)))
