"""The jobs of a sweep. All their fits share one pool of workers, here or on a cluster."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from acdl._utils.messages import is_mistake
from acdl._utils.progress import progress
from acdl._utils.types import Settings
from acdl.datasets.dataset import Dataset
from acdl.experiment.features.splitting import Problem, divide, load_data
from acdl.experiment.fitting.scheduling import Execution, Schedule, train_all
from acdl.experiment.metrics.sweeps import JobResult
from acdl.experiment.schema import Job
from acdl.experiment.workflows.runner import scheduled, scored

_WHAT_IS_READ = ("source", "download", "expect", "image_shape", "image_order")


@dataclass(frozen=True)
class Sweep:
    jobs: list[JobResult]
    schedules: list[Schedule]  # of the jobs that got as far as training

    def failures(self) -> list[str]:
        """Return the reason of each job that failed, in whole or in part."""
        reasons = [job.failure for job in self.jobs]
        for job in self.jobs:
            if job.results:
                fits = job.results.fits
                is_bad = (fits.status == "failed") | job.results.selected.empty
                reasons.append(max(fits.note[is_bad], default=""))
        return list(filter(None, reasons))

    def trials(self) -> Iterator[Settings]:
        """Yield the trials of any search over ranges, each with its split."""
        for schedule in self.schedules:
            for name in schedule.experiment.methods:
                for key, _ in schedule.units(name):
                    finished = schedule.fits.get(key)
                    for fit, _ in finished.trained[:1] if finished else ():
                        for trial in fit.trials:
                            yield (
                                {"split": fit.split} | trial | {"size": trial["size"] or fit.asked}
                            )


def run_jobs(jobs: Sequence[Job], execution: Execution) -> Sweep:
    """With `execution.keep_going`, a job that fails loses no other."""
    outcomes = [
        JobResult(job.values, job.experiment.name, next(iter(job.experiment.methods)))
        for job in jobs
    ]
    ready: dict[int, tuple[Problem, Schedule]] = {}
    loaded: dict[str, Dataset] = {}
    for number, job in enumerate(progress(jobs, "jobs", execution.verbose)):
        experiment = job.experiment
        source = repr([getattr(experiment, key) for key in _WHAT_IS_READ])
        try:
            if source not in loaded:
                loaded[source] = load_data(experiment)
            problem = divide(experiment, loaded[source])
            ready[number] = problem, scheduled(problem, execution)
        except Exception as error:
            if not execution.keep_going:
                raise
            if not is_mistake(error):
                traceback.print_exc()
            outcomes[number] = replace(outcomes[number], failure=f"{type(error).__name__}: {error}")
    schedules = [schedule for _, schedule in ready.values()]
    train_all(schedules, execution)
    for number, (problem, schedule) in ready.items():
        outcomes[number] = replace(outcomes[number], results=scored(problem, schedule))
    return Sweep(outcomes, schedules)
