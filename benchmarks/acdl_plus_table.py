"""ACDL+ with its defaults on eleven problems, beside tuned controls and its targets.

Each row replaces its own on the page as it is measured, so the problems can be run one at a time.
"""

import argparse

from common import machine, publish, published_rows, study_of

from acdl.experiment.reporting.tables import atoms, percent

# Data set: least accuracy, most atoms, and whether its split is random.
TARGETS = {
    "digits": (98.0, 40, True),
    "mnist": (99.0, 21, True),
    "mnist_pixels": (98.3, 400, False),
    "fashion_mnist": (84.5, 150, False),
    "ar_faces": (90.0, 200, False),
    "ar_gender": (92.5, 12, False),
    "bmw_roots": (86.0, 60, False),
    "scene15": (81.5, 60, True),
    "scene15_dinov2": (94.5, 30, True),
    "caltech101": (76.3, 161, True),
    "caltech101_dinov2": (95.0, 204, True),
}
METHODS = ["acdl_plus", "logistic", "lda", "rbf_svm"]


def measure(dataset: str) -> list[str]:
    least, most, is_random = TARGETS[dataset]
    study = study_of(dataset, METHODS, f"dataset.split.repeats={3 if is_random else 1}")
    ours, logistic, lda, svm = (
        next(entry for entry in study.run(method) if entry.is_headline) for method in METHODS
    )
    shortfall = round(least - 100 * ours.mean("accuracy"), 6)
    misses = [f"{shortfall:.2f} short"] * (shortfall > 0)
    misses += ["too large"] * (ours.mean("size") > most)
    return [
        dataset,
        percent(ours, "accuracy"),
        atoms(ours),
        f"{least} with {most}",
        " and ".join(misses) or "met",
        percent(logistic, "accuracy"),
        percent(lda, "accuracy"),
        f"{percent(svm, 'accuracy')} ({atoms(svm)})",
        f"{100 * ours.mean('calibration_error'):.1f}",
        f"{ours.mean('fit_seconds'):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", help=f"default: {', '.join(TARGETS)}")
    header = ["Data", "ACDL+ %", "Atoms", "Target", "Outcome", "Logistic %", "LDA %"]
    header += ["RBF-SVM % (vectors)", "Calibration error %", "Fit s"]
    method = (
        "Overall test accuracy: the mean ± standard deviation of three splits where the split is "
        "random. ACDL+ has its defaults. The controls' settings are chosen on validation data, "
        "within each data set's `tuning` limits; on `mnist_pixels` they take their first setting. "
        f"{machine()}"
    )
    for dataset in parser.parse_args().datasets or TARGETS:
        measured = measure(dataset)
        rows = {row[0]: row for row in [*published_rows("acdl_plus"), measured]}
        table = [header, *(rows[name] for name in TARGETS if name in rows)]
        publish("acdl_plus", "ACDL+ beside the controls", "acdl_plus_table.py", method, table)


if __name__ == "__main__":
    main()
