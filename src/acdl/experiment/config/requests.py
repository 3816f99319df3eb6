"""From the arguments of a comparison, in Python or on the command line, to experiments."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from acdl._checks import check_name
from acdl._errors import UsageError
from acdl._types import Settings
from acdl.datasets.dataset import Dataset
from acdl.experiment.config.composition import Catalogue, adapted, assign, load_study
from acdl.experiment.config.estimators import config_of_class, method_of
from acdl.experiment.config.methods import as_sizes, checked
from acdl.experiment.schema import Experiment, Source, Splitting


@dataclass(frozen=True)
class Request:
    """None leaves a setting to the data set's config."""

    methods: dict[str, tuple[Any, Any]]  # a config's name, a class's or an estimator; its grid
    repeats: int | None = None
    sizes: list[int] | None = None
    train: int | float | None = None
    metric: str | None = None
    features: str | None = None
    highlight: list[str] = field(default_factory=list)
    seed: int | None = None
    folds: int | None = None
    time_order: bool = False
    random_rows: bool = False
    cv: Any = None  # a scikit-learn splitter, or pairs of indices
    assignments: list[tuple[str, object]] = field(default_factory=list)  # as in sdl.purity=1
    sources: dict[str, Source] = field(default_factory=dict)  # where data in hand were read from
    catalogue: Catalogue = field(default_factory=Catalogue)

    @property
    def names_splits(self) -> bool:
        return bool(self._split_settings()) or self.cv is not None or self.seed is not None

    def splitting(self, own: Splitting) -> Splitting:
        return checked(Splitting, asdict(own) | self._split_settings(), "split")

    def _split_settings(self) -> Settings:
        given: Settings = {"repeats": self.repeats, "train": self.train, "folds": self.folds}
        given |= {"time_order": self.time_order or None, "random_rows": self.random_rows or None}
        given |= {
            k.removeprefix("split."): v for k, v in self.assignments if k.startswith("split.")
        }
        return {key: value for key, value in given.items() if value is not None}

    def experiment_on(self, name: str, data: Dataset | str) -> Experiment:
        """`data` is in hand, or the name of a config. No methods means the pipeline's."""
        dataset = data if isinstance(data, str) else "files"
        holds_images = not isinstance(data, str) and data.holds_images
        features = self.features or ("spm" if holds_images else None)
        check_name("dataset", dataset, self.catalogue.options("dataset"))
        if features:
            check_name("features", features, self.catalogue.options("features"))
        chosen = [f"features={features}"] if features else []
        configs = self.catalogue.compose([f"dataset={dataset}", *chosen])
        configs.name, configs.seed, own = name, self.seed or 0, configs.dataset
        own["sizes"] = as_sizes(self.sizes) or own["sizes"]
        own["tuning"]["metric"] = self.metric or own["tuning"]["metric"]
        own["split"] |= {k: v for k, v in self._split_settings().items() if k in own["split"]}

        methods = self.methods or named_methods(load_study("pipeline").methods + own["controls"])
        configs.methods = {
            key: self._config(key, what, grid, own)
            for key, (what, grid) in methods.items()
            if isinstance(what, str)
        }
        sections = {"features": configs.features, "split": own["split"], "tuning": own["tuning"]}
        for key, value in self.assignments:
            owner, setting = _owner(key, [*configs.methods, *sections])
            assign((configs.methods | sections)[owner], setting, value, owner)
        experiment = configs.as_experiment()

        found = {
            key: experiment.methods.get(key) or method_of(key, *methods[key]) for key in methods
        }
        for key, (what, _) in methods.items():
            found[key] = found[key] if what == key else replace(found[key], title=key)
        for key in self.highlight:
            check_name("method to highlight named", key, list(found))
        ours = Catalogue().options("method")
        users = [
            key
            for key, (what, _) in methods.items()
            if not isinstance(what, str) or what not in ours
        ]
        highlight = self.highlight or users[:2] or experiment.highlight
        source = experiment.source if isinstance(data, str) else self.sources.get(name)
        return replace(
            experiment, methods=found, highlight=highlight, config=dataset, source=source
        )

    def _config(self, key: str, what: str, grid: Any, dataset: Settings) -> Settings:
        if not isinstance(grid, Mapping | None):
            raise UsageError(f"The grid of {key} must be a dictionary of lists.")
        given = (
            name.removeprefix(f"{key}.")
            for name, _ in self.assignments
            if name.startswith(f"{key}.")
        )
        config = adapted(method_config(self.catalogue, what, [*given, *(grid or ())]), dataset)
        for setting, values in (grid or {}).items():
            is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
            assign(config, setting, list(values) if is_list else values, key)
        return config


def method_config(catalogue: Catalogue, name: str, given: list[str]) -> Settings:
    """By a config's name, or a class's. `given` are the settings that the user will assign."""
    if name not in catalogue.options("method") and ("." in name or ":" in name):
        return config_of_class(name, given)
    return catalogue.option("method", name)


def named_methods(methods: Mapping[str, Any] | Iterable[Any]) -> dict[str, tuple[Any, Any]]:
    if isinstance(methods, Mapping):
        named = [(str(name), given) for name, given in methods.items()]
    else:
        several = [methods] if isinstance(methods, str) or hasattr(methods, "fit") else methods
        named = [("", given) for given in several]
    found: dict[str, tuple[Any, Any]] = {}
    for name, given in named:
        what, grid = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        name = name or (
            what if isinstance(what, str) else getattr(what, "__name__", type(what).__name__)
        )
        if name in found and not (isinstance(given, str) and found[name] == (given, None)):
            raise UsageError(f"Two methods are named {name}. Give them in a dictionary, by name.")
        found[name] = what, grid
    if not found:
        raise UsageError("There is no method to compare.")
    return found


def _owner(key: str, owners: list[str]) -> tuple[str, str]:
    """A class's name has dots of its own."""
    owner = max((one for one in owners if key.startswith(f"{one}.")), key=len, default=key)
    check_name("method or section (as in --set sdl.purity=1)", owner, owners)
    return owner, key.removeprefix(f"{owner}.")
