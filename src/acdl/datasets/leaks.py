"""Columns from which a model would learn the file itself: its clock, its ids or its labels."""

import re

import numpy as np

from acdl._utils.dates import counts_time, is_nearly_unique, is_sorted
from acdl._utils.types import Array
from acdl.datasets.dataset import Dataset

_FEW_ROWS = 12  # in so few, a measurement can look like any of these by chance
_MANY_VALUES = 12
_ID = r"(.* )?(id|uid|uuid|guid)|id .*|unnamed \d+"
_NUMBERING = (
    r"((row|record|case|serial|sample|patient|subject|line|seq) ?)?(no|nr|num|number|index|idx|#)?"
)
_STAMP = r"(.* )?(timestamp|datetime|time stamp|unix ?time)( .*)?"
_UNIT = r"(s|secs?|seconds?|ms|millis|milliseconds?|us|micros|ns|min|minutes?|h|hours?)"
_TIME = r"((log|sample|system|device|event|elapsed) ?)?time|t|ts|date|day|clock|elapsed|uptime"
_CLOCK = rf"({_TIME}|ticks?|frame|step|epoch)( {_UNIT})?|{_UNIT}"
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


def why_no_feature(name: str, values: Array, kind: str) -> str | None:
    """What a column plainly is, if it is no measurement. `values` are in the file's order."""
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).lower()
    if kind == "category":  # the encoder leaves out text that is nearly unique
        has_many = (values >= _MANY_VALUES).any()
        is_id = re.fullmatch(_ID, words) and has_many and not is_nearly_unique(values)
        return "identifies a record" if is_id else None
    values = values[~np.isnan(values)]
    if len(values) < _FEW_ROWS:
        return None
    if kind == "date" or re.fullmatch(_STAMP, words):
        return "counts time" if counts_time(values) else None
    are_whole = _are_whole(values)
    if is_sorted(values) and len(np.unique(values)) > _MANY_VALUES:
        is_unix_time = ((values.min() > _UNIX_TIMES) & (values.max() < 2.2 * _UNIX_TIMES)).any()
        if is_unix_time or re.fullmatch(_CLOCK, words):
            return "counts time"
        if _ticks(values) or (are_whole and _ticks(-values)):
            return "counts the rows or the time"
    if not are_whole:
        return None
    if re.fullmatch(_ID, words) and len(np.unique(values)) > _MANY_VALUES:
        return "identifies a record"
    is_possible = re.fullmatch(_NUMBERING, words) or np.ptp(values) == len(values) - 1
    return "numbers the rows" if is_possible and is_nearly_unique(values) else None


def why_in_doubt(values: Array, labels: Array, kind: str) -> str | None:
    """What a column may be, if it gives the classes away. Labels count from 0."""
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
