"""What each piece of work depends on: its data, its settings, and the code that it runs."""

import functools
import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from acdl._code import hash_code
from acdl._files import hash_json
from acdl.experiment.records import as_json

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
