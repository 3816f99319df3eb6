"""From the arguments of a comparison, in Python or on the command line, to experiments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from acdl._utils.checks import check_name
from acdl._utils.errors import UsageError
from acdl._utils.files import packaged
from acdl._utils.types import Settings
from acdl.datasets.dataset import Dataset
from acdl.experiment.config.composition import Catalogue, adapted, as_experiment, assign
from acdl.experiment.config.methods import as_method, as_sizes, config_of_class, method_of
from acdl.experiment.schema import Experiment, Method


@dataclass(frozen=True)
class Request:
    """None leaves a setting to the data set's config."""

    methods: dict[str, tuple[Any, Any]]  # a config's name, a class's or an estimator; its grid
    split: Settings = field(default_factory=dict)
    cv: Any = None  # a scikit-learn splitter, or pairs of indices
    sizes: list[int] | None = None
    metric: str | None = None
    features: str | None = None
    highlight: list[str] = field(default_factory=list)
    seed: int | None = None
    assignments: list[tuple[str, object]] = field(default_factory=list)  # as in sdl.purity=1
    sources: dict[str, Settings] = field(default_factory=dict)  # where data in hand were read from
    catalogue: Catalogue = field(default_factory=Catalogue)

    def given(self, section: str) -> Settings:
        """The settings of a section or a method that were asked for."""
        own = {"split": self.split, "tuning": {"metric": self.metric}}.get(section, {})
        named = {
            key: value for key, value in own.items() if value is not None and value is not False
        }
        assigned = (pair for pair in self.assignments if pair[0].startswith(f"{section}."))
        return named | {key.removeprefix(f"{section}."): value for key, value in assigned}

    def experiment_on(
        self, name: str, data: Dataset | str, stored: Iterable[str] = ()
    ) -> Experiment:
        """`data` is in hand, or the name of a config. No methods means those of the paper."""
        holds_images = not isinstance(data, str) and data.holds_images
        features = self.features or ("colour_spm" if holds_images else None)
        groups = {"dataset": data if isinstance(data, str) else "files", "features": features}
        for group, option in groups.items():
            check_name(group, option or "none", self.catalogue.options(group))
        settings = self.catalogue.settings(
            [f"{k}={option}" for k, option in groups.items() if option]
        )
        dataset, ours = settings["dataset"], Catalogue(packaged("conf"))
        settings["seed"] = self.seed or 0
        dataset["sizes"] = as_sizes(self.sizes) or dataset["sizes"]
        wanted = self.methods or named_methods(ours.study("pipeline").methods + dataset["controls"])
        sections = {key: dataset[key] for key in ("split", "corruption", "tuning")}
        sections["features"] = settings["features"]
        owners = [*wanted, *sections]
        for key, _ in self.assignments:
            if not key.startswith(tuple(f"{owner}." for owner in owners)):
                check_name("method or section (as in --set sdl.purity=1)", key, owners)
        for section, own in sections.items():
            for key, value in self.given(section).items():
                assign(own, key, value, section)
        methods = {key: self._method(key, *pair, dataset) for key, pair in wanted.items()}
        for key in self.highlight:
            check_name("method to highlight named", key, [*methods, *stored])
        users = [key for key, (what, _) in wanted.items() if not _is_packaged(what)]
        experiment = as_experiment(settings, methods)
        return replace(
            experiment,
            name=name,
            source=experiment.source if isinstance(data, str) else self.sources.get(name, {}),
            highlight=self.highlight or users[:2] or experiment.highlight,
        )

    def _method(self, name: str, what: Any, grid: Any, dataset: Settings) -> Method:
        if not isinstance(what, str):
            return method_of(name, what, grid)
        if not isinstance(grid, Mapping | None):
            raise UsageError(f"The grid of {name} must be a dictionary of lists.")
        given = self.given(name)
        for key, values in (grid or {}).items():
            if isinstance(values, Iterable) and not isinstance(values, str | Mapping):
                values = [
                    value.item() if isinstance(value, np.generic) else value for value in values
                ]
            given[key] = values
        if what not in self.catalogue.options("method") and ("." in what or ":" in what):
            config = config_of_class(what, list(given))
        else:
            config = self.catalogue.option("method", what)
        config = adapted(config, dataset)
        for key, value in given.items():
            assign(config, key, value, name)
        method = as_method(what, config)
        return method if what == name else replace(method, title=name)


def _is_packaged(method: object) -> bool:
    return isinstance(method, str) and packaged(f"conf/method/{method}.yaml").exists()


def named_methods(methods: Mapping[str, Any] | Iterable[Any]) -> dict[str, tuple[Any, Any]]:
    if isinstance(methods, Mapping):
        named = [(str(name), given) for name, given in methods.items()]
    else:
        several = [methods] if isinstance(methods, str) or hasattr(methods, "fit") else methods
        named = [("", given) for given in several]
    chosen: dict[str, tuple[Any, Any]] = {}
    for name, given in named:
        what, grid = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        own_name = what if isinstance(what, str) else getattr(what, "__name__", type(what).__name__)
        name = name or own_name
        if name in chosen and not (isinstance(given, str) and chosen[name] == (given, None)):
            raise UsageError(f"Two methods are named {name}. Give them in a dictionary, by name.")
        chosen[name] = what, grid
    if not chosen:
        raise UsageError("There is no method to compare.")
    return chosen
