"""What each piece of work depends on: its data, its settings, and the code that it runs."""

import functools
import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from acdl._utils.code import hash_code, hash_script
from acdl._utils.files import hash_json
from acdl.experiment.records import as_json
from acdl.experiment.schema import Recipe

_NUMERICS = ("numba", "numpy", "scikit-learn", "scipy")
_EXTRACTORS = ("jax", "mahotas", "pillow")
_CHUNK_ROWS = 4096


def features_code(features: object) -> str:
    return _code("extraction", features, [versions(), versions(_EXTRACTORS)])


def training_code(recipe: object) -> str:
    return _code("training", recipe, versions())


def _code(module: str, settings: object, libraries: object) -> str:
    modules = _modules(as_json(settings))
    return hash_json(_hash_code(f"acdl.experiment.protocol.{module}", *modules), libraries)


_hash_code = functools.cache(hash_code)


@functools.cache
def versions(names: tuple[str, ...] = _NUMERICS) -> dict[str, str]:
    return {name: version(name) for name in names}


def _modules(settings: object) -> Iterator[str]:
    if isinstance(settings, dict):
        for key in ("target", "_target_"):
            if isinstance(name := settings.get(key), str):
                yield name.replace(":", ".").rpartition(".")[0]
        settings = list(settings.values())
    for inner in settings if isinstance(settings, list) else ():
        yield from _modules(inner)


def hash_objects(recipe: Recipe) -> str | None:
    """Of the objects in hand, whose text may leave things out. None if some code has no file."""
    given = [
        recipe.estimator.target,
        *(v for p in (recipe.estimator.settings, *recipe.grid) for v in p.values()),
    ]
    objects = [one for one in given if not isinstance(one, str | int | float | None)]
    names: set[str] = set()

    class Finder(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if inspect.isclass(value) or inspect.isfunction(value):
                names.add(value.__module__)
            return NotImplemented

    try:
        Finder(io.BytesIO()).dump(objects)
        return hash_json(joblib.hash(objects), sorted(map(_module_hash, names)))
    except (pickle.PicklingError, AttributeError, TypeError, OSError):  # a notebook, or a lambda
        return None


def _module_hash(name: str) -> str:
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names:
        return name
    file = Path(sys.modules[name].__file__ or "")
    if "site-packages" in file.parts and hasattr(sys.modules[package], "__version__"):
        return f"{name} {sys.modules[package].__version__}"
    return hash_code(name) if name != "__main__" else hash_script(file)


def hash_values(*arrays: Any) -> str:
    """Equal for equal numbers or equal text, whatever their types."""
    digest = hashlib.sha256()
    for array in (np.asarray(one) for one in arrays if one is not None):
        digest.update(repr(array.shape).encode())
        for start in range(0, len(array), _CHUNK_ROWS):
            chunk = array[start : start + _CHUNK_ROWS]
            if array.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(chunk, np.float64).data)
            else:
                digest.update(repr(chunk.tolist()).encode())
    return digest.hexdigest()[:16]
