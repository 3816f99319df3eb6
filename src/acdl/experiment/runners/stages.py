"""What DVC runs: python -m acdl.experiment.runners.stages SUITE STAGE [DATASET [METHOD]].

Each stage imports only what it uses, since a pipeline starts dozens of them.
"""

import atexit
import gc
import sys
from pathlib import Path
from typing import Any

from acdl._files import read_json
from acdl._messages import plain_messages
from acdl._types import Settings
from acdl.experiment.config.project import Folders


def collect_garbage_rarely() -> None:
    """Sweeping the imported libraries' objects, on import and at exit, is a third of a start."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _raw(folders: Folders) -> Path:
    return Path("data/raw", f"{folders.features.name}.npz")


def fetch(plan: Settings, folders: Folders) -> None:
    from acdl.datasets import sources

    sources.fetch(plan["source"], plan["download"], plan["expect"]).save(_raw(folders))


def features(plan: Settings, folders: Folders) -> None:
    from acdl.datasets.dataset import Dataset
    from acdl.experiment.protocol.extraction import extract

    extract(Dataset.load(_raw(folders)), plan, folders.features)


def train(plan: Settings, folders: Folders, method: str) -> None:
    from acdl.experiment.protocol import training
    from acdl.experiment.protocol.sizing import is_sized

    size = read_json(folders.models / "acdl/size.json") if is_sized(plan["method"]) else None
    training.train(plan, folders.features, folders.models / method, size)


def controls(plans: Settings, folders: Folders) -> None:
    from acdl.experiment.protocol import training

    size = read_json(folders.models / "acdl/size.json")
    (folders.models / "controls").mkdir(exist_ok=True)
    for method, plan in plans.items():
        training.train(plan, folders.features, folders.models / "controls" / method, size)


def evaluate(plans: Settings, folders: Folders) -> None:
    from acdl.experiment.protocol import evaluation

    for method, plan in plans.items():
        models = folders.models / "controls" / method
        models = models if models.exists() else folders.models / method
        evaluation.evaluate(folders.features, models, folders.results / f"{method}.json", plan)


def report(plan: Settings, folders: Folders) -> None:
    from acdl.experiment.reporting.report import write_report

    write_report(plan, folders)


def track(suite: str, experiments: list[Settings]) -> None:
    from acdl.experiment.tracking import runs as tracking

    n_runs = sum(
        tracking.track(one, Folders.in_pipeline(suite, one["name"])) for one in experiments
    )
    print(f"Logged {n_runs} new runs to MLflow. `make ui` shows them.")


def main(suite: str, stage: str, dataset: str | None = None, *method: str) -> None:
    plans = Path("data/settings", suite)
    if stage == "configure":
        from acdl.experiment.runners.configure import configure

        configure(suite, plans)
    elif stage == "toy":
        from acdl.experiment.runners.toy import draw_toy

        draw_toy(read_json(plans / "toy.json"), Path("reports/toy"))
    elif dataset is None:
        track(suite, read_json(plans / "track.json"))
    else:
        stages: Any = {s.__name__: s for s in (fetch, features, train, controls, evaluate, report)}
        plan = read_json(plans / dataset / f"{'-'.join([stage, *method])}.json")
        stages[stage](plan, Folders.in_pipeline(suite, dataset), *method)


if __name__ == "__main__":
    collect_garbage_rarely()
    with plain_messages():
        main(*sys.argv[1:])
