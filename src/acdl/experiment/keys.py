"""What each piece of work depends on: its data, its settings, and the code that it runs."""

import hashlib
import inspect
import io
import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from acdl._utils.code import Code, code_of
from acdl._utils.files import hash_json, hash_path
from acdl._utils.types import Settings
from acdl.experiment.building import build
from acdl.experiment.records import as_json
from acdl.experiment.schema import Recipe, Step, extractors, targets_in

_CHUNK_ROWS = 4096


def training_code(recipe: Recipe) -> Code:
    """The protocol's and the method's, as this process runs it."""
    build(recipe.estimator, 0)  # imports it, after which an edit no longer counts
    modules: set[str] = set()

    class Finder(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if (inspect.isclass(value) or inspect.isfunction(value)) and value is not str:
                modules.add(value.__module__)
                return str, ()
            return NotImplemented

    with suppress(pickle.PicklingError, TypeError):
        Finder(io.BytesIO()).dump(_objects(recipe))
    names = (*filter(None, modules), *targets_in(as_json(recipe)))
    return code_of("acdl.experiment.fitting.unit", *names)


def hash_method(recipe: Recipe, code: Code) -> str | None:
    """Of its code, and of any objects in hand. None for a lambda, or a class from a notebook."""
    objects = _objects(recipe)
    try:
        has_no_file = b"__main__" in pickle.dumps(objects) and "__main__" not in code.sources
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    if has_no_file or any(source.is_stale for source in code.sources.values()):
        return None
    sampler = recipe.ranges and version("optuna")
    held = objects and joblib.hash(objects)
    files = map(hash_path, paths_of(recipe))
    return hash_json(code.source_hash, code.libraries, sampler, held, *files)


def _objects(recipe: Recipe) -> list[Any]:
    """The values whose text may leave something out."""
    points = recipe.estimator.settings, *recipe.grid
    given = [recipe.estimator.target, *(value for point in points for value in point.values())]
    return [value for value in given if not isinstance(value, str | int | float | None)]


def hash_extractors(features: Settings) -> str:
    """Of their settings and code, and of the weights that they load."""
    steps = [build(step, 0) for step in extractors(features)]
    revisions = [
        step.revision() for step in steps if inspect.ismethod(getattr(step, "revision", 0))
    ]
    code = code_of("acdl.experiment.features.extraction", *targets_in(features))
    files = list(map(hash_path, paths_in(extractors(features))))
    return hash_json(as_json(features), code.source_hash, code.libraries, revisions, files)


def paths_in(steps: Iterable[Step]) -> Iterator[Path]:
    """The files and folders that the steps' settings name."""
    for step in steps:
        own = step.target.get_params() if isinstance(step.target, BaseEstimator) else {}
        for key, value in (own | step.settings).items():
            is_text = isinstance(value, str | Path) and str(value).strip(".") and key != "cache_dir"
            with suppress(OSError):  # too long for a path
                yield from [Path(value)] if is_text and Path(value).exists() else ()


def paths_of(recipe: Recipe) -> list[Path]:
    """Our own methods read no file, though a folder may be named like one of their settings."""
    if str(recipe.estimator.target).startswith("acdl."):
        return []
    return list(dict.fromkeys(paths_in(map(recipe.estimator.with_settings, recipe.grid))))


def hash_values(*arrays: Any) -> str:
    """Equal for equal numbers or equal text, whatever their types."""
    digest = hashlib.sha256()
    parts = (
        (own.shape, own.indptr, own.indices, own.data) if issparse(own) else [own] for own in arrays
    )
    for array in (np.asarray(given) for given in chain(*parts) if given is not None):
        digest.update(repr(array.shape).encode())
        for start in range(0, len(array), _CHUNK_ROWS):
            chunk = array[start : start + _CHUNK_ROWS]
            if array.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(chunk, np.float64).data)
            else:
                digest.update(repr(chunk.tolist()).encode())
    return digest.hexdigest()[:16]
