"""What a table's cells mean: numbers, gaps or categories. Files and data frames share the rules."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acdl._checks import check_choice
from acdl._errors import UsageError
from acdl._messages import listed
from acdl._types import Array

GAP_MARKS = ("", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a", "<na>")
_PLAIN = {mark: rf"[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?" for mark in ".,"}
_GROUPED = {
    mark: rf"[+-]?[1-9]\d{{0,2}}([{other}' {chr(0xA0)}{chr(0x202F)}]\d{{3}})+([{mark}]\d*)?"
    for mark, other in (".,", ",.")
}
_NUMBER = "|".join([*_PLAIN.values(), *_GROUPED.values()])
_EITHER_WAY = r"[+-]?[1-9]\d{0,2},\d{3}"
_WITH_UNIT = rf"[+-]?[$€£¥] ?({_NUMBER})|({_NUMBER})( ?[%$€£¥°]| [^\d ]{{1,8}})"
_FEW_VALUES = 12
_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array  # text without nulls, or numbers
    is_text: bool = False  # its source says that it holds categories


@dataclass(frozen=True)
class Rules:
    place: Callable[[int], str]  # names a row in a message
    categorical: Collection[str] = ()
    only_named: bool = False  # every other column must hold numbers
    allow_gaps: bool = True
    decimal: str | None = "."  # None: a file must use one mark, and no thousands separators
    comma_expected: bool = False
    remedy: str = "Correct such cells, drop the column, or name it in `categorical`."


class _Fault(Exception):
    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def is_number(cell: str) -> bool:
    return re.fullmatch(_NUMBER, cell) is not None


def category_name(cell: str) -> str:
    """One name for the spellings that a value gets from spreadsheets, Weka and pandas."""
    name = re.sub(r"(?s)^'(.+)'$", r"\1", unicodedata.normalize("NFC", cell).strip())
    if name.lower() in ("true", "false"):
        return name.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def as_text(cells: pa.Array) -> pa.Array:
    """Any type of cell as text, with '' for a null."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        return pa.array(np.where(np.isnan(values), "", values.astype(str)), pa.large_string())
    try:
        return cells.cast(pa.large_string()).fill_null("")
    except pa.ArrowException:  # lists, and bytes that are no text
        texts = ["" if cell is None else str(cell) for cell in cells.to_pylist()]
        return pa.array(texts, pa.large_string())


def typed_column(name: str, cells: pa.Array, is_text: bool = False) -> Column:
    is_numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return Column(name, cells if is_numeric else as_text(cells), is_text)


def frame_column(name: str, series: Any) -> Column:
    """A pandas series. Its type `category` says that it holds categories."""
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of several types
        cells = pa.array(series.map(str).where(series.notna(), ""), pa.large_string())
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return typed_column(name, cells, series.dtype.name == "category")


def parse(columns: Sequence[Column], rules: Rules) -> tuple[Array, dict[str, list[str]]]:
    """The cells as numbers, with NaN for a gap, and the categories of each column of text.

    A cell of text becomes its position among its column's categories. An empty column counts as
    text with no categories. The error for bad cells names one in every column that has any.
    """
    check_choice("decimal", rules.decimal, None, ".", ",")
    numbers = np.empty((len(columns), len(columns[0].cells)))
    categories, faults, named = {}, {}, set(rules.categorical)
    for values, column in zip(numbers, columns, strict=True):
        is_text = column.name in named or (column.is_text and not rules.only_named)
        try:
            found = None if is_text else _numbers(column.cells, rules)
        except _Fault as fault:
            faults[column.name] = _describe(column, fault, rules)
            continue
        if found is None:
            found, categories[column.name] = _categories(column.cells)
        elif not rules.only_named and np.isnan(found).all():
            categories[column.name] = []
        values[:] = found
    if faults:
        lines = list(faults.values())[:_FAULTS_SHOWN]
        if others := list(faults)[_FAULTS_SHOWN:]:
            lines.append(f"Likewise the columns {listed(others, 200)}.")
        raise UsageError("\n".join([*lines, rules.remedy]))
    if rules.decimal is None:
        _check_marks([column for column in columns if column.name not in categories], rules)
    return np.ascontiguousarray(numbers.T), categories


def _describe(column: Column, fault: _Fault, rules: Rules) -> str:
    cell = as_text(column.cells.slice(fault.index, 1))[0].as_py()
    problem = fault.problem.format(repr(cell[:40]))
    return f"{rules.place(fault.index)}, column {column.name!r}: {problem}"


def _categories(cells: pa.Array) -> tuple[Array, list[str]]:
    encoded = as_text(cells).dictionary_encode()
    spelled = [category_name(cell) for cell in encoded.dictionary.to_pylist()]
    names = sorted(set(spelled) - {""})
    codes = {name: code for code, name in enumerate(names)}
    return np.array([codes.get(name, np.nan) for name in spelled])[encoded.indices], names


def _flags(mask: pa.Array) -> Array:
    return mask.to_numpy(zero_copy_only=False)


def _matches(cells: pa.Array, pattern: str) -> Array:
    return _flags(pc.match_substring_regex(cells, f"^({pattern})$"))


def _numbers(cells: pa.Array, rules: Rules) -> Array | None:
    """None for a column of text."""
    values = _plain_numbers(cells, rules)
    if values is None:
        cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
        is_gap = pc.is_in(pc.utf8_lower(cells), pa.array(GAP_MARKS))
        cells = pc.if_else(is_gap, "nan", cells)
        values = _plain_numbers(cells, rules)
        if values is None:
            values = _written_numbers(cells, _flags(is_gap), rules)
    if values is None or np.isfinite(values).all():
        return values
    if np.isinf(values).any():
        raise _Fault(int(np.isinf(values).argmax()), "{} is not a finite number.")
    if not rules.allow_gaps:
        problem = "the value is missing ({}), and the model was trained on a table without gaps."
        raise _Fault(int(np.isnan(values).argmax()), problem)
    return values


def _plain_numbers(cells: pa.Array, rules: Rules) -> Array | None:
    if rules.decimal == "," and _first_with(cells, ".") >= 0:
        return None
    try:
        cells.slice(0, 100).cast(pa.float64(), safe=False)  # a cast that fails is slow
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _written_numbers(cells: pa.Array, is_gap: Array, rules: Rules) -> Array | None:
    """Numbers with decimal commas, separators or quotes."""
    if _first_with(cells, "'") >= 0:
        cells = pc.replace_substring_regex(cells, "^'(.+)'$", r"\1")
    mark = rules.decimal
    valid = f"{_PLAIN[mark]}|{_GROUPED[mark]}" if mark else "|".join(_PLAIN.values())
    is_bad = ~(_matches(cells, valid) | is_gap)
    if is_bad.any():
        is_numeric = _matches(cells, _NUMBER)
        if not rules.only_named and _is_text(cells, is_numeric, ~is_numeric & ~is_gap):
            return None
        index = int(is_bad.argmax())
        if is_numeric[index]:
            raise _ambiguous(index, "has separators between its digits")
        others = f" Nor are {is_bad.sum() - 1} more of its cells." * bool(is_bad.sum() > 1)
        raise _Fault(index, "{} is not a finite number." + others)
    if mark:
        cells = pc.replace_substring_regex(cells, rf"[^\w{mark}+-]", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()


def _is_text(cells: pa.Array, is_numeric: Array, is_word: Array) -> bool:
    """Whether the words are the column's values, and not strays among its numbers."""
    words = cells.filter(is_word)
    n_words, n_numbers = len(words), int(is_numeric.sum())
    kinds_of_word, kinds_of_number = len(words.unique()), len(cells.filter(is_numeric).unique())
    if kinds_of_word > _FEW_VALUES and _matches(words, _WITH_UNIT).mean() > 0.5:
        return False
    if n_words > n_numbers and kinds_of_word >= kinds_of_number:
        return True
    if n_words < max(3, 0.1 * (n_words + n_numbers)):
        return False
    are_codes = kinds_of_number <= min(_FEW_VALUES, n_numbers / 2)  # as in 1, 2, 3, more
    return are_codes or kinds_of_word > 2 * _FEW_VALUES


def _first_with(cells: pa.Array, character: str) -> int:
    if not pa.types.is_large_string(cells.type):
        return -1
    # Searching all the column's bytes at once is far quicker than searching each cell.
    if (content := cells.buffers()[2]) is None or character.encode() not in content.to_pybytes():
        return -1
    return pc.index(pc.match_substring(cells, character), True).as_py()


def _check_marks(columns: list[Column], rules: Rules) -> None:
    with_commas = [column for column in columns if _first_with(column.cells, ",") >= 0]
    if not with_commas:
        return
    if any(_first_with(column.cells, ".") >= 0 for column in columns):
        why = "has a comma where other numbers have a point"
    elif not rules.comma_expected and all(
        _matches(column.cells, rf"[^,]*|\s*{_EITHER_WAY}\s*").all() for column in with_commas
    ):
        why = "may hold a decimal comma or a thousands separator"
    else:
        return
    first = with_commas[0]
    raise UsageError(_describe(first, _ambiguous(_first_with(first.cells, ","), why), rules))


def _ambiguous(index: int, why: str) -> _Fault:
    return _Fault(index, f"{{}} {why}. Name the decimal mark with --decimal . or --decimal ,")
