"""Make MLflow show the study as it is now, and say whether it agrees with the last commit."""

import io
import os
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from acdl._utils.errors import UsageError
from acdl.experiment.config.project import git_output, lasting_root
from acdl.experiment.layout import Place
from acdl.experiment.workflows.stages.stamps import Stamp

if TYPE_CHECKING:  # with nothing to do, this stage imports neither pandas nor MLflow
    from acdl.experiment.metrics.results import Results


def main(place: Place) -> None:
    committed = git_output("rev-parse", f"HEAD:./{place.summary.as_posix()}/results").decode()
    context = [os.environ.get(name) for name in ("MLFLOW_TRACKING_URI", "DVC_EXP_NAME")]
    stamp = Stamp(f"track {place.study}", committed, context)
    if (lines := stamp.load()) is not None:
        print("MLflow has these results already. `acdl ui` shows them.", *lines, sep="\n")
        return
    from acdl.experiment.metrics.result_files import read_results
    from acdl.experiment.reporting.agreement import agreement
    from acdl.experiment.tracking.connection import tolerating_errors

    parts = read_results(place.summary)[0]
    lines = agreement(_committed_results(place.summary), parts)
    with tolerating_errors():
        print(f"Logged {_log(place, parts)} new runs to MLflow. `acdl ui` shows them.")
        if not any(context):  # only the project's own store can be watched from here
            stamp.save([place.summary / "results", lasting_root() / "mlflow.db"], lines, None)
    for line in lines:
        print(line)


def _log(place: Place, parts: "list[Results]") -> int:
    from acdl.experiment.metrics.folder import stored_models
    from acdl.experiment.tracking.runs import log_results

    reports = []
    for results in parts:
        dataset_place = replace(place, dataset=results.name)
        models = stored_models(results, dataset_place.output("models"))
        reports.append((replace(results, models=models), dataset_place.report))
    return log_results(reports, place.study)


def _committed_results(report: Path) -> "list[Results]":
    """Return the study's results in git's last commit, if it has any."""
    from acdl.experiment.metrics.result_files import read_results

    if archive := git_output("archive", "--format=zip", "HEAD", (report / "results").as_posix()):
        with tempfile.TemporaryDirectory() as copy, zipfile.ZipFile(io.BytesIO(archive)) as files:
            files.extractall(copy)
            with suppress(UsageError):
                return read_results(Path(copy, report))[0]
    return []
