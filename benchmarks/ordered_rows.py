"""What `acdl fit` promises on files that keep related rows together, and what later rows get."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, publish

from acdl._numerics.folds import related_rows
from acdl.cli import main
from acdl.datasets.suite import suite_part

N_FILES = 10
N_SHUFFLES = 10
Pair = tuple[pd.DataFrame, pd.DataFrame]


def divided(rows: np.ndarray, labels: np.ndarray, n_first: int) -> Pair:
    table = pd.DataFrame(rows).add_prefix("x").assign(y=labels)
    return table[:n_first], table[n_first:]


def log(seed: int) -> Pair:
    rng = np.random.default_rng(seed)
    labels = np.repeat(rng.integers(0, 2, 40), 40)
    drifting = rng.normal(0, 0.3, (len(labels), 5)).cumsum(axis=0)
    return divided(np.column_stack([drifting, rng.normal(labels)]), labels, 1000)


def takes(seed: int) -> Pair:
    rng = np.random.default_rng(seed)
    subjects, labels = np.repeat(np.arange(80), rng.integers(3, 9, 80)), rng.integers(0, 2, 80)
    means = rng.normal(labels[:, None] * np.eye(6)[0])
    return divided(rng.normal(means[subjects], 0.15), labels[subjects], np.sum(subjects < 40))


def recording() -> Pair:
    data = load("eeg-eye-state")
    return divided(data.inputs, data.labels, len(data.labels) * 2 // 3)


def fit(pair: Pair, *flags: str) -> list[float]:
    """The accuracy promised, the one on the later rows, and whether the interval holds that."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        train, test, model = (str(Path(folder, name)) for name in ("a.csv", "b.csv", "model"))
        pair[0].to_csv(train, index=False)
        pair[1].to_csv(test, index=False)
        main(["fit", train, "--label", "y", "--test", test, "-o", model, *flags])
    lines = re.findall(r"accuracy: (\S+)% \(95% interval: (\S+)% to (\S+)%", out.getvalue())
    (promised, low, high), (got, _, _) = np.array(lines, float)
    return [promised, got, low <= got <= high]


def measure(title: str, pairs: list[Pair]) -> list[list[str]]:
    rows = []
    for manner, flags in (("default", []), ("--random-rows", ["--random-rows"])):
        promised, got, is_covered = np.transpose([fit(pair, *flags) for pair in pairs])
        figures = [promised.mean(), got.mean(), np.max(promised - got)]
        covered = f"{is_covered.sum():.0f} of {len(pairs)}"
        rows.append([title, manner, *(f"{item:.1f}" for item in figures), covered])
    return rows


def count_alarms() -> list[str]:
    """Where no stretches are made, the folds are those of `--random-rows`, and so is the model."""
    problems, rng, n_alarms = suite_part("development"), np.random.default_rng(0), 0
    for data in map(load, problems):
        for order in (rng.permutation(len(data.labels)) for _ in range(N_SHUFFLES)):
            n_alarms += related_rows(data.inputs[order], data.labels[order]) is not None
    return [f"{len(problems)}, {N_SHUFFLES} times each", str(n_alarms)]


if __name__ == "__main__":
    publish(
        "ordered_rows",
        "Validation on ordered rows",
        "ordered_rows.py",
        "Accuracy of ACDL+ in percent, as a mean over the files. A generated log has five drifting "
        "sensors, one that tells of the class, and a class that lasts 40 rows or more. Generated "
        "takes are 3 to 8 rows of each of 40 subjects, scored on 40 others. The recording is "
        "scored on its last third.",
        [
            ["Files", "Held out", "Promised", "Got", "Largest excess", "Within the interval"],
            *measure("Logs", [log(seed) for seed in range(N_FILES)]),
            *measure("Takes", [takes(seed) for seed in range(N_FILES)]),
            *measure("eeg-eye-state", [recording()]),
        ],
        [["Development problems, shuffled", "Held out in stretches"], count_alarms()],
    )
