"""Drawing a method's settings from ranges, by Optuna's tree-structured Parzen estimator."""

from collections.abc import Callable
from typing import Any

from acdl._utils.types import Settings
from acdl.experiment.schema import Range, Tuning


def sample(
    grid: list[Settings],
    ranges: dict[str, Range],
    n_trials: int,
    tuning: Tuning,
    seed: int,
    validate: Callable[[Settings], tuple[float, float] | None],
) -> None:
    """Each trial is a point of the grid, with values drawn for the ranges.

    `validate` gives its score and its size, or None if the method refuses it.
    """
    import optuna

    def drawn(trial: Any, key: str, own: Range) -> float:
        if own.step:
            return trial.suggest_int(
                key, int(own.low), int(own.high), step=own.step, log=own.is_log
            )
        return float(f"{trial.suggest_float(key, own.low, own.high, log=own.is_log):.4g}")

    rests = ({key: value for key, value in point.items() if key not in ranges} for point in grid)
    points = list({repr(point): point for point in rests}.values())
    directions: Any = ["maximize", "minimize"] if tuning.seeks_small else ["maximize"]
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    n_random = min(10, n_trials // 3 + 1)
    sampler = optuna.samplers.TPESampler(seed=seed + tuning.seed, n_startup_trials=n_random)
    study = optuna.create_study(directions=directions, sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    for _ in range(n_trials):
        trial = study.ask()
        point = points[trial.suggest_categorical("", list(range(len(points))))]
        outcome = validate(point | {key: drawn(trial, key, own) for key, own in ranges.items()})
        if outcome is None:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        else:
            study.tell(trial, outcome[: len(directions)])
