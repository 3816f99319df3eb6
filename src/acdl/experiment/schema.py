"""What a config may say, with its defaults. Hydra checks every file against these classes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

from acdl._utils.checks import (
    Check,
    check_choice,
    check_counts,
    check_nonnegative,
    check_optional_counts,
    check_share,
)
from acdl._utils.types import Settings
from acdl.experiment.protocol import ATOMS_PER_CLASS, PREPROCESSINGS

Metric: TypeAlias = str

_STANDARDIZED = ("standardize+whiten", "standardize+discriminant")


@dataclass
class Splitting:
    """By default, three splits that each test a contiguous block of every class."""

    train: int | float = 0.7  # a fraction, or a count per class; unused if the data have a test set
    repeats: int = 3
    folds: int | None = None  # this many stratified folds, in place of random splits
    time_order: bool = False  # train on earlier rows, and test on `repeats` blocks of later ones
    random_rows: bool = False  # in place of contiguous blocks, for test rows and validation alike
    sample: int | None = None  # keep one split and extractor, and draw this many rows per repeat
    first: int | None = None  # train on only the first rows
    max_per_class: int | None = None  # for training and test together
    min_per_class: int | None = None  # leave out classes with fewer samples
    max_train: int | None = None  # caps on the numbers of training and of test rows
    max_test: int | None = None


def _level(axis_title: str, check: Check) -> float:
    return field(default=0.0, metadata={"axis_title": axis_title, "check": check})


@dataclass
class Corruption:
    """What features/corruption.py does to each test sample, before its features are extracted."""

    pixels: float = _level("Share of values replaced at random", check_share)
    block: float = _level("Share of the picture hidden", check_share)
    noise: float = _level("Noise (standard deviations of the data)", check_nonnegative)

    def __post_init__(self) -> None:
        for kind in fields(self):
            kind.metadata["check"](**{f"corruption.{kind.name}": getattr(self, kind.name)})

    @property
    def levels(self) -> dict[str, float]:
        """The kinds that are applied, with their levels."""
        return {kind: level for kind, level in vars(self).items() if level}


@dataclass
class Tuning:
    metric: Metric = "accuracy"  # chooses settings, and ranks the methods
    # Each method's budget of trials at each size. By default it tries its lists, or four if it has
    # only ranges.
    candidates: int | None = None
    # "auto" lets validation choose, and a list narrows its choice. A name fixes it for all methods.
    preprocessing: Any = "auto"
    also_plain: bool = False  # also train each method without preprocessing, at ACDL's size
    seeks_small: bool = False  # a search over ranges also minimises the size
    seed: int = 0  # of that search, added to the split's
    # Sizes above the first that reaches this reuse its settings. Controls are tuned at every size.
    up_to: int | None = None
    once_above: int | None = None  # larger sizes are trained on the first split only

    def __post_init__(self) -> None:
        check_choice("tuning.metric", self.metric, "accuracy", "balanced_accuracy", "macro_f1")
        check_preprocessing("tuning.preprocessing", self.preprocessing)
        check_optional_counts(
            candidates=self.candidates, up_to=self.up_to, once_above=self.once_above
        )


def check_preprocessing(key: str, given: object) -> None:
    if isinstance(given, list):
        for name in given or [None]:  # an empty list is refused too
            check_choice(key, name, *PREPROCESSINGS)
    else:
        check_choice(key, given, "auto", *PREPROCESSINGS, *_STANDARDIZED)


@dataclass
class Published:
    """A figure to cite in the report. The method is also trained at that size."""

    method: str
    size: int | None
    accuracy: float


@dataclass
class DatasetConfig:
    """A file of conf/dataset."""

    title: str | None = None
    credit: str | None = None
    notes: list[str] = field(default_factory=list)
    # The reader's arguments. `path` is your own copy: a file, a folder or an archive.
    source: dict[str, Any] = field(default_factory=lambda: {"reader": "files", "path": None})
    download: dict[str, Any] | None = None  # {folder: in the mirror, urls: […], files: {name: sum}}
    expect: dict[str, int] | None = None  # {samples: N, classes: C}, checked after reading
    image_shape: list[int] | None = None  # height and width, where rows of numbers are pictures
    image_order: str = "C"  # "F" if their pixels go column by column, as MATLAB's do
    split: Splitting = field(default_factory=Splitting)
    corruption: Corruption = field(default_factory=Corruption)
    tuning: Tuning = field(default_factory=Tuning)
    sizes: list[int] | None = None  # atoms; by default doubling from one per class
    controls: list[str] = field(
        default_factory=lambda: ["logistic", "lda", "nearest", "kmeans", "rbf_svm"]
    )
    settings: dict[str, Any] = field(default_factory=dict)  # by method family or features' name
    published: list[Published] = field(default_factory=list)

    def __post_init__(self) -> None:
        for size in self.sizes or ():
            check_counts(sizes=size)
        check_choice("image_order", self.image_order, "C", "F")


@dataclass
class About:
    title: str = ""
    role: str = "baseline"
    family: str = ""  # the name under which a data set's `settings` reach it
    note: str = ""  # stands under every table that has the method
    variant_of: str | None = None  # for an ablation, the full method
    scales_columns: bool = False  # it gets the features as they are, and preprocesses them itself

    def __post_init__(self) -> None:
        check_choice("about.role", self.role, "baseline", "control", "automatic", "ablation")


@dataclass
class Search:
    choices: list[Any] = field(default_factory=list)  # for the settings that say `tuned`
    by_turns: bool = False  # coordinate search: one setting at a time, twice over
    ranges: dict[str, str] = field(default_factory=dict)  # on which a larger budget is spent


@dataclass
class MethodConfig:
    """A file of conf/method. Its other keys are the estimator's arguments, and a list is a grid."""

    _target_: str
    about: About = field(default_factory=About)
    search: Search = field(default_factory=Search)


@dataclass
class Variant:
    """A method with some of its settings changed, for an ablation."""

    of: str
    set: dict[str, Any] = field(default_factory=dict)
    title: str | None = None


@dataclass
class Study:
    """What a pipeline runs: conf/pipeline.yaml, and files like it."""

    datasets: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)  # each data set also gets its `controls`
    variants: dict[str, Variant] = field(default_factory=dict)  # by name; they run beside `methods`
    against: str | None = None  # stored results, which the methods join on their data sets
    only_on: dict[str, list[str]] = field(default_factory=dict)  # by method, its data sets
    trials: int | None = None  # every data set's `tuning.candidates`
    preprocessing: Any = None  # and its `tuning.preprocessing`
    highlight: list[str] = field(default_factory=lambda: ["acdl_plus", "acdl"])
    overrides: list[str] = field(default_factory=list)  # for every data set
    sweeps: dict[str, Any] = field(default_factory=dict)  # by name, the overrides of `acdl run -m`
    preface: str = ""  # the first paragraph of the report across data sets

    @property
    def tuning(self) -> Settings:
        """What it says of every data set's `tuning`."""
        shared = {"candidates": self.trials, "preprocessing": self.preprocessing}
        return {key: value for key, value in shared.items() if value is not None}

    def methods_on(self, dataset: str) -> list[str]:
        names = dict.fromkeys([*self.methods, *self.variants])
        return [name for name in names if self._runs_on(name, dataset)]

    def _runs_on(self, name: str, dataset: str) -> bool:
        if name in self.only_on:
            return dataset in self.only_on[name]
        return name not in self.variants or self._runs_on(self.variants[name].of, dataset)


# What the configs become, once they are composed.


@dataclass(frozen=True)
class Step:
    """An estimator: a class's dotted name or an instance to clone, and its arguments."""

    target: Any
    settings: Settings = field(default_factory=dict)

    @property
    def is_packaged(self) -> bool:
        """Whether it names only acdl's classes, which read no file of the user's."""
        is_named = isinstance(self.target, str)
        return is_named and all(name.startswith("acdl.") for name in targets_in(vars(self)))

    def with_settings(self, settings: Settings) -> "Step":
        return Step(self.target, self.settings | settings)


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_log: bool = False
    step: int | None = None  # None for real numbers

    def __str__(self) -> str:
        if self.step:
            text = f"range({self.low:.0f},{self.high + 1:.0f},{self.step})"
        else:
            text = f"interval({self.low:.12g},{self.high:.12g})"
        return f"tag(log,{text})" if self.is_log else text


@dataclass(frozen=True)
class Recipe:
    """Everything about a method that bears on its results."""

    estimator: Step
    grid: list[Settings] = field(default_factory=lambda: [{}])
    coordinate_search: bool = False
    size_key: str | None = None  # the argument that takes the size
    sizes: list[int] | None = None  # in place of the data set's
    scales_columns: bool = False  # it does its own preprocessing
    takes_table: bool = False  # it picks columns of the data frame itself
    ranges: dict[str, Range] = field(default_factory=dict)  # a key may be in the grid too
    preprocessing: Any = "auto"

    def step(self, size: int | None, params: Settings) -> Step:
        """Return the estimator at this size, with one point of the grid."""
        sized = {self.size_key: size} if self.size_key and size else {}
        return self.estimator.with_settings(sized | params)

    def as_config(self) -> Settings:
        """Return the method as its config would give it, with a list for each key of the grid."""
        config = {"_target_": self.estimator.target, **self.estimator.settings}
        for key in dict.fromkeys(key for params in self.grid for key in params):
            values = (params.get(key) for params in self.grid)
            config[key] = list({repr(value): value for value in values}.values())
        if self.size_key:
            sizes = self.sizes
            config[self.size_key] = sizes[0] if sizes and len(sizes) == 1 else sizes
        for key, bounds in self.ranges.items():
            config.setdefault(key, str(bounds))
        if self.preprocessing != "auto":
            config["preprocessing"] = self.preprocessing
        return config


@dataclass(frozen=True)
class Method:
    title: str
    recipe: Recipe
    role: str = "baseline"
    note: str = ""
    variant_of: str | None = None

    @property
    def sets_others_size(self) -> bool:
        """Whether its rivals are also trained at the size that it chooses."""
        return self.role == "automatic" and not self.recipe.size_key

    @property
    def chooses_size(self) -> bool:
        is_automatic = self.recipe.estimator.settings.get("n_components") == "auto"
        return is_automatic or self.sets_others_size


@dataclass
class Experiment(DatasetConfig):
    """A data set's config, with its features and methods."""

    name: str = ""
    config: str = "files"  # the name of the data set's config
    seed: int = 0
    features: Settings = field(default_factory=dict)  # a file of conf/features
    methods: dict[str, Method] = field(default_factory=dict)
    highlight: list[str] = field(default_factory=lambda: Study().highlight)
    added_sizes: list[int] = field(default_factory=list)  # that stored methods chose
    plain_size: int | None = None  # of fits without preprocessing, if a stored method chose it
    study_methods: list[str] = field(default_factory=list)  # their order sets their colours
    done_splits: dict[str, int] = field(default_factory=dict)  # how many a method has in `against`

    def stored_settings(self) -> Settings:
        """Return what results keep of the data set's config, so that a method can join them."""
        keys = ("config", "features", "split", "sizes", "tuning", "seed")
        return {key: getattr(self, key) for key in keys} | {
            "source": self.source or None,
            "sizes_double": not self.sizes,
            "corruption": self.corruption.levels or None,
        }

    def common_sizes(self, n_classes: int) -> list[int]:
        return self.sizes or [n_classes * count for count in ATOMS_PER_CLASS]

    def sizes_of(self, name: str, n_classes: int, chosen: list[int]) -> list[int]:
        """Return the sizes in its config, or else the data set's, its published and `chosen`."""
        recipe = self.methods[name].recipe
        if recipe.size_key is None:
            return []
        cited = [figure.size for figure in self.published if figure.method == name and figure.size]
        return sorted(set(recipe.sizes or [*self.common_sizes(n_classes), *cited, *chosen]))


@dataclass(frozen=True)
class Job:
    """One method on one data set, in a sweep."""

    values: Settings  # of the swept keys
    experiment: Experiment


def extractors(features: Settings) -> list[Step]:
    """Return the steps of a config of features, in which `then` chains a further one."""
    if not features.get("_target_"):
        return []
    reserved = ("_target_", "then", "preprocess", "standardise")  # the last is in older results
    settings = {key: value for key, value in features.items() if key not in reserved}
    return [Step(features["_target_"], settings), *extractors(features.get("then") or {})]


def targets_in(settings: object) -> Iterator[str]:
    """Yield the classes that a config or a recipe names, at any depth."""
    if isinstance(settings, dict):
        for name in (settings.get("target"), settings.get("_target_")):
            if isinstance(name, str) and re.fullmatch(r"[\w.:]+", name):
                yield name.replace(":", ".")
        settings = list(settings.values())
    if isinstance(settings, list):
        for inner in settings:
            yield from targets_in(inner)
