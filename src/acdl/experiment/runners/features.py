"""A data set's splits as features. An extractor's work is kept in the user's cache."""

import functools
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from joblib import Memory

from acdl._numerics.folds import related_rows
from acdl._utils.files import hash_file, hash_json, writable_cache
from acdl._utils.progress import progress
from acdl._utils.types import Array, Json
from acdl.datasets.dataset import Dataset
from acdl.datasets.sources import fetch
from acdl.datasets.splits import Partition, make_partitions
from acdl.experiment.protocol.extraction import Prepared, prepare
from acdl.experiment.protocol.parts import Part, Split
from acdl.experiment.records import SplitRecord, as_json
from acdl.experiment.schema import Experiment
from acdl.experiment.store.keys import features_code, hash_values


@dataclass(frozen=True)
class Problem:
    """An experiment with its data, divided."""

    experiment: Experiment
    data: Dataset
    partitions: list[Partition]

    @functools.cached_property
    def contents(self) -> Array:
        """The samples, with a hash in place of each path of an image."""
        if self.data.inputs.ndim > 1:
            return self.data.inputs
        return np.array([hash_file(Path(image)) for image in self.data.inputs])

    @functools.cached_property
    def fingerprint(self) -> Json:
        data = self.data
        return {
            "samples": len(data.inputs),
            "shape": list(data.inputs.shape[1:]),
            "values": hash_values(self.contents, *data.categories.values()),
            "labels": hash_values(data.labels.astype(str)),
            "groups": hash_values(data.groups),
        }

    @functools.cached_property
    def records(self) -> list[SplitRecord]:
        identities = np.array([hash(sample.tobytes()) for sample in self.contents])
        labels = np.unique(self.data.labels.astype(str), return_inverse=True)[1].astype(np.int32)
        records = []
        for one in self.partitions:
            duplicates = np.isin(identities[one.test], identities[one.train])
            is_shared = len(one.samples) > 1 or len(one.samples[0]) < len(one.train)
            groups = one.test if one.groups is None else one.groups[one.test]
            rest = one.test, one.train if is_shared else None, labels[one.test], groups, duplicates
            records += [SplitRecord(one.train[sample], *rest) for sample in one.samples]
        return records

    def splits(self, verbose: bool = False, is_kept: bool = False) -> list[tuple[Split, Prepared]]:
        """Partition number i uses the seed `experiment.seed + i`."""
        wants_table = any(method.recipe.takes_table for method in self.experiment.methods.values())
        splits = []
        for number, one in enumerate(progress(self.partitions, "splits", verbose)):
            seed, frame = self.experiment.seed + number, self.data.frame
            prepared, test_rows = self._features(one, seed, verbose, is_kept)
            for sample in one.samples:
                is_whole = len(sample) == len(one.train)
                part = self._grouped(prepared.part if is_whole else prepared.part.take(sample))
                table = (frame(one.train[sample]), frame(one.test)) if wants_table else None
                splits.append((Split(part, test_rows, prepared.scaler, table), prepared))
        return splits

    def _grouped(self, part: Part) -> Part:
        """Validation holds out rows as the splits do. A group for each row means random rows."""
        split = self.experiment.split
        is_timed = split.time_order or self.data.is_timed
        if part.groups is not None:
            return part
        groups = related_rows(part.rows, part.labels, is_timed)
        if groups is not None and split.random_rows:
            groups = np.arange(len(groups))  # or ACDL and ACDL+ would find the stretches again
        return replace(part, groups=groups)

    def _features(
        self, one: Partition, seed: int, verbose: bool, is_kept: bool
    ) -> tuple[Prepared, Array]:
        data, features = self.data, self.experiment.features
        images = writable_cache("images") if is_kept and data.holds_images else None

        def extract() -> tuple[Prepared, Array]:
            prepared = prepare(data, one.train, features, seed, verbose, images)
            return prepared, prepared.transform(data.take(one.test))

        if not (is_kept and features["_target_"]):
            return extract()
        types = str(data.inputs.dtype), str(data.labels.dtype), hash_values(data.columns)
        rows = hash_values(one.train, one.test)
        code = features_code(features)
        key = hash_json(self.fingerprint, types, rows, as_json(features), code, seed)
        once = Memory(writable_cache("features"), verbose=0).cache(_once, ignore=["work"])
        with FileLock(writable_cache("locks") / f"{key}.lock"):  # a sweep's jobs extract once
            return once(key, extract)


def _once(key: str, work: Any) -> Any:
    return work()


def hash_features(pairs: list[tuple[Split, Prepared]]) -> str:
    return hash_json([(hash_values(s.train.rows, s.test_rows), bool(s.scaler)) for s, _ in pairs])


def load_data(experiment: Experiment) -> Dataset:
    return fetch(experiment.source, experiment.download, experiment.expect)


def divide(experiment: Experiment, data: Dataset | None = None, cv: Any = None) -> Problem:
    data = data or load_data(experiment)
    partitions = make_partitions(data, experiment.seed, cv=cv, **asdict(experiment.split))
    return Problem(experiment, data, partitions)
