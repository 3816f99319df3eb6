"""MLflow's artifact paths are absolute and cannot be edited, so they break when a folder moves."""

from pathlib import Path
from typing import Any

from acdl._files import hash_json
from acdl.experiment.tracking.view import EXPERIMENT_TAGS

SUPERSEDED = "acdl.superseded"
_PARENT = "mlflow.parentRunId"


def artifact_folder(root: Path, experiment: str) -> Path:
    return root / hash_json(experiment)[:8]


def follow_move(client: Any, root: Path) -> None:
    """Copy each experiment of ours to one whose files are here. The old one stays, renamed."""
    for old in client.search_experiments():
        folder, is_ours = artifact_folder(root, old.name), EXPERIMENT_TAGS.keys() <= old.tags.keys()
        was_local = old.artifact_location.startswith("file:") and old.artifact_location.endswith(
            f"/mlruns/{folder.name}"
        )
        if not (is_ours and was_local) or old.artifact_location == folder.as_uri():
            continue
        client.set_experiment_tag(old.experiment_id, SUPERSEDED, "true")
        client.rename_experiment(old.experiment_id, f"{old.name} (before move {old.experiment_id})")
        new = client.create_experiment(old.name, folder.as_uri(), old.tags)
        copies: dict[str, str] = {}
        runs = client.search_runs([old.experiment_id], max_results=50_000)
        for run in sorted(runs, key=lambda run: (_PARENT in run.data.tags, run.info.start_time)):
            tags = {
                key: copies.get(text, text) if key == _PARENT else text
                for key, text in run.data.tags.items()
            }
            copy = copies[run.info.run_id] = client.create_run(
                new, run.info.start_time, tags
            ).info.run_id
            metrics = [
                m
                for key in run.data.metrics
                for m in client.get_metric_history(run.info.run_id, key)
            ]
            client.log_batch(copy, metrics, _params(run))
            if (files := folder / run.info.run_id / "artifacts").is_dir():
                client.log_artifacts(copy, str(files))
            client.set_terminated(copy, run.info.status, run.info.end_time)


def _params(run: Any) -> list[Any]:
    from mlflow.entities import Param

    return [Param(key, value) for key, value in run.data.params.items()]
