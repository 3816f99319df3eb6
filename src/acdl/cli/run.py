"""acdl run"""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from joblib import effective_n_jobs
from omegaconf import DictConfig, OmegaConf

from acdl._utils.checks import check_choice
from acdl._utils.errors import UsageError
from acdl._utils.files import hash_file, relative_path, writable_cache, write_text
from acdl._utils.messages import note
from acdl._utils.types import Settings
from acdl.experiment.config.composition import (
    PRIMARY,
    Catalogue,
    as_experiment,
    assign,
    escaped,
    parse,
    plain,
    swept_values,
)
from acdl.experiment.config.project import import_from_working_folder, lasting_root
from acdl.experiment.metrics.folder import check_free, claimed, write_models
from acdl.experiment.metrics.result_files import header_of, write_results
from acdl.experiment.metrics.results import Results
from acdl.experiment.metrics.sweeps import JobResult, gather
from acdl.experiment.schema import Job

if TYPE_CHECKING:  # tab completion must not wait for the code that trains
    from acdl.experiment.workflows.runner import Sweep

_JobFolders = list[tuple[Path, Job | JobResult]]

_OPEN_KEYS = ("method.about", "method.search", "method._", "dataset.settings")
# Hydra only lays the jobs out. acdl itself does what a launcher or a sweeper is asked for.
_PLUGINS = "hydra._internal.core_plugins"
_BASIC_PLUGINS = [
    *("hydra.launcher=null", "hydra.sweeper=null"),
    f"hydra.launcher={{_target_:{_PLUGINS}.basic_launcher.BasicLauncher}}",
    f"hydra.sweeper={{_target_:{_PLUGINS}.basic_sweeper.BasicSweeper,max_batch_size:null}}",
]


def main(arguments: Namespace) -> None:
    writable_cache()
    import_from_working_folder()
    catalogue = Catalogue(arguments.config_dir and Path(arguments.config_dir))
    if {"-sc", "--shell-completion"} & {*arguments.rest}:
        _complete(catalogue, arguments.rest)
        return
    given = [word for word in arguments.rest if word[0] != "-" and ("=" in word or word[0] == "~")]
    if flags := [word for word in arguments.rest if word not in given]:  # such as --cfg
        _run_hydra(catalogue, [catalogue.search_path, *given, *flags], print)
        return
    for_hydra = [
        str(override.input_line) for override in parse(given) if override.is_hydra_override()
    ]
    given = [word for word in given if word not in for_hydra]
    # An experiment's config may choose the launcher, the sweeper and its parameters.
    groups = _groups(catalogue, next(iter(catalogue.jobs(given)), []))
    config = catalogue.compose([*groups, *for_hydra]).hydra
    is_search = config.runtime.choices["hydra/sweeper"] == "optuna"
    is_sweep = arguments.multirun or is_search or config.mode == RunMode.MULTIRUN
    params = (config.sweeper.params or {}) if is_sweep else {}
    configured = [f"{key}={value}" for key, value in params.items()]
    words = list({word.partition("=")[0]: word for word in (*configured, *given)}.values())
    if is_search:
        from acdl.experiment.workflows.search import as_ranges

        words = as_ranges(words, config.sweeper)
    _check_keys(catalogue, catalogue.jobs(words))
    if is_sweep and not OmegaConf.is_interpolation(config.sweep, "dir"):
        check_free(Path(config.sweep.dir))
    jobs, folder = _compose_jobs(catalogue, words, for_hydra, is_sweep)
    _run(jobs, folder, config, is_sweep)


def _complete(catalogue: Catalogue, flags: list[str]) -> None:
    """Serve Hydra's tab completion, which knows neither subcommands nor `hydra.searchpath`."""
    if any(flag.startswith("query=") for flag in flags):
        if not (typed := re.match(r"\s*\S+\s+(run|plan)\s(.*)", os.environ["COMP_LINE"])):
            return
        os.environ["COMP_LINE"] = f"acdl {typed[2]}"
    _run_hydra(catalogue, [*flags, "--config-dir", str(catalogue.folders[-1])], print, "acdl")


def _run(jobs: _JobFolders, folder: Path, config: DictConfig, is_sweep: bool) -> None:
    """Train the jobs, each of which has a folder. Those with a wrong config have failed already."""
    from acdl.experiment.fitting.scheduling import for_command
    from acdl.experiment.workflows.runner import run_jobs

    execution = for_command(keep_going=is_sweep, scheduler=_scheduler(config))
    if config.runtime.choices["hydra/launcher"] == "joblib":
        workers = effective_n_jobs(config.launcher.n_jobs)
        if config.launcher.n_jobs < 0:  # all cores, within any limit such as OMP_NUM_THREADS
            workers = min(workers, execution.workers)
        execution = replace(execution, workers=workers)
    sweep = run_jobs([job for _, job in jobs if isinstance(job, Job)], execution)
    trained = iter(sweep.jobs)
    outcomes = [next(trained) if isinstance(job, Job) else job for _, job in jobs]
    sweep = replace(sweep, jobs=outcomes)
    for (job_folder, _), job in zip(jobs, outcomes, strict=True):
        if job.results:
            write_models(job.results, job_folder / "models")
            if is_sweep:
                write_results([job.results], job_folder / "report")
    _report(sweep, folder, config, is_sweep)
    if failures := sweep.failures():
        raise UsageError(f"{len(failures)} of {len(jobs)} jobs failed. The first: {failures[0]}")


def _report(sweep: "Sweep", folder: Path, config: DictConfig, is_sweep: bool) -> None:
    from acdl.experiment.reporting.csv_tables import runs_csv
    from acdl.experiment.reporting.formats import as_text
    from acdl.experiment.reporting.tables import BEST, as_cells, sweep_frame
    from acdl.experiment.tracking.comparisons import log_results
    from acdl.experiment.tracking.connection import tolerating_errors
    from acdl.experiment.workflows.comparison import Comparison

    parts = gather(sweep.jobs)
    table = sweep_frame(parts)
    print(as_text(as_cells(table.drop(columns=["numbers", "gap", "interval"]))))
    if BEST in table.index.unique("name"):
        print(
            '"The best" is the job that validated best on each split, so another may test higher. '
            "Picking that one by its test score would flatter it."
        )
    report = folder if is_sweep else folder / "report"
    if any(not results.selected.empty for results in parts):
        comparison = Comparison(parts)
        with claimed(report):
            for text in comparison._save(report):
                note(text)
    write_text(folder / "runs.csv", runs_csv(parts))
    trials = list(sweep.trials())
    if config.runtime.choices["hydra/sweeper"] == "optuna":
        from acdl.experiment.workflows.search import write_trials

        write_trials(trials, folder, "minimize" in config.sweeper.direction)
    print(f"The runs are in {relative_path(folder, None)}. `acdl ui` shows them in MLflow.")
    if (folder / "curve.png").exists():
        print(f"The figure is {relative_path(folder / 'curve.png', None)}, and .pdf.")
    with tolerating_errors():
        if is_sweep:
            _log_sweep(parts, folder, trials)
        elif results := sweep.jobs[0].results:
            log_results([(results, report)])


def _log_sweep(parts: list[Results], folder: Path, trials: list[Settings]) -> None:
    """Log a sweep, unless it is the last one again. Opening MLflow would be a third of that run."""
    from acdl.experiment.tracking.sweeps import log_sweep
    from acdl.experiment.workflows.stages.stamps import Stamp

    # Only the project's own store can be watched from here.
    if os.environ.get("MLFLOW_TRACKING_URI") or all(part.selected.empty for part in parts):
        log_sweep(parts, folder, trials=trials)
        return
    methods = {part.name: list(part.methods) for part in parts}  # the folder may hold others too
    stamp = Stamp("sweep", hash_file(header_of(folder)), methods, trials)
    if stamp.load() is None:
        log_sweep(parts, folder, trials=trials)
        stamp.save([lasting_root() / "mlflow.db"], "logged", None)


def _scheduler(config: DictConfig) -> Settings | None:
    """Return the options with which the fits go to Slurm, as those of any command do."""
    launcher = config.runtime.choices["hydra/launcher"]
    check_choice("hydra/launcher", launcher, "basic", "joblib", "slurm")
    if launcher != "slurm":
        return None
    slurm = plain(config.launcher)
    directives = [f"--{key}={slurm[key]}" for key in ("qos", "constraint") if slurm[key]]
    return {
        "queue": slurm["partition"],
        "account": slurm["account"],
        "jobs": slurm["array_parallelism"],
        "cores": slurm["cpus_per_task"],
        "memory": f"{slurm['mem_gb']}GiB",
        "walltime": str(slurm["timeout_min"]),
        "job_script_prologue": slurm["setup"],
        "job_extra_directives": directives,
    }


def _groups(catalogue: Catalogue, overrides: list[str]) -> tuple[str, ...]:
    """Return the overrides that choose a config, as `method=sdl` and `+experiment=small` do."""
    groups = catalogue.groups()
    return tuple(word for word in overrides if parse([word])[0].key_or_group in groups)


def _check_keys(catalogue: Catalogue, planned: list[list[str]]) -> None:
    """Check every name and key before any job starts. Hydra would not list the valid ones."""
    if not planned:
        raise UsageError("This sweep has no job, since one of its lists of values is empty.")
    for groups in {_groups(catalogue, job) for job in planned}:
        settings = catalogue.settings(groups)
        del settings["choices"]
        for override in parse([word for word in planned[0] if word[0] not in "+~"]):
            key = override.key_or_group
            if key not in catalogue.groups() and not key.startswith(_OPEN_KEYS):
                assign(settings, key, None, "top-level")


def _compose_jobs(
    catalogue: Catalogue, words: list[str], for_hydra: list[str], is_sweep: bool
) -> tuple[_JobFolders, Path]:
    """Let Hydra compose each job's config and make its folder. Also return the sweep's folder."""
    jobs: _JobFolders = []
    folders = []
    composed = []

    def collect(config: DictConfig) -> None:
        state = HydraConfig.get()
        overrides = list(state.overrides.task)
        folder = Path(state.runtime.output_dir)
        folders.append(Path(state.runtime.cwd, state.sweep.dir) if is_sweep else folder)
        OmegaConf.resolve(config)  # while ${hydra:...} is this job's
        composed.append((folder, config, state.runtime.choices, overrides))

    mode = ["--multirun"] if is_sweep else []
    _run_hydra(
        catalogue, [catalogue.search_path, *words, *for_hydra, *_BASIC_PLUGINS, *mode], collect
    )
    for folder, config, choices, overrides in composed:
        values = swept_values(words, overrides)
        settings = catalogue.as_settings(config, choices, overrides)
        try:
            jobs.append((folder, Job(values, as_experiment(settings))))
        except UsageError as error:
            if not is_sweep:
                raise
            failed = JobResult(values, choices["dataset"], choices["method"], failure=str(error))
            jobs.append((folder, failed))
    return jobs, folders[0]


def _run_hydra(
    catalogue: Catalogue,
    line: list[str],
    task: Callable[[DictConfig], None],
    name: str = "acdl run",
) -> None:
    @hydra.main(str(catalogue.folders[0]), PRIMARY, version_base="1.3")
    def job(config: DictConfig) -> None:
        task(config)

    catalogue.register()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach the command's own handler
    before = sys.argv
    sys.argv = [name, *map(escaped, line)]  # Hydra takes its arguments from nowhere else
    try:
        job()
    finally:
        sys.argv = before
