"""Scoring saved models on the test rows: the only place where test labels are read."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from acdl._files import hash_json, hash_path, read_json, write_json
from acdl._progress import progress
from acdl._types import Array, Settings
from acdl.experiment.protocol.parts import Part, held_out_parts
from acdl.storage.files import read_model

_BINS = 15


def evaluate(features: Path, models: Path, target: Path, plan: Settings) -> None:
    """Write a row per fit, and the headline size's confusions, unless `target` already has them."""
    key = hash_json(hash_path(features), hash_path(models), plan)
    if target.exists() and read_json(target).get("key") == key:
        return
    fits, parts = read_json(models / "fits.json"), list(held_out_parts(features))
    headline = headline_size(fits)
    rows, pairs = [], []
    for record in progress(fits, f"testing {models.name}", True):
        row = {"status": "skipped", "headline": record["asked"] == headline} | record
        if file := row.pop("file", None):
            part = parts[record["split"]]
            model, _ = read_model(models / file)
            scores, predicted = score(model, part)
            row |= {"status": "ok", "bytes": (models / file).stat().st_size, **scores}
            if row["headline"]:
                pairs.append(np.stack([part.labels, predicted]))
        rows.append(row)
    write_json(target, {"key": key, "rows": rows, **_confusion(pairs)})


def headline_size(fits: list[Settings]) -> int | None:
    """The size that stands for a method: its own, or else the best on validation data."""
    found = defaultdict(list)
    for record in fits:
        if "file" in record and not record["on_path"]:
            found[record["asked"]].append(record["validation"] or 0.0)
    if not any(map(any, found.values())):
        return max(found, default=None)
    return max(found, key=lambda size: np.mean(found[size]))


def score(model: Any, part: Part) -> tuple[Settings, Array]:
    model.predict(part.rows[:2])  # loads compiled code, which is not to be timed
    start = time.perf_counter()
    predicted = model.predict(part.rows)
    seconds, correct = time.perf_counter() - start, predicted == part.labels
    labels = np.unique(part.labels, return_inverse=True)[1]
    scores = {
        "accuracy": float(correct.mean()),
        "class_accuracy": float((np.bincount(labels, correct) / np.bincount(labels)).mean()),
        "predict_seconds": seconds,
    }
    if hasattr(model, "predict_proba"):
        confidence = model.predict_proba(part.rows).max(axis=1)
        scores["calibration_error"] = calibration_error(confidence, correct)
    return scores, predicted


def calibration_error(confidence: Array, correct: Array) -> float:
    """The mean gap between confidence and accuracy in 15 equal bins (Guo et al. 2017)."""
    bins = np.minimum((confidence * _BINS).astype(np.intp), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))


def _confusion(pairs: list[Array]) -> Settings:
    """Counts of (true, predicted, count), summed over the splits."""
    if not pairs:
        return {"confusion": []}
    cells, counts = np.unique(np.hstack(pairs).T, axis=0, return_counts=True)
    return {
        "confusion": [[*cell, n] for cell, n in zip(cells.tolist(), counts.tolist(), strict=True)]
    }
