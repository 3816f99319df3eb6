"""Hydra's configs: a method's defaults, then the data set's settings, then the user's."""

import copy
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigNode, ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from acdl._checks import check_name
from acdl._errors import UsageError
from acdl._types import Settings
from acdl.datasets.suite import suite_datasets
from acdl.experiment.config.dataset_keys import check_dataset
from acdl.experiment.config.methods import RESERVED, TUNED, Configs, checked
from acdl.experiment.config.project import config_folder
from acdl.experiment.schema import Experiment

GROUPS = ("dataset", "features", "method")


@dataclass(frozen=True)
class Study:
    """What a pipeline runs. conf/pipeline.yaml describes the keys."""

    datasets: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    only_on: dict[str, list[str]] = field(default_factory=dict)
    highlight: list[str] = field(default_factory=lambda: ["acdl_plus", "acdl"])
    overrides: list[str] = field(default_factory=list)
    preface: str = ""

    def methods_on(self, dataset: str) -> list[str]:
        return [name for name in self.methods if dataset in self.only_on.get(name, [dataset])]


def load_study(name: str) -> Study:
    return checked(Study, plain(OmegaConf.load(config_folder() / f"{name}.yaml")), f"{name}.yaml")


@dataclass(frozen=True)
class Catalogue:
    """The project's configs, and those in the user's own folder."""

    further: Path | None = None

    def __post_init__(self) -> None:
        if self.further is not None and not self.further.is_dir():
            raise UsageError(f"There is no folder of configs {self.further}.")

    def options(self, group: str) -> list[str]:
        folders = filter(None, (config_folder(), self.further))
        stems = {file.stem for folder in folders for file in (folder / group).glob("*.yaml")}
        return sorted({*stems, *(_suite_nodes() if group == "dataset" else ())} - {"base"})

    def compose(self, overrides: Sequence[str]) -> Configs:
        """What `acdl run` would run with these overrides."""
        config = self._compose(overrides)
        keys = [str(key) for key in config if key != "hydra"]
        choices = plain(config.hydra.runtime.choices)
        return resolve(OmegaConf.masked_copy(config, keys), choices, overrides)

    def experiment(
        self, dataset: str, methods: list[str], overrides: Sequence[str] = ()
    ) -> Experiment:
        """These methods, and the data set's controls."""
        check_name("dataset", dataset, self.options("dataset"))
        configs = self.compose([f"dataset={dataset}", *overrides])
        names = methods + configs.dataset["controls"]
        configs.methods = {n: adapted(self.option("method", n), configs.dataset) for n in names}
        return configs.as_experiment()

    def option(self, group: str, name: str) -> Settings:
        check_name(group, name, self.options(group))
        if self.further is not None:  # only a primary config can have a search path
            return plain(self._compose([f"{group}={name}", "~dataset"])[group])
        return _own_option(group, name)

    def _compose(self, overrides: Sequence[str]) -> DictConfig:
        search = []
        if self.further is not None:
            folder = f"file://{self.further.absolute().as_posix()}".replace("'", "\\'")
            search = [f"hydra.searchpath=['{folder}']"]
        with _hydra():
            return hydra.compose("acdl", [*search, *overrides], return_hydra_config=True)


@contextmanager
def _hydra() -> Iterator[None]:
    """Hydra is a singleton, and the caller may be a Hydra application too."""
    singleton = GlobalHydra.instance()
    callers, singleton.hydra = singleton.hydra, None
    stored = dict(ConfigStore.instance().repo)
    try:
        register_suite()
        with hydra.initialize_config_dir(str(config_folder()), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = callers
        ConfigStore.instance().repo.pop("dataset")
        ConfigStore.instance().repo.update(stored)


def _own_option(group: str, name: str) -> Settings:
    own = OmegaConf.load(config_folder() / group / f"{name}.yaml")
    if "defaults" not in own:  # Hydra would take thirty times as long to say the same
        return plain(own)
    with _hydra():
        return plain(hydra.compose(f"{group}/{name}")[group])


def register_suite() -> None:
    """The suite's problems are rows of one table, and options of `dataset` like any file."""
    ConfigStore.instance().repo["dataset"] = {
        f"{n}.yaml": node for n, node in _suite_nodes().items()
    }


@functools.cache
def _suite_nodes() -> dict[str, ConfigNode]:
    return {
        name: ConfigNode(
            f"{name}.yaml",
            OmegaConf.create({"defaults": ["files", "_self_"], **keys}),
            "dataset",
            None,
            "acdl",
        )
        for name, keys in suite_datasets().items()
    }


def parse(overrides: Sequence[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


def plain(config: object) -> Any:
    return OmegaConf.to_container(config, resolve=True)


def resolve(config: DictConfig, choices: dict[str, str], overrides: Sequence[str]) -> Configs:
    found = plain(config)
    given = [override.key_or_group for override in parse(overrides)]
    dataset, method = found["dataset"], found["method"]
    check_dataset(choices["dataset"], dataset)
    for group, family in (("features", choices["features"]), ("method", _family(method))):
        for key, value in _leaves(dataset["settings"].get(family, {})):
            if not any(f"{group}.{key}.".startswith(f"{path}.") for path in given if "." in path):
                assign(found[group], key, value, family)
    methods = {choices["method"]: method}
    return Configs(choices["dataset"], found["seed"], dataset, found["features"], methods)


def adapted(method: Settings, dataset: Settings) -> Settings:
    """A method under a data set's settings."""
    method, family = copy.deepcopy(method), _family(method)
    for key, value in _leaves(dataset["settings"].get(family, {})):
        assign(method, key, value, family)
    return method


def assign(settings: Settings, key: str, value: object, owner: str) -> None:
    """Set a dotted key, which must exist."""
    first, _, rest = key.partition(".")
    check_name(f"{owner} setting", first, [k for k in settings if k not in RESERVED])
    if rest and isinstance(settings[first], dict):
        assign(settings[first], rest, value, owner)
    elif rest:
        raise UsageError(f"The {owner} setting {first!r} has no part {rest!r}.")
    else:
        settings[first] = value


def _family(method: Settings) -> str:
    return (method.get("about") or {}).get("family", "")


def _leaves(settings: Settings) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if key == "then":
            yield from ((f"then.{inner}", leaf) for inner, leaf in _leaves(value))
        elif value != TUNED:
            yield key, value
