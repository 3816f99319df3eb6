"""From a table's text to numbers and labels, with errors that name the cell."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acdl._checks import check_choice
from acdl._errors import UsageError
from acdl._types import Array

MISSING = {"", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a"}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,' \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.' \xa0\u202f]\d{3})+(,\d*)?"),
}


@dataclass(frozen=True)
class Column:
    path: Path
    name: str
    cells: Array
    row_numbers: Array

    def fault(self, index: int, problem: str) -> UsageError:
        row = f"row {self.row_numbers[index]} below the header"
        return UsageError(f"{self.path}, {row}, column {self.name!r}: {problem}")

    def names(self, required: bool) -> Array:
        """The cells as typed, as names of classes or groups."""
        names = self.cells.astype(str)
        spellings: dict[str, str] = {}
        for index in np.sort(np.unique(names, return_index=True)[1]) if required else ():
            name = str(names[index])
            if not name.strip():
                raise self.fault(index, "the cell is empty. Fill it in, or remove the row.")
            if (other := spellings.setdefault(name.strip(), name)) != name:
                raise self.fault(
                    index, f"{name!r} differs from {other!r} only by spaces. Spell them alike."
                )
        return names


def to_numbers(
    columns: Iterable[Column], shape: tuple[int, int], decimal: str | None, comma_expected: bool
) -> Array:
    """Unless `decimal` names the mark, a file must use one mark, and no thousands separators."""
    check_choice("decimal", decimal, None, ".", ",")
    numbers = np.empty(shape)
    first_use: dict[str, tuple[Column, int]] = {}
    commas_are_decimal = comma_expected
    for place, column in enumerate(columns):
        text = "".join(column.cells)
        marks = [mark for mark in ".," if mark in text]
        mark = decimal or ("," if "," in marks else ".")
        if decimal is None and len(marks) == 2:
            _parse(column, lambda cell: re.sub("[.,]", "", cell))
        else:
            numbers[:, place] = _parse_column(column, text, mark, decimal is not None)
        for mark in [] if decimal else marks:
            first_use.setdefault(mark, (column, [mark in c for c in column.cells].index(True)))
        if len(first_use) == 2:
            raise _ambiguous(*first_use[","], "has a comma where other numbers have a point")
        if "," in marks and not commas_are_decimal:
            with_comma = (cell.strip() for cell in column.cells if "," in cell)
            commas_are_decimal = not all(map(_EITHER_WAY.fullmatch, with_comma))
    if "," in first_use and not commas_are_decimal:
        raise _ambiguous(*first_use[","], "may hold a decimal comma or a thousands separator")
    return numbers


def _ambiguous(column: Column, index: int, why: str) -> UsageError:
    advice = "Name the decimal mark with --decimal . or --decimal ,"
    return column.fault(index, f"{column.cells[index]!r} {why}. {advice}")


def _parse_column(column: Column, text: str, mark: str, may_group: bool) -> Array:
    # Python would read 1_000 as a number, but such a cell is an id.
    if "_" not in text and "," not in text and (mark == "." or "." not in text):
        try:
            if np.isfinite(values := column.cells.astype(np.float64)).all():
                return values
        except ValueError:
            pass

    def standard(cell: str) -> str:
        if may_group and _GROUPED[mark].fullmatch(cell):
            cell = re.sub(rf"[^\d{mark}+-]", "", cell)
        return cell.translate(str.maketrans(",.", ".,")) if mark == "," else cell

    return _parse(column, standard)


def _parse(column: Column, standard: Callable[[str], str]) -> Array:
    values = np.empty(len(column.cells))
    for index, typed in enumerate(column.cells):
        cell = typed.strip().replace("−", "-")
        if cell.casefold() in MISSING:
            advice = "Fill it in, remove the row, or leave the column out with --ignore."
            raise column.fault(index, f"the value is missing ({typed!r}). {advice}")
        try:
            values[index] = float(standard(cell).replace("_", "?"))
        except ValueError:
            values[index] = math.nan
        if not math.isfinite(values[index]):
            if any(pattern.fullmatch(cell) for pattern in _GROUPED.values()):
                raise _ambiguous(column, index, "has separators between its digits")
            advice = "Correct it, or leave the column out with --ignore."
            raise column.fault(index, f"{typed[:40]!r} is not a finite number. {advice}")
    return values
