"""MLflow's artifact paths are absolute and cannot be edited, so they break when a folder moves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acdl._utils.files import hash_json
from acdl.experiment.tracking.view import is_ours

SUPERSEDED = "acdl.superseded"
_PARENT = "mlflow.parentRunId"


def experiments_in(client: Any) -> Iterator[Any]:
    page = client.search_experiments()
    yield from page
    while page.token:
        yield from (page := client.search_experiments(page_token=page.token))


def artifact_folder(root: Path, experiment: str) -> Path:
    return root / hash_json(experiment)[:8]


def follow_move(client: Any, root: Path) -> None:
    """Copy each experiment of ours to one whose files are here. The old one stays, renamed."""
    from mlflow.entities import Param

    for old in list(experiments_in(client)):
        folder, place = artifact_folder(root, old.name), old.artifact_location
        was_local = place.startswith("file:") and place.endswith(f"/mlruns/{folder.name}")
        if not (is_ours(old) and was_local) or place == folder.as_uri():
            continue
        client.set_experiment_tag(old.experiment_id, SUPERSEDED, "true")
        client.rename_experiment(old.experiment_id, f"{old.name} (before move {old.experiment_id})")
        new = client.create_experiment(old.name, folder.as_uri(), old.tags)
        copies: dict[str, str] = {}
        runs = client.search_runs([old.experiment_id], max_results=50_000)
        for run in sorted(runs, key=lambda run: (_PARENT in run.data.tags, run.info.start_time)):
            info, data = run.info, run.data
            parent = {_PARENT: copies[key]} if (key := data.tags.get(_PARENT)) in copies else {}
            copy = client.create_run(new, info.start_time, data.tags | parent).info.run_id
            copies[info.run_id] = copy
            metrics = [m for k in data.metrics for m in client.get_metric_history(info.run_id, k)]
            client.log_batch(copy, metrics, [Param(*item) for item in data.params.items()])
            client.log_inputs(copy, run.inputs.dataset_inputs)
            if (files := folder / info.run_id / "artifacts").is_dir():
                client.log_artifacts(copy, str(files))
            client.set_terminated(copy, info.status, info.end_time)
