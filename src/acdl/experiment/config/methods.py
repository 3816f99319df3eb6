"""From composed configs to specs."""

import itertools
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from acdl._checks import check_counts, check_name, check_optional_counts
from acdl._errors import UsageError
from acdl._types import Settings
from acdl.experiment import schema as spec
from acdl.experiment.records import as_record

Record = TypeVar("Record")

TUNED = "tuned"
RESERVED = ("_target_", "about", "search")


@dataclass
class Configs:
    """An experiment as its files give it, while settings can still be assigned by name."""

    name: str
    seed: int
    dataset: Settings
    features: Settings
    methods: dict[str, Settings] = field(default_factory=dict)

    def as_experiment(self) -> spec.Experiment:
        dataset = self.dataset
        for size in dataset["sizes"] or ():
            check_counts(sizes=size)
        check_counts(0, seed=self.seed)
        counts = ("candidates", "up_to", "once_above")
        check_optional_counts(**{key: dataset["tuning"][key] for key in counts})
        return spec.Experiment(
            name=self.name,
            title=str(dataset["title"] or self.name),
            methods={name: as_method(name, method) for name, method in self.methods.items()},
            config=self.name,
            source=spec.Source(dataset["source"], dataset["download"], dataset["expect"]),
            features=as_features(self.features),
            split=checked(spec.Splitting, dataset["split"], "split"),
            tuning=checked(spec.Tuning, dataset["tuning"], "tuning"),
            sizes=dataset["sizes"],
            seed=self.seed,
            credit=dataset["credit"] and str(dataset["credit"]),
            notes=[str(note) for note in dataset["notes"]],
            published=checked(list[spec.Published], dataset["published"], "published"),
        )


def checked(kind: type[Record], content: object, name: str) -> Record:
    try:
        return as_record(kind, content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, [name, *first["loc"][:1]]))
        raise UsageError(f"{key} cannot be {first['input']!r}. {first['msg']}.") from error


def as_features(settings: Settings) -> spec.Features:
    standardise, steps = bool(settings.get("standardise")), []
    while settings and settings["_target_"] is not None:
        arguments = {
            k: v for k, v in settings.items() if k not in (*RESERVED, "then", "standardise")
        }
        steps.append(spec.Step(settings["_target_"], arguments))
        settings = settings.get("then", {})
    return spec.Features(steps, standardise)


def as_method(name: str, settings: Settings) -> spec.Method:
    """A list is a grid. A setting that says `tuned` takes its values from `search.choices`."""
    if "_target_" not in settings:
        raise UsageError(f"The config of the method {name} names no class as its `_target_`.")
    about, search = settings.get("about") or {}, settings.get("search") or {}
    for key in search:
        check_name(f"key of {name}'s `search` named", key, ["choices", "by_turns"])
    arguments = {key: value for key, value in settings.items() if key not in RESERVED}
    is_sized = arguments.get("n_components", "auto") != "auto"
    sizes = as_sizes(arguments.pop("n_components")) if is_sized else None
    lists = {key: values for key, values in arguments.items() if isinstance(values, list)}
    tuned = [key for key, value in arguments.items() if value == TUNED]
    choices: list[Settings] = []
    for choice in search.get("choices") or [{}]:
        if missing := set(tuned) - set(choice):
            raise UsageError(f"{name} has no values for {min(missing)}={TUNED}. Give it a list.")
        if (own := {key: choice[key] for key in tuned}) not in choices:
            choices.append(own)
    fixed = {key: value for key, value in arguments.items() if key not in (*lists, *tuned)}
    recipe = spec.Recipe(
        spec.Step(settings["_target_"], fixed),
        grid=[point | choice for point in all_points(lists) for choice in choices],
        by_turns=bool(search.get("by_turns")),
        size_key="n_components" if is_sized else None,
        sizes=sizes,
        scales_columns=bool(about.get("scales_columns")),
    )
    role, note = about.get("role", "baseline"), about.get("note", "")
    return spec.Method(str(about.get("title", name)), recipe, role, note)


def all_points(grid: dict[str, Any]) -> list[Settings]:
    """The last key changes fastest."""
    if empty := [key for key, values in grid.items() if len(values) == 0]:
        raise UsageError(f"The grid of {empty[0]} is empty.")
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]


def as_sizes(given: Any) -> list[int] | None:
    if given is None:
        return None
    if isinstance(given, str):
        raise UsageError(f"n_components must be 'auto' or a number of atoms, not {given!r}.")
    sizes = list(given) if hasattr(given, "__iter__") else [given]
    for size in sizes or [None]:
        check_counts(n_components=size)
    return sorted({int(size) for size in sizes})
