"""Writing a model as a C header or a Python module."""

import base64
import os
import re
import zlib
from pathlib import Path
from typing import Any

import jinja2

from acdl._utils.errors import UsageError
from acdl._utils.files import write_text
from acdl.exporting.c_source import c_values
from acdl.exporting.portable import Portable, portable
from acdl.tables import cells

MARK = "Written by `acdl export`"
_STEMS = {"ino": "sketch", "properties": "library"}
_LANGUAGES = {".h": "h", ".hpp": "h", ".py": "py"}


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
    """The name in C, and the file for each template."""
    if not arduino:
        return identifier(path), {language(path): path}
    if path.suffix.lower() in _LANGUAGES or path.is_file():
        raise UsageError(f"An Arduino library is a folder, and {path} names a file.")
    name = identifier(path.resolve())
    sketch, properties = path / "examples/Predict/Predict.ino", path / "library.properties"
    return name, {"h": path / f"src/{name}.h", "ino": sketch, "properties": properties}


def write(model: Portable, path: Path, arduino: bool) -> None:
    """File by file, so that whatever else a library's folder holds stays."""
    name, paths = outputs(path, arduino)
    for file, text in [(file, source(model, name, suffix)) for suffix, file in paths.items()]:
        write_text(file, text)


def language(path: Path) -> str:
    if path.suffix.lower() not in _LANGUAGES:
        raise UsageError(f"Cannot tell the language of {path}. Name it NAME.h or NAME.py.")
    return _LANGUAGES[path.suffix.lower()]


def identifier(path: Path) -> str:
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
    """The user's text enters the module only through `repr`."""
    arrays = []
    for name, array in model.arrays.items():
        little = array.astype(array.dtype.newbyteorder("<"))
        lines = base64.encodebytes(little.tobytes()).decode().split()
        arrays.append((name, little.dtype.str, array.shape, lines))
    return {"arrays": arrays, "repr": repr, "cells": cells}
