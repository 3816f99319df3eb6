"""`hydra/sweeper=optuna`: the protocol's own search within each split, from the command line."""

from pathlib import Path

import pandas as pd
from omegaconf import DictConfig, OmegaConf

from acdl._utils.checks import check_counts
from acdl._utils.errors import UsageError
from acdl._utils.files import write_text
from acdl._utils.types import Settings
from acdl.experiment.config.composition import parse
from acdl.experiment.reporting.canvas import COLUMN, Canvas, house_style, save_figure
from acdl.experiment.reporting.csv_tables import frame_csv
from acdl.experiment.reporting.figures import frame
from acdl.experiment.reporting.points import COSTS

_DIRECTIONS = ["maximize", "minimize"]  # of the validation score, and of the size


def as_ranges(words: list[str], sweeper: DictConfig) -> list[str]:
    """Return the overrides with a method's sweeps as its ranges and lists. Others stay sweeps."""
    direction = sweeper.direction
    directions = [direction] if isinstance(direction, str) else list(direction)
    if directions not in (_DIRECTIONS[:1], _DIRECTIONS):
        raise UsageError(
            "hydra.sweeper.direction must be maximize, for the validation score, or "
            "[maximize,minimize], for that and the size."
        )
    check_counts(n_trials=sweeper.n_trials)
    tuning = {"candidates": sweeper.n_trials, "seed": sweeper.sampler.seed}
    tuning["seeks_small"] = len(directions) == 2
    overrides = parse(words)
    if not any(override.is_sweep_override() for override in overrides):
        raise UsageError("Give a setting to search, as in 'method.gamma=interval(1,30)'.")
    line = []
    for word, override in zip(words, overrides, strict=True):
        key = override.key_or_group
        name, _, value = word.partition("=")
        is_data = key in ("seed", "dataset") or key.startswith(("dataset.split", "dataset.source"))
        if not override.is_sweep_override():
            line.append(word)
        elif is_data:
            raise UsageError(f"Searching over {key} would only find the easiest data.")
        elif not key.startswith("method."):
            if override.is_interval_sweep():
                raise UsageError(f"Only a method's settings take an interval. Give {key} a list.")
            line.append(word)
        elif override.is_choice_sweep() or isinstance(getattr(override.value(), "step", 0), float):
            line.append(f"{name}=[{','.join(override.sweep_string_iterator())}]")
        else:
            line.append(f"{name}='{value}'")
    return [*line, *(f"dataset.tuning.{key}={value}" for key, value in tuning.items())]


def write_trials(trials: list[Settings], folder: Path, seeks_small: bool) -> None:
    """Write all trials and each split's best, or with `seeks_small`, its Pareto front."""
    done = [trial for trial in trials if trial["validation"] is not None]

    def rank(trial: Settings) -> tuple[int, float, float]:
        size = (trial["size"] or 0) if seeks_small else 0
        return trial["split"], size, -trial["validation"]

    best: list[Settings] = []
    solutions = []
    for trial in sorted(done, key=rank):
        is_first = not best or best[-1]["split"] != trial["split"]
        if is_first or trial["validation"] > best[-1]["validation"]:
            best.append(trial)
            params = {f"method.{key}": value for key, value in trial["params"].items()}
            solutions.append(trial | {"params": params})
    write_text(folder / "optimization_results.yaml", OmegaConf.to_yaml({"solutions": solutions}))
    write_text(folder / "trials.csv", frame_csv(pd.json_normalize(trials), digits=12))
    if seeks_small and best:
        save_figure(_front(done, best), folder / "front.png")


@house_style()
def _front(trials: list[Settings], best: list[Settings]) -> Canvas:
    figure = Canvas(COLUMN, 2.5)
    axes = figure.subplots()

    def plot(shown: list[Settings], style: str, colour: str) -> None:
        sizes = [trial["size"] or 1 for trial in shown]
        scores = [100 * trial["validation"] for trial in shown]
        axes.plot(sizes, scores, style, color=colour, drawstyle="steps-post")

    plot(trials, ".", "0.6")
    for split in {trial["split"] for trial in best}:
        plot([trial for trial in best if trial["split"] == split], "o-", "#c1121f")
    frame(axes, COSTS["atoms"][1], "Validation score (%)")
    axes.set_title("Trials, and each split's Pareto front")
    return figure
