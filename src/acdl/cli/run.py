"""acdl run"""

import os
import secrets
import shutil
import sys
from argparse import Namespace
from datetime import datetime
from pathlib import Path

import hydra
from omegaconf import DictConfig

from acdl._numerics.threads import n_workers
from acdl._utils.errors import UsageError
from acdl._utils.files import writable_cache
from acdl.experiment.config.composition import GROUPS, PRIMARY, Catalogue, assign, parse
from acdl.experiment.records import JobRecord
from acdl.experiment.runners.jobs import Launch
from acdl.experiment.runners.sweep import follow

_OPEN_KEYS = ("method.about", "method.search", "method._", "dataset.settings")


def main(arguments: Namespace) -> None:
    writable_cache()
    catalogue = Catalogue(arguments.config_dir and Path(arguments.config_dir))
    given = [word for word in arguments.rest if word[0] != "-" and ("=" in word or word[0] == "~")]
    flags = [word for word in arguments.rest if word not in given]
    own = [str(one.input_line) for one in parse(given) if one.is_hydra_override()]
    if flags:  # such as --cfg, which only print
        _start(catalogue, Launch(""), [*given, *flags])
        return
    config = catalogue.compose(own).hydra
    is_sweep = arguments.multirun or "hydra.mode=MULTIRUN" in own
    params = config.sweeper.params if is_sweep else {}
    configured = [f"{key}={value}" for key, value in params.items()]
    by_key = {word.partition("=")[0]: word for word in (*configured, *given)}
    words = [word for word in by_key.values() if word not in own]
    varying = [one.key_or_group for one in parse(words) if one.is_sweep_override()]
    planned = catalogue.jobs(words)
    _check(catalogue, planned)
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    if config.runtime.choices["hydra/sweeper"] == "optuna":
        from acdl.experiment.runners.search import search

        launch = Launch(name, varying, is_sweep=True)
        _finish(launch, *search(launch, catalogue, words, config))
        return
    is_shared = is_sweep and config.runtime.choices["hydra/launcher"] == "joblib"
    launch = Launch(name, varying, is_sweep, 1 if is_shared else None)
    limit = [f"hydra.launcher.n_jobs={n_workers()}"] if is_shared else []
    # Slurm's queue is asked by the job's name.
    line = [f"hydra.job.name={name}", *limit, *given, *(["--multirun"] if is_sweep else [])]
    try:
        if is_sweep:
            jobs = follow(launch, lambda: _start(catalogue, launch, line), planned)
        else:
            _start(catalogue, launch, line)
            jobs = list(launch.records().values())
    finally:
        shutil.rmtree(launch.folder, ignore_errors=True)
    _finish(launch, jobs, [])


def _check(catalogue: Catalogue, planned: list[list[str]]) -> None:
    """Every name and key, before any job starts. Hydra's message would not name the valid ones."""
    choices = {tuple(word for word in job if word.partition("=")[0] in GROUPS) for job in planned}
    for groups in choices:
        settings = catalogue.settings(groups)
        del settings["choices"]
        for override in parse([word for word in planned[0] if word[0] not in "+~"]):
            if (key := override.key_or_group) not in GROUPS and not key.startswith(_OPEN_KEYS):
                assign(settings, key, None, "top-level")


def _start(catalogue: Catalogue, launch: Launch, line: list[str]) -> None:
    @hydra.main(str(catalogue.folders[0]), PRIMARY, version_base="1.3")
    def job(config: DictConfig) -> float:
        return launch.run_job(config)

    catalogue.register()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach the command's own handler
    before, sys.argv = sys.argv, ["acdl run", catalogue.search_path, *line]
    try:
        job()
    finally:
        sys.argv = before


def _finish(launch: Launch, jobs: list[JobRecord], files: list[Path]) -> None:
    from acdl.experiment.reporting.formats import as_text
    from acdl.experiment.reporting.sweeps import SweepReport
    from acdl.experiment.tracking.runs import log_sweep
    from acdl.experiment.tracking.store import tolerating_errors

    report = SweepReport(jobs)
    print(as_text(table := report.table()))
    if len(table) > 2:
        print("* is the best by validation. Choosing by the test columns would flatter it.")
    if folder := next((job.folder for job in jobs if job.folder), None):
        files = files + report.write(folder, is_grid=not files)
        print(f"The runs are in {os.path.relpath(folder)}. `acdl ui` shows them in MLflow.")
        if launch.is_sweep and report.datasets:
            with tolerating_errors():
                log_sweep(launch.name, report.datasets, files)
    if failed := [job.failure for job in jobs if job.failure]:
        raise UsageError(f"{len(failed)} of {len(jobs)} jobs failed. The first: {failed[0]}")
