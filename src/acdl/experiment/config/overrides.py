"""Hydra's overrides on a command line: the jobs that they make, and mistakes in them."""

from types import SimpleNamespace
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.types import ValueType

from acdl._checks import check_name
from acdl.experiment.config.composition import GROUPS, Catalogue, parse
from acdl.experiment.config.methods import RESERVED


def expanded(words: list[str], catalogue: Catalogue) -> list[list[str]]:
    """Each job's overrides, in the order in which Hydra numbers the jobs."""
    overrides = [one for one in parse(words) if not one.is_hydra_override()]
    options: Any = SimpleNamespace(get_group_options=lambda group, **_: catalogue.options(group))
    for override in overrides:
        override.config_loader = options  # for glob(…)
    if any(one.is_sweep_override() and not one.is_discrete_sweep() for one in overrides):
        return [[]]  # another sweeper draws them
    return BasicSweeper.split_arguments(overrides, None)[0]


def check_groups(words: list[str], catalogue: Catalogue) -> None:
    for override in parse(words):
        group = override.key_or_group
        if group in GROUPS and override.value_type != ValueType.GLOB_CHOICE_SWEEP:
            is_sweep = override.is_sweep_override()
            for name in override.sweep_iterator() if is_sweep else [override.value()]:
                check_name(group, str(name), catalogue.options(group))


def check_keys(job: list[str], catalogue: Catalogue) -> None:
    configs = catalogue.compose([word for word in job if word.partition("=")[0] in GROUPS])
    [method] = configs.methods.values()
    top = {"seed": 0, "dataset": configs.dataset, "features": configs.features, "method": method}
    for override in parse([word for word in job if word[0] not in "+~"]):
        level: Any = top
        owner = "setting"
        for key in override.key_or_group.split("."):
            if isinstance(level, dict):
                check_name(owner, key, [name for name in level if name not in RESERVED])
                level, owner = level[key], f"{key} setting"
