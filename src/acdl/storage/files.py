"""Model files: a zip of `model.json` and NumPy arrays. docs/model-format.md specifies it."""

import importlib
import json
import math
import os
import zipfile
import zlib
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from acdl._errors import UsageError
from acdl._files import atomic
from acdl._types import Array, Settings

FORMAT_VERSION = 1
_FORMAT = "acdl-model"
_HEADER = "model.json"
_GUEST = "guest"
_INPUTS = ("n_features_in_", "feature_names_in_")
# These describe a machine, not a model.
_LOCAL_SETTINGS = ("cache_dir", "device")

_PURSUIT = "classes_ components_ coef_ n_nonzero_"
_OWNED = "classes_ components_ atom_classes_"
_LOCAL = "components_ alpha_ sigma_ code_moments_ data_moments_ n_samples_seen_ n_iter_"
_PLUS = "classes_ components_ coef_ path_ validation_accuracy_ mean_ projection_ gram_"
_LINEAR = "classes_ coef_ intercept_"

# The only classes that a file can name: each one's module, and the attributes stored.
_SCHEMA = {
    "ACDLClassifier": ("models.acdl", f"{_OWNED} coef_ history_ scale_ n_iter_"),
    "ACDLPlusClassifier": ("models.plus.classifier", _PLUS),
    "KSVDClassifier": ("models.ksvd", f"{_PURSUIT} n_iter_"),
    "DKSVDClassifier": ("models.ksvd", f"{_PURSUIT} n_iter_"),
    "LCKSVDClassifier": ("models.ksvd", f"{_PURSUIT} n_iter_"),
    "SDLClassifier": ("models.sdl", _PURSUIT),
    "SRCClassifier": ("models.src", _OWNED),
    "FDDLClassifier": ("models.fddl", f"{_OWNED} mean_codes_ objective_ n_iter_"),
    "COPARClassifier": ("models.copar", f"{_OWNED} objective_ n_iter_"),
    "LocalCoordinateCoding": ("models.lcc", _LOCAL),
    "LCCClassifier": ("models.lcc", f"{_LOCAL} classes_ coef_"),
    "Logistic": ("models.controls.linear", _LINEAR),
    "ShrinkageLDA": ("models.controls.linear", _LINEAR),
    "LargestOutput": ("models.controls.linear", _LINEAR),
    "NearestNeighbour": ("models.controls.prototypes", f"{_OWNED} mean_ units_"),
    "KMeansPrototypes": ("models.controls.prototypes", f"{_OWNED} mean_ units_"),
    "HistogramNeighbour": ("models.controls.histograms", _OWNED),
    "IntersectionSVM": ("models.controls.histograms", f"{_LINEAR} components_"),
    "RbfSVM": ("models.controls.svm", f"{_OWNED} coef_ intercept_ mean_ units_"),
    "SpatialPyramid": ("features", "vocabulary_ mean_ components_"),
    "SurfWords": ("features", "vocabulary_ idf_"),
    "SparsePCASelector": ("features", "support_"),
    "LeNet": ("features", "classes_ weights_"),
    "Backbone": ("features", ""),
    "Pixels": ("features._plain", ""),
    "UnitLength": ("features._plain", ""),
    "StandardColumns": ("features._columns", "is_applied_ mean_ units_"),
}


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator of this package, or a `Pipeline` of them, to one file.

    The file at `path` is replaced only once the new one is complete.
    """
    write_model(model, path, {})


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the command line wrote. No code from the file is run.

    Raises ValueError if the file is damaged, is not a model, or needs a newer acdl.
    """
    return read_model(path)[0]


def write_model(
    model: BaseEstimator,
    path: str | os.PathLike[str],
    notes: Settings,
    guest: type[BaseEstimator] | None = None,
) -> None:
    """`guest` admits one class from outside the schema, with all of its attributes."""
    arrays: list[Array] = []
    header = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        "versions": {name: version(name) for name in ("acdl", "numpy", "scikit-learn")},
        "notes": notes,
        "model": _describe(model, arrays, guest),
    }
    # ZipInfo's fixed date gives equal models equal bytes.
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model(
    path: str | os.PathLike[str], guest: type[BaseEstimator] | None = None
) -> tuple[Any, Settings]:
    """The model, and the file's header. The caller, never the file, names a `guest` class."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] != _FORMAT:
                raise UsageError(f"its format is {header['format']!r}")
            if header["format_version"] <= FORMAT_VERSION:
                return _rebuild(header["model"], archive, guest), header
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        message = f"{os.fspath(path)} is not an acdl model file, or is damaged: {error}"
        raise UsageError(message) from error
    raise UsageError(
        f"{os.fspath(path)} has format version {header['format_version']}, and this acdl reads up "
        f"to {FORMAT_VERSION}. Upgrade acdl to open it."
    )


def _class_named(name: str) -> Any:
    if name not in _SCHEMA:
        raise UsageError(f"this acdl has no estimator {name!r}")
    return getattr(importlib.import_module(f"acdl.{_SCHEMA[name][0]}"), name)


def _describe(
    model: Any, arrays: list[Array], guest: type[BaseEstimator] | None = None
) -> Settings:
    name = type(model).__name__
    if type(model) is Pipeline:
        return {"class": name, "steps": [[k, _describe(step, arrays)] for k, step in model.steps]}
    if name in _SCHEMA and type(model) is _class_named(name):
        stored = [*_SCHEMA[name][1].split(), *(key for key in _INPUTS if hasattr(model, key))]
    elif type(model) is guest:
        name, stored = _GUEST, [key for key in vars(model) if key not in model.get_params()]
    else:
        raise TypeError(
            f"Cannot save a {name}: a model file holds acdl's own estimators, alone or in a "
            "Pipeline. Use joblib for others."
        )
    check_is_fitted(model)
    settings = {k: v for k, v in model.get_params().items() if k not in _LOCAL_SETTINGS}
    return {
        "class": name,
        "settings": {key: _encode(value, arrays) for key, value in settings.items()},
        "fitted": {key: _encode(getattr(model, key), arrays) for key in stored},
    }


def _rebuild(
    entry: Settings, archive: zipfile.ZipFile, guest: type[BaseEstimator] | None = None
) -> Any:
    name = entry["class"]
    if name == "Pipeline":
        return Pipeline([(key, _rebuild(step, archive)) for key, step in entry["steps"]])
    settings, fitted = dict(entry["settings"]), entry["fitted"]
    if name == _GUEST and guest is not None:
        kind, stored = guest, list(fitted)
    else:
        kind = _class_named(name)
        stored = [*_SCHEMA[name][1].split(), *(key for key in _INPUTS if key in fitted)]
    model = kind(
        **{k: _decode(v, archive) for k, v in settings.items() if k not in _LOCAL_SETTINGS}
    )
    for key in stored:
        setattr(model, key, _decode(fitted[key], archive))
    return model


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray):
        is_object = value.dtype == object
        arrays.append(np.array(value.tolist()) if is_object else value)
        return {"array": f"{len(arrays) - 1}.npy", "objects": is_object}
    if isinstance(value, dict):
        return {"pairs": [_encode(pair, arrays) for pair in value.items()]}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.item() if isinstance(value, np.generic) else value
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return dict(_decode(value["pairs"], archive))
    if "float" in value:
        return float(value["float"])
    with archive.open(value["array"]) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(object) if value["objects"] else array
