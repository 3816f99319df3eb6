"""One job of `acdl run`, and the record by which its sweep follows it."""

import contextlib
import os
import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from acdl._files import cache_folder, writable_cache
from acdl._messages import is_mistake
from acdl.experiment.config.composition import resolve
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.records import JobRecord, read_record, write_record

_DIED = "It was killed: cancelled, or out of memory or time."


@dataclass(frozen=True)
class Launch:
    """One call of `acdl run`. Hydra sends a copy to every job."""

    name: str  # unique
    varying: list[str] = field(default_factory=list)  # the keys that a sweep varies
    is_sweep: bool = False

    @property
    def folder(self) -> Path:
        """Apart from Hydra's folders, which a user can reuse or nest."""
        return cache_folder() / "launches" / self.name

    def run_job(self, config: DictConfig) -> None:
        hydra = HydraConfig.get()
        output = Path(hydra.runtime.output_dir)
        record = JobRecord(
            given=values_of(list(hydra.overrides.task)),
            folder=Path(hydra.runtime.cwd, hydra.sweep.dir) if self.is_sweep else output,
        )
        file = self.folder / f"{hydra.job.num if self.is_sweep else 0}.json"
        # The system frees the lock when the process dies, however it dies. And with
        # hydra.job.chdir, the user's relative paths and the MLflow store must stay where they are.
        with FileLock(file.with_suffix(".lock")), contextlib.chdir(hydra.runtime.cwd):
            write_record(file, record)
            import_from_working_folder()
            try:
                record = replace(record, report=self._run(config, record, output))
            except Exception as error:
                if not self.is_sweep:
                    raise
                if not is_mistake(error):
                    traceback.print_exc()
                record = replace(record, failure=f"{type(error).__name__}: {error}")
            write_record(file, record)

    def _run(self, config: DictConfig, record: JobRecord, output: Path) -> Path:
        from acdl._numerics.threads import n_workers
        from acdl.experiment.comparison import Comparison
        from acdl.experiment.runners.features import divide
        from acdl.experiment.runners.runner import run
        from acdl.experiment.runners.scheduling import Execution
        from acdl.experiment.store.fits import FitCache
        from acdl.experiment.store.folder import write_models
        from acdl.experiment.tracking.runs import log_job
        from acdl.experiment.tracking.store import tolerating_outage

        hydra = HydraConfig.get()
        configs = resolve(config, dict(hydra.runtime.choices), list(hydra.overrides.task))
        fits = FitCache(writable_cache("fits"))
        execution = Execution(n_workers(), not self.is_sweep, fits=fits, keeps_features=True)
        results = run(divide(configs.as_experiment()), execution)
        Comparison([results]).save(output / "report")
        write_models(results, output / "models")
        values = {key: record.given[key] for key in self.varying if key in record.given}
        with tolerating_outage():
            log_job(results, output / "report", values, self.name if self.is_sweep else None)
        return output / "report"

    def records(self) -> dict[int, JobRecord]:
        """Of the jobs that have started, by number."""
        found = {}
        for file in self.folder.glob("[0-9]*.json"):
            record = read_record(JobRecord, file)
            if not record.is_over and not _is_held(file.with_suffix(".lock")):
                record = read_record(JobRecord, file)  # it may have just ended
                record = record if record.is_over else replace(record, failure=_DIED)
            found[int(file.stem)] = record
        return dict(sorted(found.items()))


def values_of(overrides: list[str]) -> dict[str, str]:
    return {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in overrides)}


def _is_held(lock: os.PathLike[str]) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
