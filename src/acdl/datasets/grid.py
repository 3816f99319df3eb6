"""A table's cells as its file holds them, and where among its first rows the header lies."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from acdl._cells import Column
from acdl._errors import UsageError
from acdl._messages import listed
from acdl._types import Array
from acdl.datasets.layout import Layout
from acdl.datasets.review import warn

MAX_COLUMNS = 10_000
MAX_TITLE_ROWS = 20
TOO_LARGE = "Use a sample of its rows, or save the numbers as float32 in an NPZ file."

Row = Sequence[str]


@dataclass(frozen=True)
class Grid:
    columns: list[Column]
    row_numbers: Array  # counted from the header, or from the top of a file that has none
    has_header: bool = True
    header_is_certain: bool = True
    comma_expected: bool = False  # as the decimal mark
    is_padded: bool = False  # a space follows every separator
    index: Sequence[str] = field(default_factory=list)  # columns that are a pandas index
    usual_label: str | None = None  # where the format has a convention


def plain(name: str) -> str:
    """What is left of a name without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def column_name(cell: str) -> str:
    return re.sub("^'(.+)'$", r"\1", cell.strip())


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def names_in(row: Row, layout: Layout) -> int:
    """How many of the columns that were asked for this row names."""
    return len(_names(row) & set(map(plain, layout.named)))


def _names(row: Row) -> set[str]:
    return {plain(column_name(cell)) for cell in row} - {""}


def find_top(rows: Sequence[Row], layout: Layout) -> int:
    """The position of the header, or of the first row of data, among rows that are not blank."""
    rows = rows[: MAX_TITLE_ROWS + 1]
    if layout.header is False:
        return next((i for i, row in enumerate(rows) if len(row) > 1), 0)
    matches = [names_in(row, layout) for row in rows[:MAX_TITLE_ROWS]]
    if most := max(matches):
        # A spreadsheet pads its title to the table's width, so the header is known by its names.
        found = [i for i, count in enumerate(matches) if count == most]
        fullest = max(found, key=lambda i: len(_names(rows[i])))
        return next(
            i for i in found if i == fullest or len(_names(rows[i]) & _names(rows[fullest])) > 1
        )
    following = [*rows[1:], rows[-1]]
    is_top = (
        sum(map(bool, row)) > 1 and len(row) == len(below)
        for row, below in zip(rows, following, strict=True)
    )
    return next((i for i, found_top in enumerate(is_top) if found_top), 0)


def check_width(path: Path, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise UsageError(
            f"{path} has {n_columns:,} columns, and a table may have {MAX_COLUMNS:,}. "
            "Save wider data as an NPZ file."
        )


def text_columns(rows: Sequence[Row], width: int) -> list[pa.Array]:
    cells = list(zip(*rows, strict=True)) or [()] * width
    return [pa.array(column, pa.large_string()) for column in cells]


def text_grid(
    path: Path,
    layout: Layout,
    above: Sequence[Row],
    cells: list[pa.Array],
    row_numbers: Array,
    comma_expected: bool = False,
) -> Grid:
    """`above` holds the rows that come before the data: any titles, then any header."""
    has_header = layout.header is not False
    if titles := above[: len(above) - has_header]:
        texts = (" ".join(filter(None, row))[:60] for row in titles)
        warn(f"Passed over {len(titles)} row(s) above the table in {path}: {listed(texts, 20)}.")
    names = map(column_name, above[-1]) if has_header else _given_names(path, len(cells), layout)
    columns = [Column(name, column) for name, column in zip(names, cells, strict=True)]
    is_certain = layout.header is not None or names_in(above[-1], layout) > 0
    first = above[-1] if has_header else [column[0].as_py() for column in cells]
    is_padded = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:] if cell)
    return Grid(columns, row_numbers, has_header, is_certain, comma_expected, is_padded)


def _given_names(path: Path, width: int, layout: Layout) -> Sequence[str]:
    """As in training, with or without the label, or only the model's columns."""
    unlabelled = [name for name in layout.training_header if name != layout.label]
    for names in (layout.training_header, unlabelled, layout.columns or ()):
        if len(names) == width:
            return names
    if layout.training_header:
        raise UsageError(
            f"{path} has {width} columns and no header, so they cannot be matched with the "
            f"{len(layout.training_header)} of training. If it has a header, give --header."
        )
    return [f"#{place + 1}" for place in range(width)]
