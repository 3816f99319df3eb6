"""What each piece of work depends on: its own settings, and the code that it runs."""

import functools
from collections.abc import Iterator
from importlib.metadata import version

from acdl._code import hash_code
from acdl._files import hash_json
from acdl.experiment.records import as_json
from acdl.experiment.spec import Experiment

_NUMERICS = ("numba", "numpy", "scikit-learn", "scipy")


def features_key(experiment: Experiment) -> str:
    return _key("features", [experiment.features, experiment.split, experiment.seed])


def training_key(experiment: Experiment, name: str) -> str:
    method = experiment.methods[name]
    return _key("models", [method.recipe, method.role, experiment.tuning, experiment.seed])


def _key(module: str, settings: list[object]) -> str:
    plain = as_json(settings)
    return hash_json(
        plain, hash_code(f"acdl.experiment.store.{module}", *_modules(plain)), _versions()
    )


@functools.cache
def _versions() -> list[str]:
    return [version(name) for name in _NUMERICS]


def _modules(settings: object) -> Iterator[str]:
    if isinstance(settings, dict):
        for key in ("target", "_target_"):
            if isinstance(name := settings.get(key), str):
                yield name.replace(":", ".").rpartition(".")[0]
        settings = list(settings.values())
    for inner in settings if isinstance(settings, list) else ():
        yield from _modules(inner)
