"""Columns of text as Arrow arrays: converting, trimming and searching them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acdl._utils.types import Array

MISSING_MARKS = ("", "NA", "N/A", "NaN", "NULL", "None", "?", "-", "#N/A", "<NA>", "NaT")
MISSING = tuple(mark.lower() for mark in MISSING_MARKS)
OFFSET_TYPES = {pa.string(): np.int32, pa.large_string(): np.int64}  # by type of text


def as_text(cells: pa.Array) -> pa.Array:
    """Convert cells of any type to text, with '' for a null."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        return pa.array(np.where(np.isnan(values), "", values.astype(str)), pa.large_string())
    try:
        return cells.cast(pa.large_string()).fill_null("")
    except pa.ArrowException:  # lists, and bytes that are no text
        texts = ["" if cell is None else str(cell) for cell in cells.to_pylist()]
        return pa.array(texts, pa.large_string())


def distinct(cells: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct texts of a column, and each cell's index among them."""
    encoded = as_text(unchunked(cells)).dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def missing_as_null(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(texts, pa.array([*MISSING_MARKS, *MISSING])), None, texts)


def trimmed(texts: pa.Array) -> pa.Array:
    """Strip spaces and single quotes from the texts, and turn missing marks into nulls."""
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "−", "-")
    if contains(texts, "'"):
        texts = pc.replace_substring_regex(texts, "^'(.+)'$", r"\1")
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING)), None, texts)


def unchunked(cells: pa.Array) -> pa.Array:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def as_floats(cells: pa.Array) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> Array:
    is_match = pc.match_substring_regex(texts, f"^({pattern})$").fill_null(False)
    return is_match.to_numpy(zero_copy_only=False)


def contains(cells: pa.Array, character: str) -> bool:
    if isinstance(cells, pa.ChunkedArray):
        return any(contains(chunk, character) for chunk in cells.chunks)
    if cells.type not in OFFSET_TYPES or len(cells) == 0:
        return False
    # Searching all the column's bytes at once is far quicker than searching each cell.
    _, offsets, content = cells.buffers()
    bounds = np.frombuffer(offsets, OFFSET_TYPES[cells.type])
    start, end = bounds[cells.offset], bounds[cells.offset + len(cells)]
    return end > start and character.encode() in content[start:end].to_pybytes()
