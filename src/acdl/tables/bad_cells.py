"""How an error names a cell that cannot be read."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from acdl.tables.texts import as_text


class Wording(NamedTuple):
    """How errors name a row, and the ways out that this caller's user has."""

    place: Callable[[int], str] = lambda index: f"Row {index + 1}"
    bad_cells: str = "Correct such cells, drop the column, or name it in `categorical`."
    decimal: str = "Convert the column to numbers, or give `acdl.read_data` the decimal mark."


class BadCells(Exception):
    """Takes a mask of the bad cells, and a message in which {cell} stands for the first."""

    def describe(self, name: str, cells: pa.Array, wording: Wording) -> str:
        is_bad, problem = self.args
        row = int(is_bad.argmax())
        cell = repr(as_text(cells.slice(row, 1))[0].as_py()[:40])
        more = f" Nor are {is_bad.sum() - 1} more of its cells." if is_bad.sum() > 1 else ""
        problem = problem.format(cell=cell, more=more, decimal=wording.decimal)
        return f"{wording.place(row)}, column {name!r}: {problem}"
