"""Fitting an extractor on a split's training samples."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags

from acdl._utils.errors import UsageError
from acdl._utils.types import Array, Settings
from acdl.datasets.dataset import Dataset
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.parts import Part
from acdl.experiment.schema import extractors
from acdl.features._columns import StandardColumns


@dataclass(frozen=True)
class Prepared:
    """Training samples as features, and the fitted steps that made them."""

    part: Part
    extractor: Pipeline | None
    scaler: StandardColumns | None

    def transform(self, samples: Any) -> Array:
        with config_context(transform_output="default"):
            return np.asarray(self.extractor.transform(samples) if self.extractor else samples)


@config_context(transform_output="default")
def prepare(
    data: Dataset,
    chosen: Array,
    features: Settings,
    seed: int,
    verbose: bool = False,
    cache: Path | None = None,
) -> Prepared:
    steps: list[Any] = [build(step, seed, verbose, cache) for step in extractors(features)]
    wants_images = bool(steps) and not get_tags(steps[0]).input_tags.two_d_array
    if data.holds_images and not wants_images:
        raise UsageError("These data are images: choose features such as spm, surf or pixels.")
    if wants_images and not data.holds_images:
        raise UsageError("These features are made from images, but the data are rows of numbers.")
    steps = [data.encoder(), *steps] if data.needs_encoder else steps
    extractor = make_pipeline(*steps) if steps else None
    rows, labels = data.take(chosen), data.labels[chosen]
    rows = np.asarray(rows if extractor is None else extractor.fit_transform(rows, labels))
    scaler = StandardColumns(seed).fit(rows, labels) if features.get("standardise") else None
    part = Part(rows, labels, None if data.groups is None else data.groups[chosen])
    return Prepared(part, extractor, scaler if scaler and scaler.is_applied_ else None)


def uses_labels(extractor: Pipeline | None) -> bool:
    fits = (inspect.signature(step.fit).parameters["y"] for step in extractor or ())
    return any(labels.default is inspect.Parameter.empty for labels in fits)
