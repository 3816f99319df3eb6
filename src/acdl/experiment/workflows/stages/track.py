"""Make MLflow show the study as it is now, and say whether it agrees with the last commit."""

import io
import subprocess
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from acdl._utils.errors import UsageError
from acdl.experiment.metrics.folder import stored_models
from acdl.experiment.metrics.result_files import read_results
from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.agreement import agreement
from acdl.experiment.tracking.connection import tolerating_errors
from acdl.experiment.tracking.runs import log_results
from acdl.experiment.workflows.stages.plans import Place


def main(place: Place) -> None:
    reports = []
    for results in read_results(place.summary)[0]:
        models = stored_models(results, Path("data/models", results.name))
        reports.append((replace(results, models=models), place.reports / results.name))
    with tolerating_errors():
        n_logged = log_results(reports, place.study)
        print(f"Logged {n_logged} new runs to MLflow. `acdl ui` shows them.")
    for line in agreement(_committed(place.summary), [results for results, _ in reports]):
        print(line)


def _committed(report: Path) -> list[Results]:
    """Nothing, if git has no results of this study."""
    folder = (report / "results").as_posix()
    with suppress(OSError, subprocess.CalledProcessError, UsageError):
        command = ["git", "archive", "--format=zip", "HEAD", folder]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
        with tempfile.TemporaryDirectory() as copy, zipfile.ZipFile(io.BytesIO(archive)) as files:
            files.extractall(copy)
            return read_results(Path(copy, report))[0]
    return []
