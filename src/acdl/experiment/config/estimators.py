"""Methods that have no config: an estimator in hand, or the dotted name of one."""

from collections.abc import Mapping
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from acdl._checks import check_name
from acdl._errors import UsageError
from acdl._types import Settings
from acdl.experiment.config.methods import all_points, as_sizes
from acdl.experiment.protocol.building import build
from acdl.experiment.schema import Method, Recipe, Step
from acdl.models.base import HasSizePath


def config_of_class(target: str, given: list[str]) -> Settings:
    """What a config for this class would hold, if the user assigns the settings `given`."""
    arguments = _classifier(Step(target)).get_params()
    title = target.replace(":", ".").rpartition(".")[2]
    for key in given:
        check_name(f"{title} setting", key, list(arguments))
    sized = {"n_components": None} if arguments.get("n_components", "auto") != "auto" else {}
    return {"_target_": target, "about": {"title": title}, **dict.fromkeys(given), **sized}


def method_of(title: str, estimator: Any, grid: Any = None) -> Method:
    """`grid` is a mapping from arguments to their values, or a list of such mappings."""
    model = _classifier(Step(estimator))
    key, arguments = _size_key(model), model.get_params()
    points, sizes = [], []
    for part in [grid] if isinstance(grid, Mapping) else grid or [{}]:
        for name, values in part.items():
            check_name(f"{title} setting", name, list(arguments))
            if isinstance(values, str) or not hasattr(values, "__len__"):
                raise UsageError(f"The grid of {title} needs a list for {name}, not {values!r}.")
        sizes += as_sizes(part.get(key)) or []
        points += all_points({name: values for name, values in part.items() if name != key})
    chooses = key is not None and arguments[key] == "auto" and not sizes
    recipe = Recipe(
        Step(estimator),
        grid=points,
        size_key=None if chooses else key,
        sizes=sizes or None,
        scales_columns=isinstance(model, Pipeline | HasSizePath),
        takes_table=isinstance(model, Pipeline) and isinstance(model[0], ColumnTransformer),
    )
    return Method(title, recipe, "automatic" if chooses else "baseline")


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
