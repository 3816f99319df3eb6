"""A folder per method: its model files, its predictions, and last the key that marks it done."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from acdl._files import hash_json, hash_path, read_json
from acdl.experiment.protocol.parts import Division, Part, Split, Trained
from acdl.experiment.protocol.training import Effort, Trainer
from acdl.experiment.records import Layout, as_json, read_record, write_record
from acdl.experiment.spec import Experiment
from acdl.experiment.store.folders import Folders, file_name
from acdl.experiment.store.keys import training_key
from acdl.experiment.store.results import read_trained
from acdl.storage.files import load


def train_models(experiment: Experiment, folders: Folders, effort: Effort) -> None:
    """Train the methods whose features, settings or code have changed since they were stored."""
    folders.models.mkdir(parents=True, exist_ok=True)
    _StoringTrainer(experiment, folders, effort).train(read_splits(folders.features))


def train_stage(experiment: Experiment, folders: Folders, effort: Effort, plan: object) -> None:
    """For DVC, which keeps the folder between runs, and runs a finished stage only if forced."""
    stamp, key = (
        folders.models / "stage.json",
        hash_json(as_json(experiment), plan, hash_path(folders.features)),
    )
    is_forced = stamp.exists() and read_json(stamp) == key
    stamp.unlink(missing_ok=True)
    wanted = set() if is_forced else set(map(file_name, experiment.methods))
    for folder in folders.models.glob("*/"):
        if folder.name not in wanted:
            shutil.rmtree(folder)
    train_models(experiment, folders, effort)
    write_record(stamp, key)


def read_splits(features: Path) -> list[Split]:
    splits = []
    for number, file in enumerate(sorted(features.glob("train-*.npz"))):
        scaler = features / f"scaler-{number:03}.acdl"
        with np.load(file) as train, np.load(features / f"test-{number:03}.npz") as test:
            part = Part(train["rows"], train["labels"], train.get("groups"))
            fitted = load(scaler) if scaler.exists() else None
            splits += Division(part, list(train["samples"]), test["rows"], fitted).splits()
    return splits


class _StoringTrainer(Trainer):
    def __init__(self, experiment: Experiment, folders: Folders, effort: Effort) -> None:
        super().__init__(experiment, read_record(Layout, folders.features / "layout.json"), effort)
        self._models, self._features = folders.models, hash_path(folders.features)

    def _key(self, name: str, sizes: list[int]) -> str:
        return hash_json(self._features, training_key(self.experiment, name), sizes)

    def recall(self, name: str, sizes: list[int]) -> Trained | None:
        folder = self._models / file_name(name)
        stamp = folder / "key.json"
        is_current = stamp.exists() and read_json(stamp) == self._key(name, sizes)
        return read_trained(folder) if is_current else None

    def model_folder(self, name: str) -> Path:
        folder = self._models / file_name(name)
        if folder.exists():
            (folder / "key.json").unlink(missing_ok=True)
            shutil.rmtree(folder)
        folder.mkdir()
        return folder

    def keep(self, name: str, sizes: list[int], trained: Trained) -> None:
        folder = self._models / file_name(name)
        arrays: dict[str, Any] = {
            f"{key}-{number}": array
            for number, (_, prediction) in enumerate(trained)
            for key, array in (vars(prediction) if prediction else {}).items()
            if array is not None
        }
        np.savez_compressed(folder / "predictions.npz", **arrays)
        write_record(folder / "fits.json", [fit for fit, _ in trained])
        if not any(fit.retry for fit, _ in trained):
            write_record(folder / "key.json", self._key(name, sizes))
