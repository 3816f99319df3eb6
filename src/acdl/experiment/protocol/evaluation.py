"""Scoring predictions: the only place where test labels are read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from acdl._types import Array, Settings
from acdl.experiment.protocol.parts import Answers, Prediction, Trained
from acdl.experiment.protocol.scores import COLUMNS, calibration_error, credits, score
from acdl.experiment.records import Fit, Layout, Result, Row
from acdl.experiment.spec import Metric


def evaluate(
    trained: Trained,
    answers: Sequence[Answers],
    layout: Layout,
    metric: Metric,
) -> Result:
    headline = headline_size([fit for fit, _ in trained])
    rows, shares, atoms = [], [], None
    confusion: Counter[tuple[str, str]] = Counter()
    for fit, predicted in trained:
        truth = answers[0 if layout.same_test else fit.split]
        is_headline = fit.asked == headline and not fit.on_path
        scores = {} if predicted is None else _scores(predicted, truth)
        rows.append(Row(**(vars(fit) | scores), headline=is_headline))
        if is_headline and predicted is not None:
            names = (labels.astype(str).tolist() for labels in (truth.labels, predicted.labels))
            confusion.update(zip(*names, strict=True))
            shares.append(credits(metric, truth.labels, predicted.labels))
            atoms = atoms if predicted.atoms is None else _grey_levels(predicted.atoms)
    is_paired = layout.same_test and shares and metric != "macro_f1"
    paired = np.mean(shares, axis=0).round(4).tolist() if is_paired else None
    return Result(
        rows, [(*cell, count) for cell, count in sorted(confusion.items())], paired, atoms
    )


def headline_size(fits: Sequence[Fit]) -> int | None:
    """The size that stands for a method: the best validated of those done on most splits."""
    found = defaultdict(list)
    for fit in fits:
        if fit.status == "ok" and not fit.on_path:
            found[fit.asked].append(fit.validation or 0.0)
    return max(found, key=lambda size: (len(found[size]), fmean(found[size])), default=None)


def _scores(predicted: Prediction, truth: Answers) -> Settings:
    correct = predicted.labels == truth.labels
    scores = {key: score(metric, truth.labels, predicted.labels) for metric, key in COLUMNS.items()}
    if predicted.confidence is not None and np.isfinite(predicted.confidence).all():
        scores["calibration_error"] = calibration_error(predicted.confidence, correct)
    if not truth.has_twin.all():
        scores["fresh_accuracy"] = float(correct[~truth.has_twin].mean())
    return scores


def _grey_levels(atoms: Array) -> list[list[int]]:
    return np.interp(atoms, np.quantile(atoms, [0.01, 0.99]), [0, 255]).astype(int).tolist()
