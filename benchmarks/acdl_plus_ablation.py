"""What each step of ACDL+ adds, on the development suite, beside tuned controls."""

import argparse
from pathlib import Path

import numpy as np
from common import publish, tuned
from development_data import development_sets, split

from acdl import ACDLPlusClassifier
from acdl.experiment.protocol.parts import Part
from acdl.models.controls.prototypes import KMeansPrototypes

SEEDS = (10, 11, 12)  # not those on which the defaults were chosen


def measure(rows: np.ndarray, labels: np.ndarray, n_train: int, seed: int) -> list[float]:
    train, test, known, unknown = split(rows, labels, n_train, seed)
    full = ACDLPlusClassifier(random_state=seed).fit(train, known)
    size = full.n_components_
    steps = [
        KMeansPrototypes(size, random_state=seed),
        ACDLPlusClassifier(size, whiten=False, tune=False, random_state=seed),
        ACDLPlusClassifier(size, tune=False, random_state=seed),
    ]
    part = Part(train, known)
    linear = max((tuned(name, part, seed) for name in ("logistic", "lda")), key=lambda t: t[1])[0]
    svm = tuned("rbf_svm", part, seed)[0]
    models = [*(step.fit(train, known) for step in steps), full, linear, svm]
    return [*(100 * model.score(test, unknown) for model in models), size, len(svm.components_)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--r-library", type=Path, default=Path("/usr/lib/R/site-library"))
    steps = ["k-means", "+ codes, joint fit", "+ metric", "+ tuning: ACDL+"]
    table, found = [["Data", *steps, "Best linear", "RBF-SVM", "Atoms", "SVM vectors"]], []

    def add(name: str, values: np.ndarray) -> None:
        table.append([name, *(f"{v:.1f}" for v in values[:-2]), *(f"{v:.0f}" for v in values[-2:])])
        print(*table[-1], sep="  ", flush=True)

    for name, *data in development_sets(parser.parse_args().r_library):
        found.append(np.mean([measure(*data, seed) for seed in SEEDS], axis=0))
        add(name, found[-1])
    add("Mean", np.mean(found, axis=0))
    method = (
        "Held-out accuracy (%), the mean of three splits. Each step has the size that ACDL+ chose. "
        "The controls' settings, and the better linear model, are chosen on validation data. "
        "ACDL+'s defaults were chosen on other splits of these same data sets."
    )
    publish("acdl_plus_ablation", "What each step adds", "acdl_plus_ablation.py", method, table)


if __name__ == "__main__":
    main()
