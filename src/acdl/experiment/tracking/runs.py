"""MLflow: an experiment per data set, a run per method, and the dictionary size as the step."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from acdl._utils.files import hash_json
from acdl._utils.types import Settings
from acdl.experiment.metrics.folder import file_name
from acdl.experiment.metrics.results import MEASURES, RESULT_COLUMNS, Results
from acdl.experiment.tracking.connection import TrackingStore, open_store
from acdl.experiment.tracking.view import CURRENT

_CURVES = {
    "accuracy_by_size": ("accuracy", "size"),
    "validation_by_size": ("validation", "size"),
    "accuracy_by_numbers": ("accuracy", "numbers"),
}
_SHOWN = ("accuracy.png", "numbers.png", "summary.csv", "table.csv")
_LONGEST_PARAMETER = 6000
_ABANDONED_SECONDS = 600  # logging a run takes a moment


def log_results(reports: Sequence[tuple[Results, Path]], study: str | None = None) -> int:
    """Make these each method's current runs, logging those that are new. Returns how many were.

    A method that the `study` once had, and has no more, is left without a current run.
    """
    n_logged, tags = 0, _origin()
    with open_store() as store:
        for results, report in reports:
            experiment, current = _Experiment(store, results.name), []
            known = experiment.runs()
            for name, method in results.methods.items():
                if (run := known.get(_content(results, name))) is None:
                    title = " · ".join(filter(None, [method.title, tags.get("dvc_experiment")]))
                    current.append(experiment.log(results, name, report, title, tags))
                    n_logged += 1
                    continue
                current.append(run.info.run_id)
                if "model_split" not in run.data.tags:  # it was logged from stored results
                    experiment.attach_model(run.info.run_id, results, name)
            experiment.make_current(current, study)
    return n_logged


def log_sweep(parts, folder, trials=()):
    pass


class _Experiment:
    def __init__(self, store: TrackingStore, name: str) -> None:
        self._store, self._client, self._id = store, store.client, store.experiment_id(name)
        long_ago = _now() - 1000 * _ABANDONED_SECONDS
        ours = "attributes.status = 'RUNNING' and tags.content_hash != ''"
        for run in self._search(f"{ours} and attributes.start_time < {long_ago}"):
            self._client.set_terminated(run.info.run_id, "KILLED")

    def _search(self, query: str) -> list[Any]:
        return self._client.search_runs([self._id], query, max_results=50_000)

    def runs(self) -> dict[str, Any]:
        """By content: those logged whole, outside any sweep."""
        return {
            run.data.tags.get("content_hash"): run
            for run in self._search("attributes.status != 'RUNNING'")
            if run.info.status != "KILLED" and "sweep" not in run.data.tags
        }

    def make_current(self, run_ids: list[str], study: str | None = None) -> None:
        """In place of their methods' other runs. A sweep takes the place of the last sweep."""
        ours = {"content_hash", "sweep"}
        runs = {
            run.info.run_id: run.data for run in self._search("") if ours & run.data.tags.keys()
        }
        new = [runs[run_id] for run_id in run_ids]
        sweep, data_hash = new[0].tags.get("sweep"), new[0].params["data_hash"]
        places = {data.params["method.name"] for data in new} if sweep is None else set()
        for run_id, data in runs.items():
            tags, was_current = data.tags, data.tags.get(CURRENT)
            if "sweep" in tags:
                is_current = tags["sweep"] == sweep if sweep else was_current == "true"
            elif run_id in run_ids:
                is_current = True
                if study and tags.get("study") != study:
                    self._client.set_tag(run_id, "study", study)
            else:
                is_outdated = not sweep and data.params.get("data_hash") != data_hash
                is_dropped = study is not None and tags.get("study") == study
                is_replaced = data.params.get("method.name") in places
                is_current = was_current != "false" and not (
                    is_outdated or is_dropped or is_replaced
                )
                if is_current:  # the newest come first
                    places.add(data.params.get("method.name"))
            if (mark := str(is_current).lower()) != was_current:
                self._client.set_tag(run_id, CURRENT, mark)

    def sweep_run(self, sweep: str) -> str:
        with self._store.creating():
            if parents := self._search(f"tags.sweep_parent = '{sweep}'"):
                return parents[0].info.run_id
            tags = {"sweep_parent": sweep, "sweep": sweep, **_origin()}
            run = self._client.create_run(self._id, run_name=f"Sweep {sweep}", tags=tags)
            self._client.set_terminated(run.info.run_id)
            return run.info.run_id

    def log(self, results: Results, name: str, report: Path, title: str, tags: Settings) -> str:
        from mlflow.entities import Metric, Param

        has_result, fits = name in results.selected.index, results.fits
        means = results.selected.loc[name, MEASURES].dropna() if has_result else {}
        metrics = [Metric(key, value, _now(), 0) for key, value in means.items()]
        for key, (score, size) in _CURVES.items():
            points = results.curve(name, size).dropna(subset=score)
            by_step = dict(zip(map(round, points[size]), points[score], strict=True))
            metrics += [Metric(key, value, _now(), step) for step, value in by_step.items()]
        chosen = {"chosen": list(fits.settings[(fits.method == name) & fits.headline])}
        settings = _flattened(_settings(results, name) | chosen)
        params = [Param(key, text[:_LONGEST_PARAMETER]) for key, text in settings]
        own = [f"{kind}_{file_name(name)}.png" for kind in ("confusion", "atoms")]
        files = [f / file for f in (report, report / "pictures") for file in (*_SHOWN, *own)]

        tags = tags | {"content_hash": _content(results, name)}
        run_id = self._client.create_run(self._id, run_name=title, tags=tags).info.run_id
        status = "KILLED"
        try:
            self._client.log_batch(run_id, metrics=metrics, params=params)
            for file in filter(Path.is_file, files):
                self._client.log_artifact(run_id, str(file))
            self.attach_model(run_id, results, name)
            status = "FINISHED" if has_result else "FAILED"
        finally:
            self._client.set_terminated(run_id, status)
        return run_id

    def log_trial(self, title: str, trial: Settings, tags: Settings) -> None:
        """It has no test score: only a split's best trial is ever tested."""
        from mlflow.entities import Metric, Param

        params = dict(_flattened({"split": trial["split"], "method": trial["params"]}))
        shown = (f"{key.removeprefix('method.')}={value}" for key, value in params.items())
        run_id = self._client.create_run(
            self._id, tags=tags, run_name=" ".join([title, *shown])
        ).info.run_id
        scores = [
            Metric(key, trial[key], _now(), 0)
            for key in ("validation", "size")
            if trial[key] is not None
        ]
        self._client.log_batch(run_id, scores, [Param(*pair) for pair in params.items()])
        self._client.set_terminated(run_id, "FAILED" if trial["validation"] is None else "FINISHED")

    def attach_model(self, run_id: str, results: Results, name: str) -> None:
        """The selected model of the first split that has one."""
        if models := results.models.get(name):
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, f"model{models[min(models)].suffix}")
                file.write_bytes(models[min(models)].read())
                self._client.log_artifact(run_id, str(file))
            self._client.set_tag(run_id, "model_split", min(models))


def _content(results: Results, name: str) -> str:
    untimed = results.fits.loc[results.fits.method == name, RESULT_COLUMNS]
    return hash_json(_settings(results, name), untimed.to_csv(index=False))


def _settings(results: Results, name: str) -> Settings:
    """Under the keys that the configs use."""
    settings, method = results.dataset.settings, results.methods[name]
    return {
        "seed": method.seed,
        "features": settings.get("features"),
        "dataset": {key: settings.get(key) for key in ("split", "sizes", "tuning")},
        "data_hash": hash_json(results.dataset.fingerprint),
        "method": {"name": name, **method.settings},
    }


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
    with suppress(OSError, subprocess.CalledProcessError):
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], stderr=subprocess.DEVNULL)
        tags["mlflow.source.git.commit"] = commit.decode().strip()
    return {key: value for key, value in tags.items() if value}
