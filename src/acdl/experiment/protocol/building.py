"""From resolved settings to estimators."""

import pkgutil
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from acdl._files import cache_folder
from acdl._types import Settings


def build(settings: Settings, seed: int) -> Any:
    """The estimator that `_target_` names, seeded and showing its progress."""
    arguments = {k: v for k, v in settings.items() if k not in ("_target_", "about", "then")}
    estimator = pkgutil.resolve_name(settings["_target_"])()
    accepted = estimator.get_params()
    context = {"random_state": seed, "verbose": True, "cache_dir": str(cache_folder() / "images")}
    return estimator.set_params(**{k: v for k, v in context.items() if k in accepted} | arguments)


def build_extractor(settings: Settings, seed: int) -> Pipeline | None:
    steps = []
    while settings and settings["_target_"] is not None:
        steps.append(build(settings, seed))
        settings = settings.get("then", {})
    return make_pipeline(*steps) if steps else None
