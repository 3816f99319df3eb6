"""Dividing a data set, and fitting an extractor on each division's training samples."""

import inspect
from pathlib import Path

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from acdl._errors import UsageError
from acdl._files import atomic, write_json
from acdl._progress import progress
from acdl._types import Array, Settings
from acdl.datasets.dataset import Dataset
from acdl.datasets.splits import make_partitions
from acdl.experiment.protocol.building import build_extractor
from acdl.experiment.protocol.parts import Part
from acdl.storage.files import save


def extract(data: Dataset, plan: Settings, target: Path) -> None:
    partitions = make_partitions(data, plan["seed"], **plan["split"])
    n_standardised = 0
    with atomic(target) as folder:
        folder.mkdir()
        for number, partition in enumerate(progress(partitions, "splits", True)):
            extractor = build_extractor(plan["features"], plan["seed"] + number)
            labels = data.labels[partition.train]
            train = fit_features(extractor, data, partition.train)
            test = data.inputs[partition.test]
            if extractor is not None:
                test = extractor.transform(test)
                save(extractor, folder / f"extractor-{number:03}.acdl")
                if getattr(extractor[0], "is_applied_", False):
                    n_standardised += len(partition.samples)
            groups = None if data.groups is None else data.groups[partition.train]
            Part(train, labels, groups).save(folder / f"train-{number:03}.npz", partition.samples)
            Part(test, data.labels[partition.test]).save(folder / f"test-{number:03}.npz")
        about = {
            "data_hash": data.content_hash(),
            "n_splits": sum(len(partition.samples) for partition in partitions),
            "same_rows": data.is_test is not None and plan["split"]["sample"] is None,
            "n_train": len(partition.samples[0]),
            "n_test": len(test),
            "n_features": train.shape[1],
            "image_shape": _image_shape(data, extractor),
            "n_standardised": n_standardised,
            "saw_labels": extractor is not None and uses_labels(extractor),
        }
        write_json(folder / "about.json", about)


def fit_features(extractor: Pipeline | None, data: Dataset, chosen: Array | slice) -> Array:
    wants_images = extractor is not None and not get_tags(extractor[0]).input_tags.two_d_array
    if data.holds_images and not wants_images:
        raise UsageError("These data are images: choose features such as spm, surf or pixels.")
    if wants_images and not data.holds_images:
        raise UsageError("These features are made from images, but the data are rows of numbers.")
    if extractor is None:
        return data.inputs[chosen]
    return np.asarray(extractor.fit_transform(data.inputs[chosen], data.labels[chosen]))


def uses_labels(extractor: Pipeline) -> bool:
    fits = (inspect.signature(step.fit).parameters["y"] for _, step in extractor.steps)
    return any(labels.default is inspect.Parameter.empty for labels in fits)


def _image_shape(data: Dataset, extractor: Pipeline | None) -> list[int] | None:
    if extractor is None:
        return None if data.image_shape is None else data.image_shape.tolist()
    side = getattr(extractor[-1], "side", None)
    return None if side is None else [side, side]
