"""What each stage depends on: its part of an experiment, and hashes of its code and input."""

from dataclasses import dataclass, field
from pathlib import Path

from acdl.experiment.spec import Experiment


@dataclass(frozen=True)
class Plan:
    """DVC reruns a stage when its plan's file changes, so a plan holds nothing else."""

    experiments: list[Experiment]
    hashes: list[str] = field(default_factory=list)
    preface: str = ""


def plan_file(suite: str, stage: str, dataset: str = "") -> Path:
    return Path("data/settings", suite, dataset, f"{stage}.json")
