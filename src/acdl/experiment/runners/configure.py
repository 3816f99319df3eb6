"""A pipeline's first stage: from conf/ to one small plan for each later stage."""

import os
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from acdl._utils.code import hash_code
from acdl._utils.files import hash_path, read_json
from acdl.experiment.records import read_record, write_record
from acdl.experiment.schema import Experiment
from acdl.experiment.store.keys import features_code, training_code


@dataclass(frozen=True)
class Plan:
    """DVC reruns a stage when its plan's file changes, so a plan holds nothing else."""

    experiment: Experiment
    hashes: list[str]


def plan_file(study: str, stage: str, dataset: str = "") -> Path:
    return Path("data/settings", study, dataset, f"{stage}.json")


def stamp_file(study: str, dataset: str) -> Path:
    return Path("data/trained", study, f"{dataset}.json")


def planned(study: str, stage: str, dataset: str = "") -> Experiment:
    return read_record(Plan, plan_file(study, stage, dataset)).experiment


def configure(name: str) -> None:
    from acdl.experiment.config.composition import Catalogue

    study = Catalogue().study(name)
    for dataset in study.datasets:
        overrides = [f"dataset={dataset}", *study.overrides]
        whole = Catalogue().experiment(overrides, study.methods_on(dataset))
        whole = replace(whole, highlight=study.highlight)
        keys = ("name", "source", "download", "expect", "split", "features", "seed")
        bare = Experiment(**{key: getattr(whole, key) for key in keys})
        hashes = [_code("features"), features_code(whole.features), *map(hash_path, _inputs(whole))]
        write_record(plan_file(name, "features", dataset), Plan(bare, hashes))
        hashes = [_code("runner"), *(training_code(one.recipe) for one in whole.methods.values())]
        if (stamp := stamp_file(name, dataset)).exists() and not read_json(stamp)["is_whole"]:
            hashes.append(uuid.uuid4().hex)  # a fit lacked memory, and this run may manage it
        write_record(plan_file(name, "train", dataset), Plan(whole, hashes))


def _code(module: str) -> str:
    return hash_code(f"acdl.experiment.runners.{module}")


def _inputs(experiment: Experiment) -> list[Path]:
    """The files that will be read, unless they are downloads, which have checksums."""
    named = filter(None, map(experiment.source.get, ("path", "test")))
    paths = [Path(path).expanduser() for path in named]
    if experiment.download and not paths and (mirror := os.environ.get("ACDL_MIRROR")):
        folder = Path(mirror, experiment.download["folder"])
        paths = [folder / name for name in experiment.download["files"]]
        paths = paths if all(map(Path.exists, paths)) else [folder]
    return [path for path in paths if path.exists()]
