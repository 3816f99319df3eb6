"""`hydra/sweeper=optuna`. Hydra's own plugin needs an Optuna too old for MLflow's SQLAlchemy."""

import sys
from pathlib import Path
from typing import Any

import optuna
from omegaconf import DictConfig, OmegaConf

from acdl._utils.checks import check_counts
from acdl._utils.errors import UsageError
from acdl._utils.files import write_text
from acdl.experiment.config.composition import Catalogue, parse
from acdl.experiment.records import JobRecord
from acdl.experiment.reporting.canvas import COLUMN, Canvas, house_style, save_figure
from acdl.experiment.reporting.curves import frame
from acdl.experiment.runners.scheduling import Execution
from acdl.experiment.runners.sweep import Job, run_jobs

_DIRECTIONS = ["maximize", "minimize"]  # of the validation score, and of the size


def search(
    name: str,
    varying: list[str],
    catalogue: Catalogue,
    words: list[str],
    sweeper: DictConfig,
    folder: Path,
    execution: Execution,
) -> tuple[list[JobRecord], list[Path]]:
    """The trials, each run in turn on all cores, and the files that sum them up."""
    direction = sweeper.direction
    directions = [direction] if isinstance(direction, str) else list(direction)
    if directions not in (_DIRECTIONS[:1], _DIRECTIONS):
        raise UsageError(
            "hydra.sweeper.direction must be maximize, for the validation score, or "
            "[maximize,minimize], for that and the size."
        )
    check_counts(n_trials=sweeper.n_trials)
    if not varying:
        raise UsageError("Give a setting to search, as in 'method.gamma=interval(1,30)'.")
    for key in varying:
        if key in ("seed", "dataset") or key.startswith(("dataset.split", "dataset.source")):
            raise UsageError(f"Searching over {key} would only find the easiest data.")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(
        seed=sweeper.sampler.seed, n_startup_trials=min(10, sweeper.n_trials // 3 + 1)
    )
    study, jobs = optuna.create_study(directions=directions, sampler=sampler), []
    for number in range(sweeper.n_trials):
        trial = study.ask()
        overrides = [_drawn(trial, override, catalogue) for override in parse(words)]
        asked = Job(overrides, catalogue.settings(overrides), folder / str(number))
        [job] = run_jobs([asked], execution, name, varying)
        if job.failure:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        else:
            study.tell(trial, [job.validation, job.size][: len(directions)])
        jobs.append(job)
        outcome = job.failure or f"validation {job.validation:.1%}"
        print(f"Trial {number + 1} of {sweeper.n_trials}: {outcome}", file=sys.stderr)
    best = sorted((jobs[trial.number] for trial in study.best_trials), key=lambda job: job.size)
    solutions = []
    for job in best:
        params = {key: job.given[key] for key in varying}
        solutions.append({"validation": job.validation, "size": job.size, "params": params})
    files = [folder / "optimization_results.yaml", folder / "front.png"][: len(directions)]
    write_text(files[0], OmegaConf.to_yaml({"solutions": solutions}))
    if len(directions) == 2:
        save_figure(_front([job for job in jobs if job.report], best), files[1])
    return jobs, files


def _drawn(trial: Any, override: Any, catalogue: Catalogue) -> str:
    key, value = override.get_key_element(), override.value()
    if not override.is_sweep_override():
        return override.input_line
    if override.is_interval_sweep():
        is_log = "log" in value.tags
        is_whole = isinstance(value.start, int) and isinstance(value.end, int)
        suggest = trial.suggest_int if is_whole else trial.suggest_float
        drawn = suggest(key, value.start, value.end, log=is_log)
        return f"{key}={drawn}" if is_whole else f"{key}={drawn:.4g}"
    options = [word for [word] in catalogue.jobs([override.input_line])]
    if override.is_range_sweep():  # its values have an order, which the sampler can use
        return options[trial.suggest_int(key, 0, len(options) - 1)]
    return trial.suggest_categorical(key, options)


@house_style()
def _front(jobs: list[JobRecord], best: list[JobRecord]) -> Canvas:
    figure = Canvas(COLUMN, 2.5)
    axes = figure.subplots()
    for own, style, colour in ((jobs, ".", "0.6"), (best, "o-", "#c1121f")):
        points = [max(job.size, 1) for job in own], [100 * job.validation for job in own]
        axes.plot(*points, style, color=colour, drawstyle="steps-post")
    frame(axes, "size", "Validation score (%)")
    axes.set_title("Trials, and those that no smaller one matches")
    return figure
