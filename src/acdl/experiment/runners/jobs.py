"""One job of `acdl run`, and the record by which its sweep follows it."""

import contextlib
import os
import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from threadpoolctl import threadpool_limits

from acdl._utils.files import cache_folder
from acdl._utils.messages import is_mistake
from acdl._utils.types import Settings
from acdl.experiment.config.composition import as_experiment, as_settings
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.records import JobRecord, read_record, write_record

_DIED = "It was killed: cancelled, or out of memory or time."


@dataclass(frozen=True)
class Launch:
    """One call of `acdl run`. Hydra sends a copy to every job."""

    name: str  # unique
    varying: list[str] = field(default_factory=list)  # the keys that a sweep varies
    is_sweep: bool = False
    threads: int | None = None  # for each job, where jobs share this machine

    @property
    def folder(self) -> Path:
        """Apart from Hydra's folders, which a user can reuse or nest."""
        return cache_folder() / "launches" / self.name

    def run_job(self, config: DictConfig) -> float:
        """Returns the validation score, which is all that a sweeper may optimise."""
        hydra = HydraConfig.get()
        output, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
        folder = Path(hydra.runtime.cwd, hydra.sweep.dir) if self.is_sweep else output
        record = JobRecord(values_of(overrides), folder)
        file = self.folder / f"{hydra.job.num if self.is_sweep else 0}.json"
        # The system frees the lock when the process dies, however it dies. And with
        # hydra.job.chdir, the user's relative paths and the MLflow store must stay where they are.
        with FileLock(file.with_suffix(".lock")), contextlib.chdir(hydra.runtime.cwd):
            write_record(file, record)
            settings = as_settings(config, hydra.runtime.choices, overrides)
            record = self.finish(record, settings, output)
            write_record(file, record)
        return record.validation

    def finish(self, record: JobRecord, settings: Settings, output: Path) -> JobRecord:
        from acdl.experiment.comparison import Comparison
        from acdl.experiment.runners.features import divide
        from acdl.experiment.runners.runner import run
        from acdl.experiment.runners.scheduling import for_command
        from acdl.experiment.store.folder import write_models
        from acdl.experiment.tracking.runs import log_job
        from acdl.experiment.tracking.store import tolerating_errors

        import_from_working_folder()
        try:
            with threadpool_limits(self.threads):
                execution = replace(for_command(), verbose=not self.is_sweep)
                [results] = run([divide(as_experiment(settings))], execution)
            Comparison([results]).save(output / "report")
            write_models(results, output / "models")
        except Exception as error:
            if not self.is_sweep:
                raise
            if not is_mistake(error):
                traceback.print_exc()
            return replace(record, failure=f"{type(error).__name__}: {error}")
        values = {key: record.given[key] for key in self.varying if key in record.given}
        with tolerating_errors():
            log_job(results, output / "report", values, self.name if self.is_sweep else None)
        validation, size = results.selected[["validation", "size"]].max().fillna(0)
        return replace(record, report=output / "report", validation=validation, size=size)

    def records(self) -> dict[int, JobRecord]:
        """Of the jobs that have started, by number."""
        records = {}
        for file in self.folder.glob("[0-9]*.json"):
            record = read_record(JobRecord, file)
            if not record.is_over and not _is_held(file.with_suffix(".lock")):
                record = read_record(JobRecord, file)  # it may have just ended
                record = record if record.is_over else replace(record, failure=_DIED)
            records[int(file.stem)] = record
        return dict(sorted(records.items()))


def values_of(overrides: list[str]) -> dict[str, str]:
    return {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in overrides)}


def _is_held(lock: os.PathLike[str]) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
