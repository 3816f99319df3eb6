"""Writing a model as a C header or a Python module."""

import base64
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from acdl._numerics.linalg import squared_norms
from acdl._numerics.rounding import bits_of, paired
from acdl._utils.errors import UsageError
from acdl._utils.files import write_text
from acdl._utils.types import Array
from acdl.exporting.portable import Portable, portable
from acdl.models.acdl_plus.compact import MATRICES, stack_bytes
from acdl.tables import numerals, texts

MARK = "Written by `acdl export`"
_STEMS = {"ino": "sketch", "properties": "library"}
_LANGUAGES = {".h": "h", ".hpp": "h", ".py": "py"}
_TYPES = {"float32": ("float", "REAL"), "float64": ("double", "DOUBLE")} | {
    f"{kind}{n}": (f"{kind}{n}_t", f"{kind[0].upper()}{n}")
    for kind in ("int", "uint")
    for n in (8, 16, 32)
}
_LARGEST_16, _LARGEST_32 = 32_000, 2e9  # with room for rounding
_N_ENTERING = 4  # atoms that join a code at once, since each turn reads all atoms
_AVR_FLASH = 60_000  # the most bytes of all weights
_AVR_ARRAY = 32_767  # the most bytes of one array
_SHALLOW_STACK = 2048  # half of an ESP8266's
_WIDTH = 100
_AS_GIVEN = {"number": "", "date": ", in days since 1970-01-01 UTC", "category": ", by its code:"}


def export(model: Any, path: str | os.PathLike[str], *, arduino: bool = False) -> None:
    """Write a model as one source file that predicts without acdl.

    `wines.h` is a C99 header with `int wines_predict(const float *features)`, and needs only
    `math.h`. `wines.py` has `predict(X)`, and needs only NumPy. For ACDL+ both also give
    probabilities. docs/export.md describes them.

    Parameters
    ----------
    model : ACDLPlusClassifier, ACDLClassifier or Pipeline
        A pipeline may begin with a `TableEncoder`, and may standardise the columns.
    path : str or path-like
        Its suffix, `.h` or `.py`, chooses the language, and its stem begins the names in C.
    arduino : bool
        Write `path` as the folder of an Arduino library, with the header and an example sketch.

    Examples
    --------
    >>> import acdl, runpy, tempfile
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = acdl.ACDLPlusClassifier(random_state=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     acdl.export(model, f"{folder}/wines.py")
    ...     runpy.run_path(f"{folder}/wines.py")["predict"](X[[0, 100, 170]]).tolist()
    [0, 1, 2]
    """
    write(portable(model), Path(path), arduino)


def outputs(path: Path, arduino: bool) -> tuple[str, dict[str, Path]]:
    """Return the model's name in C, and the file to write for each template."""
    if not arduino:
        return _identifier(path), {_language(path): path}
    if path.suffix.lower() in _LANGUAGES or path.is_file():
        raise UsageError(f"An Arduino library is a folder, and {path} names a file.")
    name = _identifier(path.resolve())
    sketch = path / "examples/Predict/Predict.ino"
    properties = path / "library.properties"
    return name, {"h": path / f"src/{name}.h", "ino": sketch, "properties": properties}


def write(model: Portable, path: Path, arduino: bool) -> None:
    """Write each file singly, so that whatever else a library's folder holds stays."""
    name, paths = outputs(path, arduino)
    for file, text in [(file, source(model, name, suffix)) for suffix, file in paths.items()]:
        write_text(file, text)


def _language(path: Path) -> str:
    if path.suffix.lower() not in _LANGUAGES:
        raise UsageError(f"Cannot tell the language of {path}. Name it NAME.h or NAME.py.")
    return _LANGUAGES[path.suffix.lower()]


def _identifier(path: Path) -> str:
    name = "".join(c if c.isascii() else f"u{ord(c):x}" for c in path.stem)
    name = re.sub(r"[\W_]+", "_", name).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def source(model: Portable, name: str, suffix: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("acdl.exporting", ""),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    template = environment.get_template(f"{_STEMS.get(suffix, 'model')}.{suffix}.jinja")
    values = _python_values(model) if suffix == "py" else c_values(model)
    method = "ACDL+" if model.is_plus else "ACDL"
    values |= {"model": model, "name": name, "NAME": name.upper(), "method": method}
    # A header's guard holds this, so that it can tell itself from another model of its name.
    checksum = zlib.crc32(template.render(values, checksum="").encode())
    return template.render(values, checksum=f"{checksum:#010x}")


def _python_values(model: Portable) -> dict[str, Any]:
    """Return the module's template values. The user's text enters it only through `repr`."""
    arrays = []
    for name, array in model.arrays.items():
        little = array.astype(array.dtype.newbyteorder("<"))
        lines = base64.encodebytes(little.tobytes()).decode().split()
        arrays.append((name, little.dtype.str, array.shape, lines))
    # A column of lists, such as an embedding, gave the features `name[0]`, `name[1]`, ...
    elements = filter(None, (re.fullmatch(r"(?s)(.+)\[\d+\]", name) for name in model.names))
    list_lengths = dict(Counter(element[1] for element in elements))
    spellings = {"numerals": numerals, "texts": texts}
    return {"arrays": arrays, "list_lengths": list_lengths, "repr": repr} | spellings


def input_type(model: Portable) -> str:
    return "double" if model.needs_doubles else "float"


def c_values(model: Portable) -> dict[str, Any]:
    """Return the values that fill the C templates, with the user's text made safe for C."""
    arrays = model.arrays | _encoder_arrays(model)
    n_atoms, n_axes = arrays["atoms"].shape
    atoms = arrays["atoms"] * arrays["atom_scale"].astype(np.float64)
    bits = {name: bits_of(arrays[name]) for name in MATRICES if name in arrays}
    stored = arrays | {name: paired(arrays[name]) for name in bits if bits[name] == 4}
    types = {name: _TYPES[array.dtype.name] for name, array in stored.items()}
    is_narrow = max(bits.values()) <= 8 and n_axes * 127 * _LARGEST_16 < _LARGEST_32
    in_integers = model.soft_clip > 0 and is_narrow
    flash = sum(array.nbytes for array in stored.values())
    real_bytes = 4 if model.is_plus else 8
    stack = stack_bytes(n_atoms, n_axes, model.most_used, real_bytes)
    stack += 0 if in_integers else real_bytes * (n_axes + 1)
    parts = dict(stored)
    splits = {}
    for name, array in stored.items():
        if array.nbytes > _AVR_ARRAY and flash <= _AVR_FLASH:
            parts[name], parts[f"{name}_rest"] = np.array_split(array, 2)
            splits[name] = parts[name].size
    return {
        "arrays": arrays,
        "bits": bits,
        "strides": {name: stored[name].shape[1] for name in bits},
        "types": {name: both[0] for name, both in types.items()},
        "readers": {name: both[1] for name, both in types.items()},
        "declarations": [
            (_TYPES[part.dtype.name][0], name, part.size, _initializer(part))
            for name, part in parts.items()
        ],
        "splits": splits,
        "input": input_type(model),
        "in_integers": in_integers,
        **(_integer_factors(model) if in_integers else {"cell_factor": 1, "metric_factor": 1}),
        "shortest": 0.99 * squared_norms(atoms).min(),  # the rest is room for rounding
        "real_of": lambda value: f"{value:.9e}f" if model.is_plus else f"{value:.16e}",
        "n_features": len(model.columns or ()) or model.n_inputs,
        "padded": n_axes + 1,
        "most_used": model.most_used,
        "n_recruits": _N_ENTERING,
        "flash": flash,
        "avr_flash": _AVR_FLASH,
        "stack": stack,
        "is_deep": stack > _SHALLOW_STACK,
        "avr_stack": stack_bytes(n_atoms, n_axes, model.most_used),  # its doubles are floats
        "feature_lines": list(_feature_lines(model)),
        "class_names": [(_literal(str(name)), _quoted(str(name))) for name in model.classes],
    }


def _integer_factors(model: Portable) -> dict[str, float]:
    """Return the largest factors on the scaled cells and the metric that cannot overflow."""
    axes, atoms = (model.arrays[name].astype(float) for name in ("axes", "atoms"))
    metric = np.square(model.arrays["atom_scale"], dtype=float)
    cell = min(_LARGEST_16, _LARGEST_32 / max(np.abs(axes).sum(axis=0).max(), 1))
    longest = (np.square(atoms) @ metric).max()
    return {
        "cell_factor": cell * model.soft_clip**0.5,
        "metric_factor": 1 / max(metric.max() / _LARGEST_16, longest / _LARGEST_32, 1e-30),
    }


def _encoder_arrays(model: Portable) -> dict[str, Array]:
    if model.columns is None:
        return {}
    counts = np.array([(len(column.levels), len(column.outputs)) for column in model.columns])
    levels, widths = counts.T.astype(np.min_scalar_type(counts.max()))
    real = np.finfo(model.arrays["centre"].dtype)  # a column that no weight reads may exceed it
    fills = np.clip([column.fill for column in model.columns], real.min, real.max)
    return {"levels": levels, "widths": widths, "fills": fills.astype(real.dtype)}


def _initializer(array: Array) -> str:
    words = [f"{value!s}f" if array.dtype == np.float32 else str(value) for value in array.ravel()]
    per_line = (_WIDTH - 4) // (max(map(len, words)) + 2)
    lines = (words[start : start + per_line] for start in range(0, len(words), per_line))
    return "\n".join("    " + ", ".join(line) + "," for line in lines)


def _feature_lines(model: Portable) -> Iterator[str]:
    if model.side:
        yield f"grey levels from 0 to 255 of a picture of {model.side} x {model.side}, row by row"
    elif model.columns is None and not model.has_names:
        yield "the columns in the order of training"
    elif model.columns is None:
        yield from (f"{index}: {_quoted(name)}" for index, name in enumerate(model.names))
    for index, column in enumerate(model.columns or ()):
        yield f"{index}: {_quoted(column.name)}{_AS_GIVEN[column.kind]}"
        for code, category in enumerate(column.categories):
            yield f"    {code} = {_quoted(category)}"
        if column.rare is None:
            yield f"    {len(column.categories)} = any other category"
        for category in column.rare or ():
            yield f"    {len(column.categories)} = {_quoted(category)} (rare)"


def _literal(text: str) -> str:
    """Return a C string of UTF-8 bytes, which no character set or trigraph can change."""

    def escaped(byte: int) -> str:
        if chr(byte) in '"\\?':
            return "\\" + chr(byte)
        return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"

    return '"' + "".join(map(escaped, text.encode(errors="backslashreplace"))) + '"'


def _quoted(text: str) -> str:
    """Quote text for a C comment, so that it can neither end the comment nor nest one."""
    shown = "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in text)
    return '"' + re.sub(r'(?<=\*)/|(?<=/)\*|(?<=\?)\?|"', r"\\\g<0>", shown) + '"'
