"""The values that fill the C header's template, with the user's text made safe for C."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from acdl._types import Array
from acdl.exporting.portable import Portable

_TYPES = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "float64": "double",
}
_MOST_USED = {True: 32, False: 64}  # atoms in one code, for ACDL+ and for ACDL
_FRAME_BYTES = 320  # saved registers, scalars and the calls into math.h
_WIDTH = 100
_AS_GIVEN = {"number": "", "date": ", in days since 1970-01-01 UTC", "category": ", by its code:"}


def input_type(model: Portable) -> str:
    return "double" if model.needs_doubles else "float"


def c_values(model: Portable) -> dict[str, Any]:
    arrays = model.arrays | _encoder_arrays(model)
    n_atoms, n_axes = arrays["atoms"].shape
    most_used = min(n_atoms, _MOST_USED[model.is_plus], n_atoms if model.ridge else n_axes + 1)
    n_reals = 2 * n_axes + most_used * (most_used + 1) // 2 + 4 * most_used
    return {
        "arrays": arrays,
        "input": input_type(model),
        "declarations": [
            (_TYPES.get(array.dtype.name, "float"), name, array.size, _initialiser(array))
            for name, array in arrays.items()
        ],
        "n_features": len(model.columns or ()) or model.n_inputs,
        "most_used": most_used,
        "flash": sum(array.nbytes for array in arrays.values()),
        "stack": (4 if model.is_plus else 8) * n_reals + 4 * most_used + _FRAME_BYTES,
        "feature_lines": list(_feature_lines(model)),
        "class_names": [(_literal(str(name)), _quoted(str(name))) for name in model.classes],
    }


def _encoder_arrays(model: Portable) -> dict[str, Array]:
    if model.columns is None:
        return {}
    counts = np.array([(len(one.levels), len(one.outputs)) for one in model.columns])
    levels, widths = counts.T.astype(np.min_scalar_type(counts.max()))
    fills = np.array([column.fill for column in model.columns], model.arrays["centre"].dtype)
    return {"levels": levels, "widths": widths, "fills": fills}


def _initialiser(array: Array) -> str:
    words = [f"{one!s}f" if array.dtype == np.float32 else str(one) for one in array.ravel()]
    per_line = (_WIDTH - 4) // (max(map(len, words)) + 2)
    lines = (words[start : start + per_line] for start in range(0, len(words), per_line))
    return "\n".join("    " + ", ".join(line) + "," for line in lines)


def _feature_lines(model: Portable) -> Iterator[str]:
    if model.side:
        yield f"grey levels from 0 to 255 of a picture of {model.side} x {model.side}, row by row"
    elif model.columns is None and not model.has_names:
        yield "the columns in the order of training"
    elif model.columns is None:
        yield from (f"{place}: {_quoted(name)}" for place, name in enumerate(model.names))
    for place, column in enumerate(model.columns or ()):
        yield f"{place}: {_quoted(column.name)}{_AS_GIVEN[column.kind]}"
        for code, category in enumerate(column.categories):
            yield f"    {code} = {_quoted(category)}"
        if column.rare is None:
            yield f"    {len(column.categories)} = any other category"
        for category in column.rare or ():
            yield f"    {len(column.categories)} = {_quoted(category)} (rare)"


def _literal(text: str) -> str:
    """UTF-8 bytes that no compiler's character set or trigraph can change."""

    def escaped(byte: int) -> str:
        if chr(byte) in '"\\?':
            return "\\" + chr(byte)
        return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"

    return '"' + "".join(map(escaped, text.encode(errors="backslashreplace"))) + '"'


def _quoted(text: str) -> str:
    """Readable in a comment, which it can neither end nor nest."""
    shown = "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in text)
    return '"' + re.sub(r'(?<=\*)/|(?<=/)\*|(?<=\?)\?|"', r"\\\g<0>", shown) + '"'
