"""Python values as JSON, with arrays set aside as members of the file."""

import dataclasses
import math
import os
import zipfile
from importlib import import_module
from typing import Any

import numpy as np

from acdl._numerics.rounding import bits_of, paired, unpaired
from acdl._utils.types import Array

# By name, so that an edit of ACDL+ retrains no other method.
_RECORDS = {
    "Compact": "acdl.models.acdl_plus.compact",
    "Plan": "acdl.models.acdl_plus.plan",
    "TypicalRows": "acdl.models.acdl_plus.compact",
}
_INLINE_TYPES = {np.dtype(code).name: code for code in "bBHfd"}
_INLINE_VALUES = 32  # up to here, text is shorter than a member's headers


def encode(value: Any, arrays: list[Array]) -> Any:
    if _RECORDS.get(type(value).__name__) == type(value).__module__:
        fields = {f.name: _field(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
        return {"record": type(value).__name__, "fields": fields}
    if isinstance(value, np.ndarray):
        is_object = value.dtype == object
        arrays.append(np.array(value.tolist()) if is_object else value)
        return {"array": f"{len(arrays) - 1}.npy", "objects": is_object}
    if isinstance(value, dict):
        return {"pairs": [encode(pair, arrays) for pair in value.items()]}
    if isinstance(value, list | tuple):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.item() if isinstance(value, np.generic) else value
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _field(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray) and value.size <= _INLINE_VALUES:
        values = encode(value.ravel().tolist(), arrays)
        return {"values": values, "dtype": value.dtype.name, "shape": value.shape}
    if isinstance(value, np.ndarray) and value.ndim == 2 and bits_of(value) == 4:
        return {"nibbles": encode(paired(value), arrays), "width": value.shape[1]}
    return encode(value, arrays)


def decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return dict(decode(value["pairs"], archive))
    if "record" in value:
        fields = {name: decode(item, archive) for name, item in value["fields"].items()}
        fields = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
        return getattr(import_module(_RECORDS[value["record"]]), value["record"])(**fields)
    if "values" in value:
        dtype = _INLINE_TYPES[value["dtype"]]
        return np.array(decode(value["values"], archive), dtype).reshape(value["shape"])
    if "nibbles" in value:
        return unpaired(decode(value["nibbles"], archive), value["width"])
    if "float" in value:
        return float(value["float"])
    if npy_bytes(archive, value["array"]) > archive.getinfo(value["array"]).file_size:
        raise ValueError(f"{value['array']} declares more values than it holds")
    with archive.open(value["array"]) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(object) if value["objects"] else array


def npy_bytes(archive: zipfile.ZipFile, name: str) -> int:
    """What NumPy would allocate for a member, on the word of its header."""
    with archive.open(name) as member:
        is_first = np.lib.format.read_magic(member) == (1, 0)
        formats = np.lib.format
        read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
        shape, _, dtype = read(member)
    return math.prod(shape) * max(dtype.itemsize, 1)
