"""What each step of ACDL+ adds: the development suite with one step at a time taken away."""

import math
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from common import publish
from development_data import fashion_pairs, split
from development_suite import Problem, problems

from acdl import ACDLPlusClassifier
from acdl._types import Array
from acdl.models.plus.plan import make_plan
from acdl.models.plus.scaling import Scaling

_CANDIDATES = Scaling.candidates
FOR_WIDE_DATA = "Moving rows as if left out"
# The estimator's arguments, and what to replace inside acdl.models.plus.
WITHOUT = {
    "A scale per column": (
        {},
        {"scaling.Scaling.candidates": lambda rows: _CANDIDATES(rows)[1:] * 2},
    ),
    "Learning the projection": (
        {},
        {f"plan.{n}": 0.0 for n in ("AXIS_RATE", "GAIN_RATE", "GAIN_DECAY")},
    ),
    FOR_WIDE_DATA: ({}, {"start.UNSEEN_SHARE": 0.0}),
    "The teacher": ({}, {"plan.LEAST_TAUGHT_ROWS": math.inf}),
    "All tuning": ({"tune": False}, {}),
    "Tuning and the projection": ({"tune": False, "whiten": False}, {}),
    "Rounding to 4 bits": (
        {},
        {"classifier.make_plan": lambda *a, **k: replace(make_plan(*a, **k), tries_4_bits=False)},
    ),
}


def fit_without(step: str, rows: Array, labels: Array) -> ACDLPlusClassifier:
    settings, replaced = WITHOUT[step]
    with ExitStack() as patches:
        for name, value in replaced.items():
            patches.enter_context(patch(f"acdl.models.plus.{name}", value))
        return ACDLPlusClassifier(random_state=0, **settings).fit(rows, labels)


def without(step: str, problem: Problem) -> ACDLPlusClassifier:
    if step == FOR_WIDE_DATA and problem.is_table:
        return problem.plus
    return fit_without(step, problem.split.train.rows, problem.split.train.labels)


def on_uneven_classes() -> str:
    images, labels = fashion_pairs()
    train, test, known, unknown = split(images.reshape(len(images), -1), labels, 1500, seed=0)
    full = ACDLPlusClassifier(random_state=0).fit(train, known).score(test, unknown)
    less = fit_without(FOR_WIDE_DATA, train, known).score(test, unknown)
    return (
        "Rows are moved only on wide problems, whose classes here are few or even. On pairs of "
        f"Fashion-MNIST images in sixty uneven classes, ACDL+ has {full:.1%} with that step and "
        f"{less:.1%} without."
    )


def main() -> None:
    rows, losses, sizes = [], [], []
    for problem in problems():
        full, models = problem.percent(problem.plus), [without(step, problem) for step in WITHOUT]
        losses.append([full - problem.percent(model) for model in models])
        sizes.append([model.n_bytes_ / problem.plus.n_bytes_ for model in models])
        rows.append([problem.name, *(f"{loss:+.1f}" for loss in losses[-1])])
        print(*rows[-1], flush=True)
    summary = [["Without", "Mean loss", "Median loss", "Step wins, ties, loses", "Median bytes"]]
    for step, loss, size in zip(WITHOUT, np.transpose(losses), np.median(sizes, 0), strict=True):
        tally = f"{sum(loss > 0)}, {sum(loss == 0)}, {sum(loss < 0)}"
        summary.append(
            [step, f"{loss.mean():+.2f}", f"{np.median(loss):+.2f}", tally, f"{size:.2f}×"]
        )
    method = (
        "Points of test accuracy that ACDL+ loses when one step is taken away, on one split of "
        "the development problems, where its defaults were chosen. Each variant chooses its own "
        "size, and its bytes are in times the whole method's.\n\n" + on_uneven_classes()
    )
    tables = summary, [["Problem", *WITHOUT], *rows]
    publish("acdl_plus_ablation", "What each step adds", "acdl_plus_ablation.py", method, *tables)


if __name__ == "__main__":
    main()
