"""What to run. conf/dataset/base.yaml and docs/extending.md describe the keys."""

from dataclasses import dataclass, field
from typing import Any, Literal

from acdl._types import Json, Settings

Metric = Literal["accuracy", "balanced_accuracy", "macro_f1"]

_ATOMS_PER_CLASS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Splitting:
    train: int | float = 0.7
    repeats: int = 3
    sample: int | None = None
    first: int | None = None
    max_per_class: int | None = None
    min_per_class: int | None = None
    max_train: int | None = None
    max_test: int | None = None
    folds: int | None = None
    time_order: bool = False
    random_rows: bool = False


@dataclass(frozen=True)
class Tuning:
    candidates: int | None = None
    up_to: int | None = None
    metric: Metric = "accuracy"
    once_above: int | None = None


@dataclass(frozen=True)
class Published:
    method: str
    size: int | None
    accuracy: float


@dataclass(frozen=True)
class Source:
    """The arguments of `datasets.sources.fetch`, which depend on the reader."""

    options: Settings
    download: Json | None = None
    expect: Json | None = None


@dataclass(frozen=True)
class Step:
    """An estimator: a class's dotted name or an instance to clone, and its arguments."""

    target: Any
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Features:
    steps: list[Step] = field(default_factory=list)
    standardise: bool = False  # where that validates better, for methods that do not scale columns

    def as_config(self) -> Settings:
        config: Settings = {}
        for step in reversed(self.steps):
            config = {
                "_target_": step.target,
                **step.settings,
                **({"then": config} if config else {}),
            }
        return (config or {"_target_": None}) | {"standardise": self.standardise}


@dataclass(frozen=True)
class Recipe:
    """Everything about a method that bears on its results."""

    estimator: Step
    grid: list[Settings] = field(default_factory=lambda: [{}])
    by_turns: bool = False  # search one key at a time
    size_key: str | None = None  # the argument that takes the size
    sizes: list[int] | None = None  # in place of the data set's
    scales_columns: bool = False
    takes_table: bool = False  # it picks columns of the data frame itself

    def step(self, size: int | None, point: Settings) -> Step:
        sized = {self.size_key: size} if self.size_key and size else {}
        return Step(self.estimator.target, self.estimator.settings | sized | point)

    def as_config(self) -> Settings:
        config = {"_target_": self.estimator.target, **self.estimator.settings}
        for key in dict.fromkeys(key for point in self.grid for key in point):
            config[key] = list({repr(p.get(key)): p.get(key) for p in self.grid}.values())
        if self.size_key:
            config[self.size_key] = (
                self.sizes[0] if self.sizes and len(self.sizes) == 1 else self.sizes
            )
        return config


@dataclass(frozen=True)
class Method:
    title: str
    recipe: Recipe
    role: str = "baseline"  # or automatic, ablation, control
    note: str = ""  # stands under every table that has the method


@dataclass(frozen=True)
class Experiment:
    """Some methods on one data set."""

    name: str
    title: str
    methods: dict[str, Method]
    config: str | None = None  # the data set's
    source: Source | None = None  # None where the data are in memory already
    features: Features = Features()
    split: Splitting = Splitting()
    tuning: Tuning = Tuning()
    sizes: list[int] | None = None
    seed: int = 0
    credit: str | None = None
    notes: list[str] = field(default_factory=list)
    published: list[Published] = field(default_factory=list)
    highlight: list[str] = field(default_factory=lambda: ["acdl_plus", "acdl"])

    def common_sizes(self, n_classes: int) -> list[int]:
        return self.sizes or [n_classes * count for count in _ATOMS_PER_CLASS]

    def sizes_of(self, name: str, n_classes: int, chosen: list[int]) -> list[int]:
        """A method's own; else the data set's, its published ones and those that others chose."""
        recipe = self.methods[name].recipe
        if recipe.size_key is None:
            return []
        common = self.common_sizes(n_classes)
        cited = [one.size for one in self.published if one.method == name and one.size]
        return sorted(set(recipe.sizes or [*common, *cited, *chosen]))
