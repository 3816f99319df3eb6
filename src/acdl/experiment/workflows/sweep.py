"""The jobs of `acdl run`. All their fits share one pool of workers, here or on a cluster."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from acdl._utils.messages import is_mistake
from acdl._utils.progress import progress
from acdl._utils.types import Settings
from acdl.experiment.config.composition import as_experiment
from acdl.experiment.features.splitting import Problem, divide
from acdl.experiment.fitting.scheduling import Execution, Schedule, train_all
from acdl.experiment.metrics.folder import write_models
from acdl.experiment.records import JobRecord
from acdl.experiment.tracking.connection import tolerating_errors
from acdl.experiment.tracking.runs import log_job
from acdl.experiment.workflows.comparison import Comparison
from acdl.experiment.workflows.runner import scheduled, scored


@dataclass(frozen=True)
class Job:
    overrides: list[str]
    settings: Settings
    folder: Path

    @property
    def given(self) -> dict[str, str]:
        pairs = (override.partition("=") for override in self.overrides)
        return {key.lstrip("+~"): value for key, _, value in pairs}


def run_jobs(
    jobs: Sequence[Job], execution: Execution, sweep: str | None, varying: Sequence[str]
) -> list[JobRecord]:
    """In a `sweep`, a job that fails loses no other."""
    records = [JobRecord(job.given) for job in jobs]
    ready: dict[int, tuple[Problem, Schedule]] = {}
    for number, job in enumerate(jobs):
        try:
            problem = divide(as_experiment(job.settings))
            ready[number] = problem, scheduled(problem, execution)
        except Exception as error:
            if not sweep:
                raise
            if not is_mistake(error):
                traceback.print_exc()
            records[number] = replace(records[number], failure=f"{type(error).__name__}: {error}")
    train_all([pair[1] for pair in ready.values()], replace(execution, keep_going=bool(sweep)))
    for number in progress(ready, "reports", execution.verbose):
        job, results = jobs[number], scored(*ready[number])
        failed = results.fits.note[results.fits.status == "failed"]
        if results.selected.empty:
            records[number] = replace(records[number], failure=max(results.fits.note))
            continue
        Comparison([results]).save(report := job.folder / "report")
        write_models(results, job.folder / "models")
        values = {key: job.given[key] for key in varying if key in job.given}
        trials = list(_trials(ready[number][1]))
        with tolerating_errors():
            log_job(results, report, values, sweep, trials)
        records[number] = JobRecord(job.given, report, max(failed, default=""), trials)
    return records


def _trials(schedule: Schedule) -> Iterator[Settings]:
    for name in schedule.experiment.methods:
        for key, _ in schedule.units(name):
            finished = schedule.fits.get(key)
            for fit, _ in finished.trained[:1] if finished else ():
                for trial in fit.trials:
                    yield {"split": fit.split} | trial | {"size": trial["size"] or fit.asked}
