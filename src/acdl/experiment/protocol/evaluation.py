"""Scoring predictions: the only place where test labels are read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from acdl._utils.types import Array, Json
from acdl.experiment.protocol.parts import Predictions, Trained
from acdl.experiment.protocol.scores import COLUMNS, calibration_error, score
from acdl.experiment.records import SplitRecord
from acdl.experiment.results import fits_table


def evaluate(
    trained: dict[str, Trained], splits: Sequence[SplitRecord], classes: list[str]
) -> pd.DataFrame:
    """A row per fit. Points that only trace a curve keep their scores, but no predictions."""
    rows, positions = [], pd.Index(classes)
    for method, fits in trained.items():
        for fit, predictions in fits:
            rows.append({"method": method, **vars(fit)})
            if predictions is not None:
                predicted = positions.get_indexer(predictions.labels.astype(str)).astype(np.int32)
                rows[-1] |= _scores(predicted, predictions, splits[fit.split])
                rows[-1] |= {} if fit.on_path else {"predicted": predicted}
                if predictions.atoms is not None:
                    rows[-1]["atoms"] = predictions.atoms.ravel()
    return fits_table(rows)


def _scores(predicted: Array, predictions: Predictions, split: SplitRecord) -> Json:
    correct, confidence = predicted == split.labels, predictions.confidence
    scores = {key: score(metric, split.labels, predicted) for metric, key in COLUMNS.items()}
    if confidence is not None and np.isfinite(confidence).all():
        scores["calibration_error"] = calibration_error(confidence, correct)
    if not split.duplicates.all():
        scores["fresh_accuracy"] = float(correct[~split.duplicates].mean())
    return scores
