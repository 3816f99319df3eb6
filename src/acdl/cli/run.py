"""acdl run"""

import os
import secrets
import shutil
from argparse import Namespace
from datetime import datetime
from pathlib import Path

from hydra import version
from hydra._internal.utils import _run_hydra, get_args_parser
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig

from acdl._errors import UsageError
from acdl._files import writable_cache
from acdl.experiment.config.composition import Catalogue, register_suite
from acdl.experiment.config.overrides import check_groups, check_keys, expanded
from acdl.experiment.config.project import config_folder
from acdl.experiment.records import JobRecord
from acdl.experiment.runners.jobs import Launch, values_of
from acdl.experiment.runners.sweep import follow


def main(arguments: Namespace) -> None:
    writable_cache()
    catalogue = Catalogue(arguments.config_dir and Path(arguments.config_dir))
    options = get_args_parser().parse_intermixed_args(arguments.rest)
    words = list(options.overrides)
    options.multirun = arguments.multirun or "hydra.mode=MULTIRUN" in words
    options.config_dir = arguments.config_dir
    check_groups(words, catalogue)
    planned = expanded(words, catalogue)
    given = [values_of(job) for job in planned]
    varying = [key for key in given[0] if any(job[key] != given[0][key] for job in given)]
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    launch = Launch(name, varying, options.multirun)
    options.overrides = [f"hydra.job.name={name}", *words]  # by which Slurm's queue is asked
    try:
        if launch.is_sweep:
            jobs = follow(launch, lambda: _start(options, launch), planned)
        else:
            _start(options, launch)
            jobs = list(launch.records().values())
    except ConfigCompositionException:
        check_keys(planned[0], catalogue)  # Hydra's message does not name the valid ones
        raise
    finally:
        shutil.rmtree(launch.folder, ignore_errors=True)
    if jobs:
        _finish(launch, jobs)


def _start(options: Namespace, launch: Launch) -> None:
    """What `hydra.main` does, but with our arguments in place of `sys.argv`."""

    def job(config: DictConfig) -> None:
        launch.run_job(config)

    register_suite()
    version.setbase("1.3")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach the command's own handler
    _run_hydra(options, get_args_parser(), job, str(config_folder()), "acdl")


def _finish(launch: Launch, jobs: list[JobRecord]) -> None:
    from acdl.experiment.reporting.formats import as_text
    from acdl.experiment.reporting.sweeps import SweepReport
    from acdl.experiment.tracking.runs import log_sweep
    from acdl.experiment.tracking.store import tolerating_outage

    report = SweepReport(jobs)
    print(as_text(table := report.table()))
    if len(table) > 2:
        print("* is the best by validation. Choosing by the test columns would flatter it.")
    if folder := next((job.folder for job in jobs if job.folder), None):
        files = report.write(folder)
        print(f"The runs are in {os.path.relpath(folder)}. `acdl ui` shows them in MLflow.")
        if launch.is_sweep and report.datasets:
            with tolerating_outage():
                log_sweep(launch.name, report.datasets, files)
    if failed := [job.failure for job in jobs if job.failure]:
        raise UsageError(f"{len(failed)} of {len(jobs)} jobs failed. The first: {failed[0]}")
