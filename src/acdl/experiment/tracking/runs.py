"""MLflow: an experiment per data set, a run per method, and the dictionary size as the step."""

import json
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from acdl._files import hash_json
from acdl._types import Settings
from acdl.experiment.records import Outcome, as_json
from acdl.experiment.reporting.summary import curve, entries
from acdl.experiment.spec import Features, Recipe
from acdl.experiment.store.folders import file_name
from acdl.experiment.tracking.store import Store, open_store

_MEASURES = (
    *["accuracy", "class_accuracy", "macro_f1", "calibration_error", "validation"],
    *["size", "numbers", "bytes", "fit_seconds", "predict_seconds"],
)
_SHOWN = ("accuracy.png", "numbers.png", "summary.csv", "table.csv")
_LONGEST_PARAMETER = 6000
_ABANDONED_SECONDS = 600  # logging a run takes a moment


def log_outcomes(reports: Sequence[tuple[Outcome, Path]]) -> int:
    """Log each method's result that is new, with its report's files, and return how many."""
    n_logged, tags = 0, _origin()
    with open_store() as store:
        for outcome, report in reports:
            experiment = _Experiment(store, outcome.experiment.name)
            known = experiment.contents()
            for name, method in outcome.experiment.methods.items():
                if _content(outcome, name) not in known:
                    named = " · ".join(filter(None, [method.title, tags.get("dvc_experiment")]))
                    experiment.log(outcome, name, report, named, tags)
                    n_logged += 1
    return n_logged


def log_job(outcome: Outcome, report: Path, values: dict[str, str], sweep: str | None) -> None:
    """A sweep's job is named by the `values` that vary, and nested under the sweep's own run."""
    [(name, method)], tags = outcome.experiment.methods.items(), _origin()
    shown = [f"{k.removeprefix('method.')}={v}" for k, v in values.items() if k != "method"]
    with open_store() as store:
        experiment = _Experiment(store, outcome.experiment.name)
        if sweep:
            tags |= {"sweep": sweep, "mlflow.parentRunId": experiment.sweep_run(sweep)}
        experiment.log(outcome, name, report, " ".join([method.title, *shown]), tags)


def log_sweep(sweep: str, datasets: Iterable[str], files: list[Path]) -> None:
    with open_store() as store:
        for name in datasets:
            run_id = _Experiment(store, name).sweep_run(sweep)
            for file in files:
                store.client.log_artifact(run_id, str(file))


class _Experiment:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._client, self._id = store, store.client, store.experiment_id(name)
        long_ago = _now() - 1000 * _ABANDONED_SECONDS
        ours = "attributes.status = 'RUNNING' and tags.content_hash != ''"
        for run in self._search(f"{ours} and attributes.start_time < {long_ago}"):
            self._client.set_terminated(run.info.run_id, "KILLED")

    def _search(self, query: str) -> list[Any]:
        return self._client.search_runs([self._id], query, max_results=50_000)

    def contents(self) -> set[str]:
        """Of the runs that were logged whole, under the present DVC experiment if there is one."""
        name = _origin().get("dvc_experiment")
        return {
            run.data.tags.get("content_hash")
            for run in self._search("attributes.status != 'RUNNING'")
            if run.info.status != "KILLED" and name in (None, run.data.tags.get("dvc_experiment"))
        }

    def sweep_run(self, sweep: str) -> str:
        with self._store.creating():
            if found := self._search(f"tags.sweep_parent = '{sweep}'"):
                return found[0].info.run_id
            tags = {"sweep_parent": sweep, "sweep": sweep, **_origin()}
            run = self._client.create_run(self._id, run_name=f"Sweep {sweep}", tags=tags)
            self._client.set_terminated(run.info.run_id)
            return run.info.run_id

    def log(self, outcome: Outcome, name: str, report: Path, title: str, tags: Settings) -> None:
        from mlflow.entities import Metric, Param

        found = entries(name, outcome.results[name])
        headline = [entry for entry in found if entry.is_headline]
        values = [(key, entry.mean(key), 0) for entry in headline for key in _MEASURES]
        for metric, size in (("accuracy_by_size", "size"), ("accuracy_by_numbers", "numbers")):
            by_step = {round(point.size): point.score for point in curve(found, size=size)}
            values += [(metric, accuracy, step) for step, accuracy in by_step.items()]
        metrics = [Metric(k, value, _now(), step) for k, value, step in values if value is not None]
        chosen = {"chosen": [row.settings for entry in headline for row in entry.rows]}
        settings = _flattened(_settings(outcome, name) | chosen)
        params = [Param(key, text[:_LONGEST_PARAMETER]) for key, text in settings]
        own = [f"{kind}_{file_name(name)}.png" for kind in ("confusion", "atoms")]
        files = [
            folder / file for folder in (report, report / "pictures") for file in (*_SHOWN, *own)
        ]

        tags = tags | {"content_hash": _content(outcome, name)}
        run_id = self._client.create_run(self._id, run_name=title, tags=tags).info.run_id
        status = "KILLED"
        try:
            self._client.log_batch(run_id, metrics=metrics, params=params)
            for file in filter(Path.is_file, files):
                self._client.log_artifact(run_id, str(file))
            status = "FINISHED" if headline else "FAILED"
        finally:
            self._client.set_terminated(run_id, status)


def _content(outcome: Outcome, name: str) -> str:
    rows = as_json(outcome.results[name].rows)
    untimed = [{key: value for key, value in row.items() if "seconds" not in key} for row in rows]
    return hash_json(_settings(outcome, name), untimed)


def _settings(outcome: Outcome, name: str) -> Settings:
    """Under the keys that the configs use."""
    one = outcome.experiment
    settings = {
        "seed": one.seed,
        "features": _features(one.features),
        "dataset": {"split": one.split, "sizes": one.sizes, "tuning": one.tuning},
        "data_hash": outcome.layout.data_hash,
        "method": {"name": name, **_method(one.methods[name].recipe)},
    }
    return as_json(settings)


def _features(features: Features) -> Settings:
    settings: Settings = {}
    for step in reversed(features.steps):
        settings = {
            "_target_": step.target,
            **step.settings,
            **({"then": settings} if settings else {}),
        }
    return (settings or {"_target_": None}) | {"standardise": features.standardise}


def _method(recipe: Recipe) -> Settings:
    settings = {"_target_": recipe.estimator.target, **recipe.estimator.settings}
    for key in dict.fromkeys(key for point in recipe.grid for key in point):
        settings[key] = list({repr(p.get(key)): p.get(key) for p in recipe.grid}.values())
    if recipe.size_key:
        sizes = recipe.sizes
        settings[recipe.size_key] = sizes[0] if sizes and len(sizes) == 1 else sizes
    return settings


def _flattened(settings: Settings, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict) and key != "class_weight":
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)


def _now() -> int:
    return int(1000 * time.time())


def _origin() -> dict[str, str]:
    tags = {"dvc_experiment": os.environ.get("DVC_EXP_NAME")}
    try:
        commit = subprocess.run(
            ["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True
        )
        tags["mlflow.source.git.commit"] = commit.stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        pass
    return {key: value for key, value in tags.items() if value}
