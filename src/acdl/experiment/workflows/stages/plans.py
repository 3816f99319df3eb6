"""A stage's plan: its resolved settings, and a hash of what DVC cannot watch.

That is the installed code, the libraries' versions, and data outside the project.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType

import psutil

from acdl._utils.code import Code, code_of
from acdl._utils.errors import UsageError
from acdl._utils.files import hash_json, hash_path
from acdl.experiment.records import as_json, read_record
from acdl.experiment.schema import Experiment, targets_in

TRAINING = ("acdl", "baselines")
TOY_METHODS = ["lcksvd2", "acdl_demo"]


@dataclass(frozen=True)
class Place:
    """Where the stages of one data set, or of the whole study, read and write."""

    study: str
    dataset: str = ""
    reports: Path = Path("reports")

    def plan(self, stage: str) -> Path:
        return Path("data/settings", self.study, self.dataset, f"{stage}.json")

    def output(self, kind: str) -> Path:
        return Path("data", kind, self.dataset)

    def fits(self, stage: str) -> Path:
        return self.output("fits") / stage

    @property
    def report(self) -> Path:
        return self.reports / self.dataset

    @property
    def summary(self) -> Path:
        return Path("reports/summary", self.study)


@dataclass(frozen=True)
class StagePlan:
    stage: str
    experiment: Experiment = field(default_factory=Experiment)
    against: str | None = None
    datasets: list[str] = field(default_factory=list)
    preface: str = ""
    inputs: str = ""

    def code(self) -> Code:
        module = "training" if self.stage in TRAINING else self.stage
        runs = {"features": self.experiment.features, "training": self.experiment.methods}
        targets = targets_in(as_json(runs.get(module)))
        return code_of(f"acdl.experiment.workflows.stages.{module}", *targets)

    def files(self) -> list[Path]:
        """What will be read, but for downloads, which have checksums."""
        if self.stage in TRAINING:
            recipes = (method.recipe for method in self.experiment.methods.values())
            return [path for recipe in recipes for path in _keys().paths_of(recipe)]
        if self.stage != "features":
            return []
        sources = import_module("acdl.datasets.sources")  # by name: no other stage depends on it
        paths, download = sources.source_paths(self.experiment.source), self.experiment.download
        if download and not paths and (mirror := os.environ.get("ACDL_MIRROR")):
            folder = Path(mirror, download["folder"])
            paths = [folder / name for name in download["files"]]
            paths = paths if all(map(Path.exists, paths)) else [folder]
        return paths

    def hash_inputs(self) -> str:
        code, others = self.code(), [hash_path(path) for path in self.files() if path.exists()]
        if self.stage == "features":
            with suppress(ImportError, UsageError):  # the stage will say so, if it is ever run
                others.append(_keys().hash_extractors(self.experiment.features))
        if self.against:
            from acdl.experiment.metrics.result_files import find_results, header_of

            others.append(hash_path(header_of(find_results(self.against))))
        return hash_json(code.text_hash, code.versions, others)


def _keys() -> ModuleType:
    """By name, so that the stages which only draw do not depend on it."""
    return import_module("acdl.experiment.keys")


@contextmanager
def planned(place: Place, stage: str) -> Iterator[StagePlan]:
    """DVC will record that this plan was carried out, so nothing else may have been."""
    plan = read_record(StagePlan, place.plan(stage))

    def check() -> None:
        if plan.hash_inputs() != plan.inputs.partition("-")[0]:
            raise UsageError(
                f"The code or the data of the stage {stage} have changed since `configure` ran. "
                "Run `dvc repro` again; no finished fit is lost."
            )

    check()
    yield plan
    check()


def is_forced() -> bool:
    """Whether DVC was given --force. It does not tell its stages."""
    for parent in psutil.Process().parents() if "DVC_STAGE" in os.environ else ():
        with suppress(psutil.Error):
            words = parent.cmdline()
            if any("dvc" in Path(word).name for word in words[:3]) and {"repro", "exp"} & {*words}:
                return any(re.fullmatch(r"--force|-[a-zR]*f[a-zR]*", word) for word in words)
    return False
