"""A method's recipe: from its config, from the name of its class, or from an estimator in hand."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from acdl._utils.checks import check_counts, check_name
from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.experiment.building import build
from acdl.experiment.config.mistakes import check_step, checked, naming
from acdl.experiment.schema import Method, MethodConfig, Range, Recipe, Step, check_preprocessing
from acdl.models.base import HasSizePath

TUNED = "tuned"
RESERVED = ("_target_", "about", "search")


def as_method(name: str, settings: Settings) -> Method:
    """A list is a grid. A setting that says `tuned` takes its values from `search.choices`."""
    with naming(f"method/{name}.yaml"):
        reserved = {key: settings[key] for key in RESERVED if settings.get(key)}
        config = checked(MethodConfig, reserved)
        arguments = {key: value for key, value in settings.items() if key not in RESERVED}
        preprocessing = arguments.pop("preprocessing", "auto")
        check_preprocessing("preprocessing", preprocessing)
        ranges = {
            key: as_range(arguments.pop(key))
            for key in list(arguments)
            if _is_range(arguments[key])
        }
        is_sized = arguments.get("n_components", "auto") != "auto"
        sizes = as_sizes(arguments.pop("n_components")) if is_sized else None
        lists = {key: values for key, values in arguments.items() if isinstance(values, list)}
        tuned = [key for key, value in arguments.items() if value == TUNED]
        choices: list[Settings] = []
        for choice in config.search.choices or [{}]:
            if missing := set(tuned) - set(choice):
                raise UsageError(f"There are no values for {min(missing)}={TUNED}. Give it a list.")
            if (own := {key: choice[key] for key in tuned}) not in choices:
                choices.append(own)
        fixed = {key: value for key, value in arguments.items() if key not in (*lists, *tuned)}
        # A value that is given is used as given, whatever the budget.
        spare = {key: as_range(text) for key, text in config.search.ranges.items() if key in lists}
        recipe = Recipe(
            Step(config._target_, fixed),
            grid=[point | choice for point in all_points(lists) for choice in choices],
            coordinate_search=config.search.by_turns,
            size_key="n_components" if is_sized else None,
            sizes=sizes,
            scales_columns=config.about.scales_columns,
            ranges=ranges | spare,
            preprocessing=preprocessing,
        )
        # Every value once, in as few points as hold them all.
        by_value = {repr(item): p for p in reversed(recipe.grid) for item in p.items() or [()]}
        lows = {key: int(own.low) if own.step else own.low for key, own in ranges.items()}
        for point in by_value.values():
            check_step(recipe.step(None, point | lows))
    about = config.about
    return Method(about.title or name, recipe, about.role, about.note, about.variant_of)


def _is_range(value: object) -> bool:
    return isinstance(value, str) and bool(re.match(r"(tag|int|interval|range)\(", value))


def as_range(text: str) -> Range:
    """In the grammar of Hydra's sweeps: interval(0,2), tag(log,interval(0.1,9)) or range(3,30)."""
    override = OverridesParser.create().parse_override(f"key={text}")
    sweep: Any = override.value()
    if override.is_interval_sweep():
        low, high, step = sweep.start, sweep.end, 1 if isinstance(sweep.start, int) else None
    elif override.is_range_sweep() and isinstance(values := sweep.range(), range) and values:
        low, high, step = values[0], values[-1], values.step
    else:
        raise UsageError(
            f"{text} is no range. Write interval(0,2), or range(3,30) for whole numbers."
        )
    # Floats, as a stage reads them back. Whole numbers would give the same fit another key.
    own = Range(float(low), float(high), "log" in sweep.tags, step)
    if own.low > own.high or (own.is_log and (own.low <= 0 or (own.step or 1) > 1)):
        raise UsageError(f"{text} must rise, and a logarithmic range must lie above 0.")
    return own


def config_of_class(target: str, given: list[str]) -> Settings:
    """What a config for this class would hold, if the user assigns the settings `given`."""
    arguments = _classifier(Step(target)).get_params() | {"preprocessing": None}
    title = target.replace(":", ".").rpartition(".")[2]
    for key in given:
        check_name(f"{title} setting", key, list(arguments))
    sized = {"n_components": None} if arguments.get("n_components", "auto") != "auto" else {}
    return {"_target_": target, "about": {"title": title}, **dict.fromkeys(given), **sized}


def method_of(title: str, estimator: Any, grid: Any = None) -> Method:
    """`grid` is a mapping from arguments to their values, or a list of such mappings."""
    model = _classifier(Step(estimator))
    key, arguments = _size_key(model), model.get_params()
    points, sizes, ranges, preprocessing = [], [], {}, "auto"
    for given in [grid] if isinstance(grid, Mapping) else grid or [{}]:
        part = dict(given)
        if "preprocessing" not in arguments:
            check_preprocessing(
                "preprocessing", preprocessing := part.pop("preprocessing", preprocessing)
            )
        for name, values in list(part.items()):
            check_name(f"{title} setting", name, list(arguments))
            if _is_range(values):
                ranges[name] = as_range(part.pop(name))
                continue
            if isinstance(values, str) or not hasattr(values, "__len__"):
                raise UsageError(f"The grid of {title} needs a list for {name}, not {values!r}.")
        sizes += as_sizes(part.get(key)) or []
        points += all_points({name: values for name, values in part.items() if name != key})
    chooses = key is not None and arguments[key] == "auto" and not sizes
    recipe = Recipe(
        Step(estimator),
        grid=points,
        size_key=None if chooses or key in ranges else key,
        sizes=sizes or None,
        scales_columns=isinstance(model, Pipeline | HasSizePath),
        takes_table=isinstance(model, Pipeline) and isinstance(model[0], ColumnTransformer),
        ranges=ranges,
        preprocessing=preprocessing,
    )
    return Method(title, recipe, "automatic" if chooses else "baseline")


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


def _classifier(step: Step) -> Any:
    model = build(step, 0)
    if not hasattr(model, "predict"):
        raise UsageError(f"{type(model).__name__} has no `predict`, so it is no classifier.")
    return model


def _size_key(model: Any) -> str | None:
    if isinstance(model, Pipeline):
        inner = _size_key(model[-1])
        return inner and f"{model.steps[-1][0]}__{inner}"
    return "n_components" if "n_components" in model.get_params(deep=False) else None
