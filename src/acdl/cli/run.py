"""acdl run"""

import os
import sys
from argparse import Namespace
from datetime import datetime
from pathlib import Path

import hydra
from hydra.core.override_parser.types import ValueType

from acdl._checks import check_name
from acdl.experiment.config import composition as config
from acdl.experiment.config.dataset_keys import check_dataset
from acdl.experiment.config.project import config_folder
from acdl.experiment.runners.sweep import run_job, summarise


def main(arguments: Namespace) -> None:
    rest = arguments.rest
    extra = [Path(arguments.config_dir)] if arguments.config_dir else []
    _check_names([word for word in rest if "=" in word and not word.startswith("-")], extra)

    key, parent = ("sweep", "multirun") if arguments.multirun else ("run", "outputs")
    prefix = f"hydra.{key}.dir="
    if not any(word.startswith(prefix) for word in rest):
        rest = [f"{prefix}{parent}/{datetime.now():%Y-%m-%d/%H-%M-%S-%f}", *rest]
    [given] = config.parse([word for word in rest if word.startswith(prefix)][-1:])
    folder = Path(str(given.value()))

    flags = ["--multirun"] * arguments.multirun + [f"--config-dir={path}" for path in extra]
    sys.argv = ["acdl run", *flags, *rest]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach the command's own handler
    try:
        hydra.main(str(config_folder()), "config", version_base="1.3")(run_job)()
    finally:
        if table := summarise(folder):
            print(table, f"The runs are in {folder}.", sep="\n")
    if table:
        print("`acdl ui` shows them in MLflow.")


def _check_names(words: list[str], extra: list[Path]) -> None:
    """Name the valid choices of a mistyped group or key, before any job starts."""
    overrides = [one for one in config.parse(words) if not one.key_or_group.startswith("hydra")]
    chosen = {}
    for override in (one for one in overrides if one.key_or_group in config.GROUPS):
        group = override.key_or_group
        if override.value_type != ValueType.GLOB_CHOICE_SWEEP:
            names = (
                override.sweep_iterator() if override.is_sweep_override() else [override.value()]
            )
            chosen[group] = list(map(str, names))
        for name in chosen.get(group, ()):
            check_name(group, name, config.options(group, *extra))
    search = [f"hydra.searchpath=['file://{path.absolute()}']" for path in extra]
    firsts = [f"{group}={names[0]}" for group, names in chosen.items()]
    settings, choices = config.compose_config([*search, *firsts])
    composed = config.plain(settings)
    check_dataset(choices["dataset"], composed["dataset"])
    for override in overrides:
        if override.input_line and override.input_line[0] in "+~":
            continue
        level, owner = composed, "setting"
        for key in override.key_or_group.split("."):
            if isinstance(level, dict):
                check_name(owner, key, [k for k in level if k not in ("_target_", "about")])
                level, owner = level[key], f"{key} setting"
