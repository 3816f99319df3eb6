"""acdl run"""

import os
import secrets
import sys
from argparse import Namespace
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from acdl._utils.checks import check_choice
from acdl._utils.errors import UsageError
from acdl._utils.files import relative_path, writable_cache
from acdl._utils.types import Settings
from acdl.experiment.config.composition import (
    GROUPS,
    PRIMARY,
    Catalogue,
    as_settings,
    assign,
    parse,
    plain,
)
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.fitting.scheduling import for_command
from acdl.experiment.records import JobRecord
from acdl.experiment.workflows.sweep import Job, run_jobs

_OPEN_KEYS = ("method.about", "method.search", "method._", "dataset.settings")
_OURS = ("hydra/launcher", "hydra.launcher", "hydra/sweeper", "hydra.sweeper")  # not for Hydra


def main(arguments: Namespace) -> None:
    writable_cache()
    import_from_working_folder()
    catalogue = Catalogue(arguments.config_dir and Path(arguments.config_dir))
    given = [word for word in arguments.rest if word[0] != "-" and ("=" in word or word[0] == "~")]
    if flags := [word for word in arguments.rest if word not in given]:  # such as --cfg
        _start(catalogue, [*given, *flags], print)
        return
    own = [str(override.input_line) for override in parse(given) if override.is_hydra_override()]
    config = catalogue.compose(own).hydra
    is_sweep = arguments.multirun or "hydra.mode=MULTIRUN" in own or "hydra/sweeper=optuna" in own
    params = config.sweeper.params if is_sweep else {}
    configured = [f"{key}={value}" for key, value in params.items()]
    by_key = {word.partition("=")[0]: word for word in (*configured, *given)}
    words = [word for word in by_key.values() if word not in own]
    is_search = config.runtime.choices["hydra/sweeper"] == "optuna"
    if is_search:
        from acdl.experiment.workflows.search import as_ranges, write_trials

        words = as_ranges(words, config.sweeper)
    varying = [override.key_or_group for override in parse(words) if override.is_sweep_override()]
    _check(catalogue, catalogue.jobs(words))
    sweep = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}" if is_sweep else None
    line = [*words, *(word for word in own if not word.lstrip("+~").startswith(_OURS))]
    jobs, folder = _jobs(catalogue, line, is_sweep)
    records = run_jobs(jobs, for_command(scheduler=_scheduler(config)), sweep, varying)
    files = (
        write_trials(records, folder, "minimize" in config.sweeper.direction) if is_search else []
    )
    _finish(sweep, records, folder, files)


def _scheduler(config: DictConfig) -> Settings | None:
    """Hydra only lays the jobs out. Their fits go to Slurm as those of any command do."""
    launcher = config.runtime.choices["hydra/launcher"]
    check_choice("hydra/launcher", launcher, "basic", "slurm")
    if launcher == "basic":
        return None
    own = plain(config.launcher)
    directives = [f"--{key}={own[key]}" for key in ("qos", "constraint") if own[key]]
    return {
        "queue": own["partition"],
        "account": own["account"],
        "jobs": own["array_parallelism"],
        "cores": own["cpus_per_task"],
        "memory": f"{own['mem_gb']}GiB",
        "walltime": str(own["timeout_min"]),
        "job_script_prologue": own["setup"],
        "job_extra_directives": directives,
    }


def _check(catalogue: Catalogue, planned: list[list[str]]) -> None:
    """Every name and key, before any job starts. Hydra's message would not name the valid ones."""
    choices = {tuple(word for word in job if word.partition("=")[0] in GROUPS) for job in planned}
    for groups in choices:
        settings = catalogue.settings(groups)
        del settings["choices"]
        for override in parse([word for word in planned[0] if word[0] not in "+~"]):
            if (key := override.key_or_group) not in GROUPS and not key.startswith(_OPEN_KEYS):
                assign(settings, key, None, "top-level")


def _jobs(catalogue: Catalogue, line: list[str], is_sweep: bool) -> tuple[list[Job], Path]:
    """Hydra composes each job's config and makes its folder. Also returns the sweep's."""
    jobs, folders = [], []

    def collect(config: DictConfig) -> None:
        own = HydraConfig.get()
        overrides, folder = list(own.overrides.task), Path(own.runtime.output_dir)
        jobs.append(Job(overrides, as_settings(config, own.runtime.choices, overrides), folder))
        folders.append(Path(own.runtime.cwd, own.sweep.dir) if is_sweep else folder)

    _start(catalogue, [*line, *(["--multirun"] if is_sweep else [])], collect)
    return jobs, folders[0]


def _start(catalogue: Catalogue, line: list[str], task: Callable[[DictConfig], None]) -> None:
    @hydra.main(str(catalogue.folders[0]), PRIMARY, version_base="1.3")
    def job(config: DictConfig) -> None:
        task(config)

    catalogue.register()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach the command's own handler
    before, sys.argv = sys.argv, ["acdl run", catalogue.search_path, *line]  # it reads no other
    try:
        job()
    finally:
        sys.argv = before


def _finish(sweep: str | None, jobs: list[JobRecord], folder: Path, files: list[Path]) -> None:
    from acdl.experiment.reporting.formats import as_text
    from acdl.experiment.tracking.connection import tolerating_errors
    from acdl.experiment.tracking.runs import log_sweep
    from acdl.experiment.workflows.sweep_report import SweepReport

    report = SweepReport(jobs)
    print(as_text(table := report.table()))
    if len(table) > 2:
        print("The best is chosen on each split by its own validation. Any other pick flatters.")
    files = files + report.write(folder, is_grid=not files)
    print(f"The runs are in {relative_path(folder, None)}. `acdl ui` shows them in MLflow.")
    if sweep and report.datasets:
        with tolerating_errors():
            log_sweep(sweep, report.datasets, files)
    if failed := [job.failure for job in jobs if job.failure]:
        raise UsageError(f"{len(failed)} of {len(jobs)} jobs failed. The first: {failed[0]}")
