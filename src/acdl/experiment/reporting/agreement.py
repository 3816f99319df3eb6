"""Whether a rerun agrees with stored results, by their predictions on the same test rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.gaps import Gap, gap


class Rerun(NamedTuple):
    """One method on one data set, beside its stored result."""

    dataset: str
    method: str
    changed: float  # the share of the predictions that differ
    gap: Gap  # of the new score to the stored one


def agreement(published: Sequence[Results], new: Sequence[Results]) -> list[str]:
    """Return lines to print. A result disagrees if the interval of its gap excludes zero."""
    before = {results.name: results for results in published}
    remarks: list[str] = []
    reruns: list[Rerun] = []
    for results in new:
        if (old := before.get(results.name)) is None:
            continue
        if difference := old.difference(results):
            remarks.append(f"  {results.name} cannot be compared: {difference}.")
        else:
            reruns += _reruns(old, results)
    if not reruns:
        return ["No score can be set beside the committed ones.", *remarks] if remarks else []
    n_same = sum(rerun.changed == 0 for rerun in reruns)
    moved = [rerun for rerun in reruns if rerun.gap.low > 0 or rerun.gap.high < 0]
    counts = f"{n_same} of {len(reruns)} have the same predictions"
    if n_near := len(reruns) - n_same - len(moved):
        counts += f", and {n_near} more lie within the 95% interval of a paired comparison"
    verdict = "does not agree" if moved else "agrees"
    lines = (
        f"  {dataset}, {method}: {changed:.1%} of the predictions differ, and the score moves by "
        f"{100 * moved_by.gap:+.1f} points ({100 * moved_by.low:.1f} to {100 * moved_by.high:.1f})"
        for dataset, method, changed, moved_by in moved
    )
    return [f"This run {verdict} with the committed results: {counts}.", *lines, *remarks]


def _reruns(old: Results, new: Results) -> Iterator[Rerun]:
    for name in old.selected.index.intersection(new.selected.index):
        before, after = old.predictions(name), new.predictions(name)
        if numbers := sorted(before.keys() & after.keys()):
            splits = [old.splits[number] for number in numbers]
            stored = [before[number] for number in numbers]
            rerun = [after[number] for number in numbers]
            changed = float(np.mean(np.concatenate(stored) != np.concatenate(rerun)))
            moved_by = gap(old.dataset.metric, splits, rerun, stored, counts_training=False)
            yield Rerun(new.name, name, changed, moved_by)
