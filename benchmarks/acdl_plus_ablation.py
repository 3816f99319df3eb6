"""What each step of ACDL+ adds: the development suite with one step at a time taken away."""

import math
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from common import publish
from development_suite import Problem, problems

from acdl import ACDLPlusClassifier
from acdl.models.plus.columns import Taming

# The estimator's arguments, and what to replace inside acdl.models.plus.
WITHOUT = {
    "A scale per column": ({}, {"columns.Taming.each_column": Taming.all_columns}),
    "Learning the projection": (
        {},
        {f"tuning._{n}": 0.0 for n in ("AXIS_RATE", "GAIN_RATE", "FADING")},
    ),
    "The teacher": ({}, {"search._LEAST_TAUGHT_ROWS": math.inf}),
    "All tuning": ({"tune": False}, {}),
    "Tuning and the projection": ({"tune": False, "whiten": False}, {}),
    "Rounding to 8 bits": (
        {},
        {f"{n}.rounded": lambda model: model for n in ("search", "classifier")},
    ),
}


def without(step: str, problem: Problem) -> ACDLPlusClassifier:
    (settings, replaced), train = WITHOUT[step], problem.split.train
    with ExitStack() as patches:
        for name, value in replaced.items():
            patches.enter_context(patch(f"acdl.models.plus.{name}", value))
        return ACDLPlusClassifier(random_state=0, **settings).fit(train.rows, train.labels)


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
        "size, and its bytes, always counted in 8 bits, are in times the whole method's."
    )
    tables = summary, [["Problem", *WITHOUT], *rows]
    publish("acdl_plus_ablation", "What each step adds", "acdl_plus_ablation.py", method, *tables)


if __name__ == "__main__":
    main()
