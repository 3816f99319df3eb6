"""From Hydra's configs to plain settings: method defaults, then the data set's, then the user's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from acdl._checks import check_name
from acdl._errors import UsageError
from acdl._types import Settings
from acdl.experiment.config.dataset_keys import check_dataset
from acdl.experiment.config.project import config_folder

GROUPS = ("dataset", "features", "method")


def _configs() -> hydra.initialize_config_dir:
    return hydra.initialize_config_dir(str(config_folder()), version_base="1.3")


def options(group: str, *further: Path) -> list[str]:
    files = (
        file for folder in (config_folder(), *further) for file in (folder / group).glob("*.yaml")
    )
    return sorted({file.stem for file in files} - {"base"})


def parse(overrides: Sequence[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


def plain(config: object) -> Any:
    return OmegaConf.to_container(config, resolve=True)


def load_suite(name: str) -> Settings:
    return plain(OmegaConf.load(config_folder() / f"{name}.yaml"))


def compose_config(overrides: Sequence[str]) -> tuple[DictConfig, Settings]:
    """Hydra's config, and the option that it chose in each group."""
    with _configs():
        config = hydra.compose("config", list(overrides), return_hydra_config=True)
    keys = [str(key) for key in config if key != "hydra"]
    return OmegaConf.masked_copy(config, keys), plain(config.hydra.runtime.choices)


def compose(overrides: Sequence[str]) -> Settings:
    """The experiment that `acdl run` would run with these overrides."""
    return resolve(*compose_config(overrides), overrides)


def resolve(config: DictConfig, choices: Settings, overrides: Sequence[str]) -> Settings:
    """Return the keys name, seed, dataset, features, and methods (here, one) by name."""
    found = plain(config)
    given = [override.key_or_group for override in parse(overrides)]
    dataset, method = found["dataset"], found["method"]
    check_dataset(choices["dataset"], dataset)
    for group, family in (("features", choices["features"]), ("method", method["about"]["family"])):
        for key, value in _leaves(dataset["settings"].get(family, {})):
            if not any(f"{group}.{key}.".startswith(f"{path}.") for path in given if "." in path):
                assign(found[group], key, value, family)
    return {
        "name": choices["dataset"],
        "seed": found["seed"],
        "dataset": dataset,
        "features": found["features"],
        "methods": {choices["method"]: method},
    }


def load_option(group: str, name: str) -> Settings:
    check_name(group, name, options(group))
    with _configs():
        return plain(hydra.compose(f"{group}/{name}")[group])


def with_methods(experiment: Settings, methods: dict[str, Settings]) -> Settings:
    """The experiment with other methods, each under its data set's settings."""
    adapted = {name: dict(method) for name, method in methods.items()}
    for method in adapted.values():
        family = method["about"]["family"]
        for key, value in _leaves(experiment["dataset"]["settings"].get(family, {})):
            assign(method, key, value, family)
    return {**experiment, "methods": adapted}


def assign(settings: Settings, key: str, value: object, owner: str) -> None:
    """Set a dotted key, which must exist."""
    first, _, rest = key.partition(".")
    check_name(f"{owner} setting", first, [k for k in settings if k not in ("_target_", "about")])
    if rest and isinstance(settings[first], dict):
        assign(settings[first], rest, value, owner)
    elif rest:
        raise UsageError(f"The {owner} setting {first!r} has no part {rest!r}.")
    else:
        settings[first] = value


def _leaves(settings: Settings) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if key == "then":
            yield from ((f"then.{inner}", leaf) for inner, leaf in _leaves(value))
        else:
            yield key, value
