"""Make MLflow show the study as it is now."""

from dataclasses import replace
from pathlib import Path

from acdl.experiment.metrics.folder import stored_models
from acdl.experiment.metrics.stored import read_results
from acdl.experiment.tracking.runs import log_results
from acdl.experiment.tracking.store import tolerating_errors
from acdl.experiment.workflows.stages.plans import Place


def main(place: Place) -> None:
    reports = []
    for results in read_results(place.summary)[0]:
        models = stored_models(results, Path("data/models", results.name))
        reports.append((replace(results, models=models), place.reports / results.name))
    with tolerating_errors():
        n_logged = log_results(reports, place.study)
        print(f"Logged {n_logged} new runs to MLflow. `acdl ui` shows them.")
