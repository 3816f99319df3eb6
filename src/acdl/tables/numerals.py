"""Numbers as people write them: with separators, as money or percentages, or as durations."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acdl._utils.errors import UsageError
from acdl._utils.types import Array
from acdl.tables.bad_cells import BadCells, Wording
from acdl.tables.texts import OFFSET_TYPES, as_floats, contains, matches, missing_as_null

# By decimal mark: a number, and a number whose thousands are set apart.
PLAIN = {mark: rf"[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?" for mark in ".,"}
GROUPED = {
    mark: rf"[+-]?[1-9]\d{{0,2}}([{other}' {chr(0xA0)}{chr(0x202F)}]\d{{3}})+([{mark}]\d*)?"
    for mark, other in (".,", ",.")
}
EITHER_WAY = r"[+-]?[1-9]\d{0,2},\d{3}"
NUMBER = "|".join([*PLAIN.values(), *GROUPED.values()])
_UNIT = "%|(?:US|[ACR])?[$]|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr|zł"
_SPACE = f"[ {chr(0xA0)}{chr(0x202F)}]*"
UNIT = f"{_SPACE}({_UNIT}){_SPACE}"
# A percentage or a sum of money. Accountants put a negative one in brackets.
_UNSIGNED = f"{UNIT}({NUMBER})|({NUMBER}){UNIT}"
AMOUNT = rf"[+-]?({_UNSIGNED})|\(({_UNSIGNED})\)|{UNIT}\(({NUMBER})\)"
DURATION = r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)"
# With another unit, or negative as accountants write it.
WITH_UNIT = rf"([+-]?[$€£¥] ?|\()({NUMBER})\)?|({NUMBER})( ?[%$€£¥°-]| [^\d ]{{1,8}})"
NO_NUMBER = "{cell} is not a finite number.{more}"


def is_formatted(cells: pa.Array) -> bool:
    """Return whether a column begins with text that is no plain number, such as 12% or $5."""
    return cells.type in OFFSET_TYPES and plain_numbers(cells.slice(0, 20), ".") is None


def is_number(cell: str) -> bool:
    return re.fullmatch(f"{NUMBER}|{AMOUNT}", cell.strip()) is not None


def written_numbers(texts: pa.Array, codes: Array, mark: str | None) -> Array:
    """Parse numbers with separators, spaces or quotes, or durations as seconds."""
    if matches(texts, DURATION).sum() == len(texts) - texts.null_count > 0:
        parts = texts.to_pandas().str.extract(DURATION).astype(float).fillna({0: 0})
        return (parts.to_numpy() @ [86_400, 3600, 60, 1])[codes]
    valid = f"{PLAIN[mark]}|{GROUPED[mark]}" if mark else "|".join(PLAIN.values())
    is_bad = ~matches(texts, valid) & texts.is_valid().to_numpy(zero_copy_only=False)
    if is_bad.any() and matches(texts, NUMBER)[is_bad].all() and not mark:
        raise BadCells(is_bad[codes], "{cell} has separators between its digits. {decimal}")
    if is_bad.any():
        raise BadCells(is_bad[codes], NO_NUMBER)
    bare = pc.replace_substring_regex(texts, rf"[^\w{mark or '.,'}+-]", "")
    return as_floats(pc.replace_substring(bare, ",", "."))[codes]


def read_amounts(texts: pa.Array, codes: Array, mark: str | None) -> dict[str, Array]:
    """Parse money, or percentages as fractions, once for each decimal mark that fits all cells."""
    has_unit = matches(texts, AMOUNT)
    units = pc.struct_field(pc.extract_regex(texts, f"(?P<unit>{_UNIT})"), "unit")
    unit = units[int(has_unit.argmax())].as_py()
    is_other = has_unit & ~matches(units, re.escape(unit))
    if is_other.any():
        raise BadCells(is_other[codes], f"{{cell}} is not in {unit}, as other cells are.")
    bare = pc.replace_substring_regex(texts, UNIT, "")
    texts = pc.if_else(has_unit, pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1"), texts)
    readings = {}
    for candidate in mark or ".,":
        with suppress(BadCells):
            readings[candidate] = written_numbers(texts, codes, candidate)
    readings = readings or {mark or ".": written_numbers(texts, codes, mark)}  # this raises
    if unit != "%":
        return readings
    is_bare = ~has_unit[codes] & (np.abs(next(iter(readings.values()))) > 0)
    if is_bare.any():
        raise BadCells(is_bare, "{cell} lacks the % of other cells, so its scale is in doubt.")
    return {candidate: numbers / 100 for candidate, numbers in readings.items()}


def resolve_amounts(
    name: str, cells: pa.Array, readings: dict[str, Array], mark: str | None, wording: Wording
) -> Array:
    """Choose a reading of amounts such as $1,234, given the mark of the rest of the table."""
    is_ambiguous = np.abs(readings["."] - readings[","]) > 0
    if not is_ambiguous.any():
        return readings["."]
    # Those who write these signs first nearly all write a decimal point.
    if matches(cells, r"[^\d]*[$£¥₹].*").any():
        mark = None if mark == "," else "."
    elif contains(cells, "%") and not contains(cells, ","):
        mark = mark or "."
    if mark is None:
        problem = "{cell} may hold a decimal mark or a thousands separator. {decimal}"
        raise UsageError(BadCells(is_ambiguous, problem).describe(name, cells, wording))
    return readings[mark]


def plain_numbers(cells: pa.Array, mark: str | None) -> Array | None:
    if mark and contains(cells, "," if mark == "." else "."):
        return None
    if contains(cells, ","):  # on all the column's bytes at once, as below
        nulls, offsets, content = cells.buffers()
        swapped = pa.py_buffer(content.to_pybytes().replace(b",", b"."))
        buffers = [nulls, offsets, swapped]
        cells = pa.Array.from_buffers(cells.type, len(cells), buffers, 0, cells.offset)
    for tidy in (lambda texts: texts, missing_as_null):
        with suppress(pa.ArrowException):
            if len(cells) > 1000:
                as_floats(tidy(cells.slice(0, 200)))  # a cast that fails on many cells is slow
            return as_floats(tidy(cells))
    return None


def decimal_mark(columns: dict[str, pa.Array], usual: str | None, wording: Wording) -> str | None:
    """Return the numbers' decimal mark, or None. Refuse commas that may separate thousands."""
    with_commas = {name: cells for name, cells in columns.items() if contains(cells, ",")}
    has_points = any(contains(cells, ".") for cells in columns.values())
    if not with_commas:
        return "." if has_points else None
    unclear = (matches(cells, rf"[^,]*|\s*{EITHER_WAY}\s*") for cells in with_commas.values())
    if has_points:
        problem = "{cell} has a comma where other numbers have a point. {decimal}"
    elif usual != "," and all(map(np.all, unclear)):
        problem = "{cell} may hold a decimal comma or a thousands separator. {decimal}"
    else:
        return ","
    name, cells = next(iter(with_commas.items()))
    raise UsageError(BadCells(matches(cells, ".*,.*"), problem).describe(name, cells, wording))
