"""From Hydra's configs to an experiment: a method's file, the data set's settings, the user's."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from omegaconf import DictConfig, OmegaConf

from acdl._utils.checks import check_counts, check_name
from acdl._utils.errors import UsageError
from acdl._utils.files import packaged
from acdl._utils.types import Settings
from acdl.datasets.suite import suite_datasets
from acdl.experiment.config.methods import RESERVED, TUNED, as_method
from acdl.experiment.config.mistakes import check_step, checked, naming
from acdl.experiment.config.project import project_root
from acdl.experiment.schema import (
    DatasetConfig,
    Experiment,
    Job,
    Method,
    Study,
    Variant,
    extractors,
)

PRIMARY = "acdl-run"
GROUPS = ("dataset", "features", "method")
_STORED = ("dataset", f"{PRIMARY}.yaml")  # what `register` puts in Hydra's store


class Catalogue:
    """The configs in `--config-dir`, in the project's conf/ and in the package. The first wins."""

    def __init__(self, further: Path | None = None) -> None:
        if further is not None and not further.is_dir():
            raise UsageError(f"There is no folder of configs {further}.")
        folders = filter(None, (further, project_root() / "conf", packaged("conf")))
        self.folders = list(
            dict.fromkeys(folder.resolve() for folder in folders if folder.is_dir())
        )

    @property
    def search_path(self) -> str:
        folders = (f"file://{folder.as_posix()}".replace("'", "\\'") for folder in self.folders[1:])
        return "hydra.searchpath=[" + ",".join(f"'{folder}'" for folder in folders) + "]"

    def options(self, group: str) -> list[str]:
        stems = {file.stem for folder in self.folders for file in (folder / group).glob("*.yaml")}
        return sorted({*stems, *(suite_datasets() if group == "dataset" else ())})

    def groups(self) -> list[str]:
        """Return acdl's groups of configs, and any of the user's, such as `experiment`."""
        found = {file.parent.name for folder in self.folders for file in folder.glob("*/*.yaml")}
        return [*GROUPS, *sorted(found.difference(GROUPS))]

    def file(self, name: str) -> Path:
        files = [folder / f"{name}.yaml" for folder in self.folders]
        return next(filter(Path.is_file, files), files[0])

    def study(self, name: str) -> Study:
        with naming(f"{name}.yaml"):
            study = checked(Study, OmegaConf.load(self.file(name)))
            for dataset in study.datasets:
                check_name("dataset", dataset, self.options("dataset"))
            for method in study.methods:
                check_name("method", method, self.options("method"))
            for name, variant in study.variants.items():
                check_name("method under `methods` named", variant.of, study.methods)
                if name in study.methods:
                    raise UsageError(f"{name!r} names both a method and a variant.")
            for name, overrides in study.sweeps.items():
                if not re.fullmatch(r"[\w-]+", name) or not isinstance(overrides, str | list):
                    raise UsageError(
                        f"The sweep {name!r} needs a name of letters, digits, _ and -, and its "
                        "overrides as on the command line."
                    )
            for method, datasets in study.only_on.items():
                check_name(
                    "method under `methods` named", method, [*study.methods, *study.variants]
                )
                for dataset in datasets:
                    check_name("data set under `datasets` named", dataset, study.datasets)
        return study

    def option(self, group: str, name: str) -> Settings:
        check_name(group, name, self.options(group))
        with naming(f"{group}/{name}.yaml"):
            own = OmegaConf.load(self.file(f"{group}/{name}"))
            if "defaults" not in own:
                return plain(own)  # Hydra would take thirty times as long to say the same
            return plain(self.compose([f"{group}={name}", "~dataset"])[group])

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        for override in parse(overrides):
            if (group := override.key_or_group) in GROUPS and not override.is_delete():
                check_name(group, str(override.value()), self.options(group))
        with (
            self._own_hydra(),
            naming("the configs"),
            hydra.initialize_config_dir(str(self.folders[0]), version_base="1.3"),
        ):
            return hydra.compose(PRIMARY, [self.search_path, *overrides], return_hydra_config=True)

    def settings(self, overrides: Sequence[str]) -> Settings:
        """The composed config as plain values, with `choices` for the names of its groups."""
        config = self.compose(overrides)
        return self.as_settings(config, config.hydra.runtime.choices, overrides)

    def as_settings(self, config: DictConfig, choices: Any, overrides: Sequence[str]) -> Settings:
        """A data set's settings reach the method and the features, unless the user gave those.

        The user gives a key on the command line, or in a config such as an experiment's.
        """
        settings = plain(
            OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        )
        dataset, given = (
            settings["dataset"],
            [override.key_or_group for override in parse(overrides)],
        )
        with naming(f"dataset/{choices['dataset']}.yaml"):
            if any(field.name not in dataset for field in fields(DatasetConfig)):
                raise UsageError("It must start with the line `defaults: [files]`.")
            if dataset["source"]["reader"] == "files":
                valid = list(OmegaConf.load(packaged("conf/dataset/files.yaml")).source)
                for key in dataset["source"]:
                    check_name("key of `source` named", key, valid)
            families = {"features": choices["features"], "method": _family(settings["method"])}
            own = tuple(f"{path}." for path in given if "." in path)
            for group, family in families.items():
                adaptations = list(_leaves(dataset["settings"].get(family, {})))
                original = self.option(group, choices[group]) if adaptations else {}
                for key, value in adaptations:
                    is_given = f"{group}.{key}.".startswith(own)
                    if not is_given and _value_at(key, settings[group]) == _value_at(key, original):
                        assign(settings[group], key, value, family)
        return settings | {"choices": plain(choices)}

    def experiment(self, overrides: Sequence[str], methods: list[str] | None = None) -> Experiment:
        """Of the method that the overrides choose, or of `methods` and the data set's controls."""
        settings = self.settings(overrides)
        if methods is None:
            return as_experiment(settings)
        names = methods + settings["dataset"]["controls"]
        return as_experiment(settings, {n: self.method(n, settings["dataset"]) for n in names})

    def experiment_in(self, study: Study, dataset: str) -> Experiment:
        settings = self.settings([f"dataset={dataset}", *study.overrides])
        own, methods = settings["dataset"], {}
        own["tuning"] |= study.tuning
        for name in study.methods_on(dataset) + own["controls"]:
            variant = study.variants.get(name)
            methods[name] = self._variant(name, variant, own) if variant else self.method(name, own)
        return replace(as_experiment(settings, methods), highlight=study.highlight)

    def _variant(self, name: str, variant: Variant, dataset: Settings) -> Method:
        config = adapted(self.option("method", variant.of), dataset)
        with naming(f"the variant {name}"):
            for key, value in variant.set.items():
                assign(config, key, value, variant.of)
            full = as_method(variant.of, config)
        changes = ", ".join(f"{key}={value}" for key, value in variant.set.items())
        title = variant.title or f"{full.title}, {changes}"
        return replace(full, title=title, role="ablation", variant_of=variant.of)

    def method(self, name: str, dataset: Settings) -> Method:
        return as_method(name, adapted(self.option("method", name), dataset))

    def jobs(self, overrides: Sequence[str]) -> list[list[str]]:
        """A sweep's jobs, in the order in which Hydra numbers them."""
        choices = []
        for override in parse(overrides):
            key, value = override.get_key_element(), override.value()
            if isinstance(value, Glob):
                choices.append([f"{key}={option}" for option in value.filter(self.options(key))])
            elif override.is_discrete_sweep():
                choices.append([f"{key}={option}" for option in override.sweep_string_iterator()])
            elif not override.is_sweep_override():  # an interval is another sweeper's to draw
                choices.append([str(override.input_line)])
        return [list(job) for job in itertools.product(*choices)]

    def sweep(self, overrides: Sequence[str], study: Study) -> list[Job]:
        """Return the jobs of a sweep over listed values, without making Hydra's folders."""
        parsed = [override for override in parse(overrides) if not override.is_hydra_override()]
        if any(override.is_interval_sweep() for override in parsed):
            raise UsageError("An interval needs a search. List the values, as in 0.1,0.3,1.")
        words, jobs = [str(override.input_line) for override in parsed], []
        tuning = {f"dataset.tuning.{key}": value for key, value in study.tuning.items()}
        shared = [*study.overrides, *(f"{key}={value}" for key, value in tuning.items())]
        for job in self.jobs(words):
            experiment = self.experiment([*shared, *job])
            jobs.append(Job(swept_values(words, job), experiment))
        return jobs

    def register(self) -> None:
        """The primary config, a data set's schema, and the suite's problems that no file hides."""
        store = ConfigStore.instance()
        store.repo.pop("dataset", None)
        store.store(PRIMARY, OmegaConf.load(self.file("acdl")))
        store.store("base", DatasetConfig, group="dataset")
        for name, keys in suite_datasets().items():
            if not self.file(f"dataset/{name}").exists():
                config = {"defaults": ["files", "_self_"], **keys}
                store.store(f"{name}.yaml", config, group="dataset")

    @contextmanager
    def _own_hydra(self) -> Iterator[None]:
        """Hydra is a singleton, and the caller may be a Hydra application too."""
        singleton, store = GlobalHydra.instance(), ConfigStore.instance().repo
        callers, singleton.hydra = singleton.hydra, None
        theirs = {key: store[key] for key in _STORED if key in store}
        try:
            self.register()
            yield
        finally:
            GlobalHydra.instance().hydra = callers
            for key in _STORED:
                store.pop(key, None)
            store.update(theirs)


def parse(overrides: Sequence[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


def swept_values(sweep: Sequence[str], job: Sequence[str]) -> Settings:
    """Return one job's values of the keys that the sweep varies."""
    keys = [override.key_or_group for override in parse(sweep) if override.is_sweep_override()]
    values = {}
    for override in parse(job):
        value = override.value()
        is_text = isinstance(value, list | dict)  # a column holds single values
        values[override.key_or_group] = override.get_value_element_as_str() if is_text else value
    return {key: values[key] for key in keys}


def plain(config: object, resolve: bool = True) -> Any:
    return OmegaConf.to_container(config, resolve=resolve)


def as_experiment(settings: Settings, methods: dict[str, Method] | None = None) -> Experiment:
    name, features, method = (settings["choices"][group] for group in GROUPS)
    check_counts(0, seed=settings["seed"])
    with naming(f"dataset/{name}.yaml"):
        dataset = checked(DatasetConfig, settings["dataset"])
    with naming(f"features/{features}.yaml"):
        for step in extractors(settings["features"]):
            check_step(step)
    if settings["features"].get("preprocess") is False and dataset.tuning.preprocessing == "auto":
        dataset.tuning.preprocessing = ["none"]
    return Experiment(
        **vars(dataset),
        name=name,
        config=name,
        seed=settings["seed"],
        features=settings["features"],
        methods={method: as_method(method, settings["method"])} if methods is None else methods,
    )


def adapted(method: Settings, dataset: Settings) -> Settings:
    """A method under a data set's settings."""
    for key, value in _leaves(dataset["settings"].get(_family(method), {})):
        assign(method, key, value, _family(method))
    return method


def assign(settings: Settings, key: str, value: object, owner: str) -> None:
    """Set a dotted key, which must exist."""
    first, _, rest = key.partition(".")
    if key == "preprocessing" and "_target_" in settings:
        settings.setdefault(key, "auto")
    check_name(f"{owner} setting", first, [k for k in settings if k not in RESERVED])
    if rest and isinstance(settings[first], dict):
        assign(settings[first], rest, value, first)
    elif rest:
        raise UsageError(f"The {owner} setting {first!r} has no part {rest!r}.")
    else:
        settings[first] = value


def _value_at(key: str, settings: Settings) -> object:
    return OmegaConf.select(OmegaConf.create(settings), key)


def _family(method: Settings) -> str:
    return (method.get("about") or {}).get("family", "")


def _leaves(settings: Settings) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if key == "then":
            yield from ((f"then.{inner}", leaf) for inner, leaf in _leaves(value))
        elif value != TUNED:
            yield key, value
