"""Whether a rerun's scores lie within the intervals of those that were published."""

from collections.abc import Iterator, Sequence

import numpy as np

from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.gaps import gap


def agreement(published: Sequence[Results], new: Sequence[Results]) -> list[str]:
    """Lines to print. An interval counts the noise of the test rows and of training."""
    before = {results.name: results for results in published}
    lines: list[str] = []
    figures: list[str] = []
    for results in new:
        if (old := before.get(results.name)) is None:
            continue
        if difference := old.difference(results):
            lines.append(f"  {results.name} cannot be compared: {difference}.")
        else:
            figures += _outside(old, results)
    outside = list(filter(None, figures))
    if not figures:
        return ["No score can be set beside the committed ones.", *lines] if lines else []
    verdict = "does not agree" if outside else "agrees"
    count = f"{len(figures) - len(outside)} of {len(figures)} scores lie within their 95% intervals"
    return [f"This run {verdict} with the committed results: {count}.", *outside, *lines]


def _outside(old: Results, new: Results) -> Iterator[str]:
    """For each method that both have: a line if it lies outside, or else an empty one."""
    for name in old.selected.index.intersection(new.selected.index):
        fits = old.fits[(old.fits.method == name) & old.fits.headline].dropna(subset="predicted")
        if len(fits):
            splits = [old.splits[number] for number in fits.split]
            all_wrong = [np.full_like(split.labels, -1) for split in splits]
            score, low, high, _ = gap(old.dataset.metric, splits, list(fits.predicted), all_wrong)
            now = new.selected[new.score][name]
            line = f"  {new.name}, {name}: {now:.1%}, against {score:.1%} ({low:.1%} to {high:.1%})"
            slack = 1 / len(splits[0].labels)  # a perfect score has an interval of no width
            yield line if now < low - slack or now > high + slack else ""
