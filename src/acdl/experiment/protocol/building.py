"""From specs to estimators."""

import inspect
import pkgutil
from pathlib import Path
from typing import Any

from sklearn.base import clone

from acdl._errors import UsageError
from acdl._stored import Storable
from acdl.experiment.schema import Step


def resolve(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot import {name}: {error}.") from error


def build(step: Step, seed: int, verbose: bool = False, cache: Path | None = None) -> Any:
    """A new estimator. Every `random_state` that was left open, however deep, gets the seed."""
    estimator = _instance(step)
    arguments = estimator.get_params()
    context: dict[str, Any] = {
        key: seed
        for key, value in arguments.items()
        if key.rpartition("__")[2] == "random_state" and value is None
    }
    if isinstance(estimator, Storable):
        own = {"verbose": verbose, "cache_dir": cache and str(cache)}
        context |= {key: own[key] for key in own.keys() & arguments}
    return estimator.set_params(**{k: v for k, v in context.items() if not step.settings.get(k)})


def _instance(step: Step) -> Any:
    target = resolve(step.target) if isinstance(step.target, str) else step.target
    arguments = {key: _argument(value) for key, value in step.settings.items()}
    if inspect.isclass(target) or inspect.isfunction(target):
        accepted = inspect.signature(target).parameters
        target = target(**{key: arguments.pop(key) for key in list(arguments) if key in accepted})
    if not hasattr(target, "get_params") or not hasattr(target, "fit"):
        raise UsageError(
            f"{type(target).__name__} is not a scikit-learn estimator. Derive it from "
            "sklearn.base.BaseEstimator, and give it `fit` and `predict`."
        )
    estimator = clone(target)
    try:
        return estimator.set_params(**arguments)
    except ValueError as error:
        raise UsageError(str(error)) from error


def _argument(value: Any) -> Any:
    """A config names an estimator inside another by a `_target_` of its own."""
    if isinstance(value, dict) and "_target_" in value:
        settings = {key: inner for key, inner in value.items() if key != "_target_"}
        return _instance(Step(value["_target_"], settings))
    if isinstance(value, list):
        return [_argument(inner) for inner in value]
    return clone(value, safe=False) if hasattr(value, "get_params") else value
