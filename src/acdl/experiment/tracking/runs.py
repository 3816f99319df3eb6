"""MLflow: an experiment per data set, a run per method, and the dictionary size as the step."""

import json
import logging
import os
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from filelock import FileLock

from acdl._files import cache_folder, hash_json, read_json
from acdl._types import Settings
from acdl.experiment.config.project import Folders, project_root
from acdl.experiment.reporting.summary import Entry, curve, entries
from acdl.experiment.tracking.view import EXPERIMENT_TAGS

_MEASURES = (
    "accuracy class_accuracy calibration_error validation size bytes fit_seconds predict_seconds"
)


def store_uri() -> str:
    default = f"sqlite:///{(project_root() / 'mlflow.db').as_posix()}"
    return os.environ.get("MLFLOW_TRACKING_URI") or default


def keep_mlflow_local() -> None:
    """Turn off its calls to outside services. This must come before its import."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")


def open_store() -> Any:
    keep_mlflow_local()
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with _creation_lock():
        client = MlflowClient(store_uri())
        client.search_experiments(max_results=1)  # creates the schema
    return client


def _creation_lock() -> FileLock:
    """Creating the schema, and creating an experiment, both race between processes."""
    return FileLock(cache_folder() / "locks" / f"mlflow-{hash_json(store_uri())}.lock")


def track(experiment: Settings, folders: Folders, repeat: bool = False) -> int:
    """Log each method's result that is new, or all if `repeat`, and return how many."""
    client, n_logged = open_store(), 0
    experiment_id = _experiment_id(client, experiment["name"])
    about = read_json(folders.features / "about.json")
    dataset = {key: experiment["dataset"][key] for key in ("split", "sizes", "tuning")}
    common = {"seed": experiment["seed"], "features": experiment["features"], "dataset": dataset}
    commit = _commit()
    for name, method in experiment["methods"].items():
        result = read_json(folders.results / f"{name}.json")
        settings = {**common, "data_hash": about["data_hash"], "method": {"name": name, **method}}
        untimed = [{k: v for k, v in row.items() if "seconds" not in k} for row in result["rows"]]
        content = hash_json(settings, untimed)
        query = f"tags.content_hash = '{content}' and attributes.status != 'RUNNING'"
        if repeat or not client.search_runs([experiment_id], query, max_results=1):
            tags = {"content_hash": content, **commit}
            run = client.create_run(experiment_id, run_name=method["about"]["title"], tags=tags)
            _fill_run(client, run.info.run_id, settings, entries(name, result))
            n_logged += 1
    return n_logged


def _experiment_id(client: Any, name: str) -> str:
    from mlflow.exceptions import MlflowException

    with _creation_lock():
        if (found := client.get_experiment_by_name(name)) is None:
            try:
                return client.create_experiment(name, tags=EXPERIMENT_TAGS)
            except MlflowException:  # another machine was first
                if (found := client.get_experiment_by_name(name)) is None:
                    raise
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
    return found.experiment_id


def _fill_run(client: Any, run_id: str, settings: Settings, found: list[Entry]) -> None:
    from mlflow.entities import Metric, Param

    headline = [entry for entry in found if entry.is_headline]
    values = [(key, entry.mean(key), 0) for entry in headline for key in _MEASURES.split()]
    by_step = {round(size): accuracy for size, accuracy, _ in curve(found)}
    values += [("accuracy_by_size", accuracy, step) for step, accuracy in by_step.items()]
    now = int(1000 * time.time())
    metrics = [Metric(key, value, now, step) for key, value, step in values if value is not None]
    chosen = {"chosen": [row.get("settings") for entry in headline for row in entry.rows]}
    params = [Param(key, text[:6000]) for key, text in _flattened(settings | chosen)]
    client.log_batch(run_id, metrics=metrics, params=params)
    client.set_terminated(run_id, "FINISHED" if headline else "FAILED")


def _flattened(settings: Settings, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict) and key != "class_weight":
            yield from _flattened(value, f"{prefix}{key}.") if key != "about" else ()
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)


def _commit() -> dict[str, str]:
    try:
        found = subprocess.run(
            ["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {"mlflow.source.git.commit": found.stdout.strip()}
