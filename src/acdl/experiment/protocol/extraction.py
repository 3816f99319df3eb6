"""Dividing a data set, and fitting an extractor on each division's training samples."""

import inspect
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags

from acdl._errors import UsageError
from acdl._files import hash_file
from acdl._progress import progress
from acdl._types import Array
from acdl.datasets.dataset import Dataset
from acdl.datasets.sources import fetch
from acdl.datasets.splits import Partition, make_partitions
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.parts import Answers, Division, Part
from acdl.experiment.records import Layout
from acdl.experiment.spec import Experiment, Features
from acdl.features._columns import StandardColumns


@dataclass(frozen=True)
class Extracted:
    layout: Layout
    divisions: list[Division]
    answers: list[Answers]  # one for each division
    extractors: list[Pipeline | None]
    partitions: list[Partition]


@dataclass(frozen=True)
class Prepared:
    """Training samples as features, and the fitted steps that made them."""

    part: Part
    extractor: Pipeline | None
    scaler: StandardColumns | None


def load_data(experiment: Experiment) -> Dataset:
    assert experiment.source is not None
    return fetch(experiment.source.options, experiment.source.download, experiment.source.expect)


def extract(
    data: Dataset, experiment: Experiment, verbose: bool = False, cache: Path | None = None
) -> Extracted:
    """Division number i uses the seed `experiment.seed + i`."""
    partitions = make_partitions(data, experiment.seed, **asdict(experiment.split))
    identities = _identities(data)
    divisions, answers, extractors = [], [], []
    for number, partition in enumerate(progress(partitions, "splits", verbose)):
        seed = experiment.seed + number
        found = prepare(data, partition.train, experiment.features, seed, verbose, cache)
        test = data.take(partition.test)
        test = test if found.extractor is None else found.extractor.transform(test)
        divisions.append(Division(found.part, partition.samples, np.asarray(test), found.scaler))
        has_twin = np.isin(identities[partition.test], identities[partition.train])
        answers.append(Answers(data.labels[partition.test], has_twin))
        extractors.append(found.extractor)
    first, extractor = divisions[0], extractors[0]
    standardised = [
        len(division.samples)
        for division, steps in zip(divisions, extractors, strict=True)
        if division.scaler or any(getattr(step, "is_applied_", False) for step in steps or ())
    ]
    layout = Layout(
        data_hash=data.content_hash(),
        n_splits=sum(len(division.samples) for division in divisions),
        n_train=len(first.samples[0]),
        n_test=len(first.test_rows),
        n_features=first.test_rows.shape[1],
        n_classes=len(np.unique(first.train.labels)),
        same_rows=data.is_test is not None and experiment.split.sample is None,
        same_test=len(divisions) == 1,
        image_shape=_image_shape(data, extractor),
        n_standardised=sum(standardised),
        saw_labels=uses_labels(extractor),
        twin_share=fmean(one.has_twin.mean() for one in answers),
    )
    return Extracted(layout, divisions, answers, extractors, partitions)


def prepare(
    data: Dataset,
    chosen: Array,
    features: Features,
    seed: int,
    verbose: bool = False,
    cache: Path | None = None,
) -> Prepared:
    steps: list[Any] = [build(step, seed, verbose, cache) for step in features.steps]
    wants_images = bool(steps) and not get_tags(steps[0]).input_tags.two_d_array
    if data.holds_images and not wants_images:
        raise UsageError("These data are images: choose features such as spm, surf or pixels.")
    if wants_images and not data.holds_images:
        raise UsageError("These features are made from images, but the data are rows of numbers.")
    steps = [data.encoder(), *steps] if data.needs_encoder else steps
    extractor = make_pipeline(*steps) if steps else None
    rows, labels = data.take(chosen), data.labels[chosen]
    rows = np.asarray(rows if extractor is None else extractor.fit_transform(rows, labels))
    scaler = StandardColumns(seed).fit(rows, labels) if features.standardise else None
    part = Part(rows, labels, None if data.groups is None else data.groups[chosen])
    return Prepared(part, extractor, scaler if scaler and scaler.is_applied_ else None)


def uses_labels(extractor: Pipeline | None) -> bool:
    fits = (inspect.signature(step.fit).parameters["y"] for step in extractor or ())
    return any(labels.default is inspect.Parameter.empty for labels in fits)


def _identities(data: Dataset) -> Array:
    """A number per sample, equal for identical ones."""
    if data.inputs.ndim == 1:
        contents: Any = (hash_file(Path(image)) for image in data.inputs)
    else:
        contents = (sample.tobytes() for sample in data.inputs)
    return np.fromiter(map(hash, contents), np.int64)


def _image_shape(data: Dataset, extractor: Pipeline | None) -> list[int] | None:
    if extractor is None:
        return None if data.image_shape is None else data.image_shape.tolist()
    side = getattr(extractor[-1], "side", None)
    return None if side is None else [side, side]
