"""A table's cells as its file holds them, and which of its rows are no samples."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acdl._utils.errors import UsageError
from acdl._utils.memory import check_limit
from acdl._utils.messages import listed, warn
from acdl._utils.types import Array
from acdl.tables.bad_cells import Wording
from acdl.tables.cells import Kind, Schema, parse
from acdl.tables.layout import Layout
from acdl.tables.numerals import is_number
from acdl.tables.texts import MISSING, as_text, distinct

MAX_TITLE_ROWS = 20
_SAMPLE_ROWS = 200
_TOTAL = (
    r"(?i)(grand )?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|average|mean|合計|合计):?"
)
_UNIT = (
    r"(?i)\[.*\]|\(.*\)|[^\d<>]*[%°/²³^µμΩ$€£¥].*|[kmcdnpgh]?(m|g|s|l|v|a|w|wh|hz|pa|n|j|mol|bar)[23]?"
    r"|deg ?[cf]?|[cfkhdt]|ppm|ppb|rpm|[bm]ph|bpm|psi|db|mmhg|lux|px|rad|in|ft|oz|kcal|usd|eur|gbp"
    r"|(sec|second|min|minute|hr|hour|day|week|month|yr|year|lb|degree|count|unit|point|percent)s?"
)
_ORANGE_TYPE = re.compile(r"|[cdst]|continuous|discrete|string|text|time|\S+( \S+)+")
_ORANGE_ROLES = re.compile(r"(\s*(class|meta|ignore|weight|[cmiw]|\S+=\S+)\b)*")
_IF_MISREAD = (
    " If that is wrong, check that every row has equally many cells. For a table without a "
    "header, give --no-header, and name columns by position, as in '#3'."
)

Row = Sequence[str]


@dataclass(frozen=True)
class Grid:
    """A table's columns of cells, and what its format says about them."""

    path: Path
    names: list[str]
    columns: list[pa.Array]  # of numbers, or of text without nulls
    row_numbers: Array  # counted from the header, or from the top of a file that has none
    has_header: bool = True
    is_text: bool = False  # its format has no types
    is_padded: bool = False  # a space follows every separator
    decimal: str | None = None  # the mark to expect
    usual_label: int | None = None  # where the format has a convention
    # By the position of a column:
    kinds: dict[int, Kind] = field(default_factory=dict)  # as the format declares them
    no_features: dict[int, str] = field(default_factory=dict)  # what the format says it is instead
    errors: dict[int, list[str]] = field(default_factory=dict)  # cells that hold no value

    def __len__(self) -> int:
        return len(self.row_numbers)

    @functools.cached_property
    def by_name(self) -> dict[str, list[int]]:
        """The indices of the columns, by the `plain` form of their names."""
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices.setdefault(plain(name), []).append(index)
        return indices

    def look_up(self, name: str) -> int | None:
        """Find a column by its exact name, or else in any letter case, or else as `#position`."""
        similar = self.by_name.get(plain(name), [])
        found = [index for index in similar if self.names[index] == name] or similar
        if len(found) > 1:
            raise UsageError(f"{self.path} has {len(found)} columns named {name!r}. Rename them.")
        if not found and re.fullmatch(r"#\d+", name) and 0 < int(name[1:]) <= len(self.names):
            return int(name[1:]) - 1
        return found[0] if found else None

    def find(self, *names: str) -> list[int]:
        """Return the indices of the named columns, all of which must exist."""
        if absent := [name for name in names if self.look_up(name) is None]:
            raise UsageError(
                f"{self.path} has no column {listed(absent, 200)}. Its header was read as "
                f"{listed(self.names)}.{_IF_MISREAD if self.is_text else ''}"
            )
        return [index for index in map(self.look_up, names) if index is not None]

    def locate(self, row: int, column: int | None = None) -> str:
        """Return how a message names a row, or a cell."""
        below = " below the header" if self.has_header and self.is_text else ""
        name = "" if column is None else f", column {self.names[column]!r}"
        return f"{self.path}, row {self.row_numbers[row]}{below}{name}"

    def texts(self, column: int, required: bool = False) -> Array:
        """Return a column's cells as names of classes or groups. `required` refuses blank ones."""
        values, codes = distinct(self.columns[column])
        texts = values.to_pylist()
        if self.is_text:
            texts = [text.lstrip(" ") if self.is_padded else text for text in texts]
            texts = [t if column_name(t) == t.strip() else column_name(t) for t in texts]
        tidy = {text: unicodedata.normalize("NFC", text).strip() for text in texts}
        merged = {text for text, count in Counter(tidy.values()).items() if count > 1} | {""}
        if shown := listed(sorted(merged - {""})):
            warn(f"{shown} in {self.path} counts as one, however it is spaced or encoded.")
        cells = np.array([tidy[t] if tidy[t] in merged else t for t in texts], str)[codes]
        if required and len(blank := np.flatnonzero(cells == "")):
            raise UsageError(f"{self.locate(blank[0], column)}: the cell is empty. Fill it in.")
        return cells

    def head(self, column: int, n_rows: int) -> list[str]:
        return as_text(self.columns[column].slice(0, n_rows)).to_pylist()

    def row(self, index: int) -> list[str]:
        return [column[index].as_py().strip() for column in self.columns]

    def without(self, rows: Sequence[int] | Array) -> "Grid":
        if len(rows) == 0:
            return self
        kept = np.delete(np.arange(len(self)), rows)
        columns = [column.take(kept) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[kept])


def plain(name: str) -> str:
    """Return a name in lower case and with single spaces, for comparing it with others."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def column_name(cell: str) -> str:
    return re.sub("^'(.+)'$", r"\1", cell.strip())


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def names_in(row: Row, layout: Layout) -> set[str]:
    """Return those of the layout's column names that occur in this row."""
    return _names(row) & set(map(plain, layout.named))


def _names(row: Row) -> set[str]:
    return {plain(column_name(cell)) for cell in row} - {""}


def find_top(rows: Sequence[Row], layout: Layout) -> int:
    """Return the index of the header, or of the first row of data, among non-blank rows."""
    rows = rows[: MAX_TITLE_ROWS + 1]
    if layout.header is False:
        return next((i for i, row in enumerate(rows) if len(row) > 1), 0)
    matches = [len(names_in(row, layout)) for row in rows[: _last_possible_header(rows) + 1]]
    if most := max(matches):
        # A spreadsheet pads its title to the table's width, so the header is known by its names.
        named = {i: _names(rows[i]) for i, count in enumerate(matches) if count == most}
        fullest = max(named.values(), key=len)
        return next(i for i, names in named.items() if names == fullest or len(names & fullest) > 1)
    for index, (row, below) in enumerate(itertools.pairwise([*rows, rows[-1]])):
        if sum(map(bool, row)) > 1 and len(row) == len(below):
            return index
    return 0


def _last_possible_header(rows: Sequence[Row]) -> int:
    """Return where rows begin to be shaped like the data. The header is not below that."""
    shapes = [(len(row), [cell.strip() and is_number(cell) for cell in row[:50]]) for row in rows]
    for index, (shape, below) in enumerate(itertools.pairwise(shapes)):
        is_usual = shape == below and shapes.count(shape) > len(rows) / 2
        if is_usual and shape[0] == len(rows[-1]) and "" not in shape[1][:2]:
            return index if any(shape[1]) else index + 2  # rows of words may be further headings
    return MAX_TITLE_ROWS - 1


def text_columns(rows: Sequence[Row], width: int) -> list[pa.Array]:
    cells = list(zip(*rows, strict=True)) or [()] * width
    return [pa.array(column, pa.large_string()) for column in cells]


def text_grid(
    path: Path, layout: Layout, above: Sequence[Row], columns: list[pa.Array], row_numbers: Array
) -> Grid:
    """Make a grid of the rows that are samples. `above` holds any titles, then any header."""
    has_header = layout.header is not False
    titles = list(above)
    header = titles.pop() if has_header else None
    if layout.samples == "columns":
        check_limit(path, "columns", len(row_numbers))
        transposed = [column.to_pylist() for column in columns]
        if header:
            transposed = [[name, *cells] for name, cells in zip(header, transposed, strict=True)]
        header = transposed.pop(0) if has_header else None
        columns = text_columns(transposed, len(header) if header else len(row_numbers))
        row_numbers = np.arange(1, len(transposed) + 1)
    if titles:
        texts = (" ".join(filter(None, row))[:60] for row in titles)
        warn(f"Passed over {len(titles)} row(s) above the table in {path}: {listed(texts, 20)}.")
    names = list(map(column_name, header)) if header else _given_names(path, len(columns), layout)
    first = header or [cell for column in columns for cell in column[:1].to_pylist()]
    is_padded = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:] if cell)
    grid = Grid(path, names, columns, row_numbers, has_header, is_text=True, is_padded=is_padded)
    grid = _without_blanks_and_headers(grid, layout)
    if layout.header_rows:
        grid = _with_header_rows(grid, titles, layout.header_rows)
    if has_header and len(grid) > 1:
        grid = _without_units(_with_orange_header(grid), layout)
    return _without_totals(grid, layout)


def _given_names(path: Path, width: int, layout: Layout) -> list[str]:
    """Name a headerless table's columns as in training, with or without the label."""
    unlabelled = [name for name in layout.training_header if name != layout.label]
    for names in (layout.training_header, unlabelled, layout.columns or ()):
        if len(names) == width:
            return list(names)
    if layout.training_header:
        raise UsageError(
            f"{path} has {width} columns and no header, so they cannot be matched with the "
            f"{len(layout.training_header)} of training. If it has a header, give --header."
        )
    return [f"#{index + 1}" for index in range(width)]


def _without_blanks_and_headers(grid: Grid, layout: Layout) -> Grid:
    blank = _rows_equal_to(grid, [""] * len(grid.names))
    # A header of numbers could equal a real row.
    has_words = grid.has_header and not all(map(is_number, grid.names))
    repeats = _rows_equal_to(grid, grid.names) if has_words else blank[:0]
    if len(repeats):
        rows = ", ".join(map(str, grid.row_numbers[repeats]))
        warn(f"Passed over row(s) {rows} of {grid.path}, where the header is repeated.")
    kept = grid.without([*blank, *repeats])
    n_inside = np.count_nonzero(grid.row_numbers[blank] < kept.row_numbers.max(initial=0))
    if n_inside and not layout.needs_labels:
        warn(f"{grid.path} has {n_inside} row(s) of empty cells, which get no prediction.")
    return kept


def _rows_equal_to(grid: Grid, cells: Row) -> Array:
    rows = np.arange(len(grid))
    for column, cell in zip(grid.columns, cells, strict=True):
        if len(rows):
            texts = column if len(rows) == len(column) else column.take(rows)
            texts = pc.utf8_trim(texts, " \t\xa0\ufeff")
            rows = rows[pc.equal(texts, cell).to_numpy(zero_copy_only=False)]
    return rows


def _with_orange_header(grid: Grid) -> Grid:
    """Apply Orange's row of types, and its row of roles, which may be blank."""
    if len(grid) < 3:
        return grid
    types, roles, sample = map(grid.row, range(3))
    if grid.row_numbers[1] > grid.row_numbers[0] + 1:
        roles = [""] * len(types)
    is_spelled_out = {"continuous", "discrete"} & {*types} or "class" in roles
    heads_numbers = any(is_number(cell) for i, cell in enumerate(sample) if types[i] == "c")
    is_valid = all(map(_ORANGE_TYPE.fullmatch, types)) and all(map(_ORANGE_ROLES.fullmatch, roles))
    if not (is_valid and (is_spelled_out or heads_numbers)):
        return grid
    marked = {i: f"marked {r!r}" for i, r in enumerate(roles) if re.fullmatch("[miw][a-z]*", r)}
    return replace(
        grid.without([0, 1] if any(roles) else [0]),
        kinds={i: "category" for i, t in enumerate(types) if t in ("d", "discrete") or " " in t},
        usual_label=next((i for i, role in enumerate(roles) if role in ("class", "c")), None),
        no_features=marked,
    )


def _with_header_rows(grid: Grid, titles: Sequence[Row], n_rows: int) -> Grid:
    """Name each column whose name is empty or repeated by all the rows of the header."""
    upper = [row for row in titles if len(row) == len(grid.names) and sum(map(bool, row)) > 1]
    lower = list(map(grid.row, range(min(n_rows - 1 - len(upper), len(grid)))))
    for row in lower:
        warn(f"Taking {listed(row, 6)} for a further row of the header of {grid.path}.")
    rows = [*upper, grid.names, *lower]
    names = grid.names.copy()
    counts = Counter(names)
    for index, name in enumerate(grid.names):
        if (not name or counts[name] > 1) and any(row[index] for row in rows):
            # A heading spans the empty cells to its right.
            headings = [next(filter(None, row[index::-1]), "") for row in rows[:-1]]
            names[index] = " ".join(" ".join([*headings, rows[-1][index]]).split())
    grid = grid.without(range(len(lower)))
    return replace(grid, names=names, row_numbers=grid.row_numbers - len(lower))


def _without_units(grid: Grid, layout: Layout) -> Grid:
    """Pass over a first row of units, and refuse any other that is like a header."""
    first = grid.row(0)
    coded = {*map(plain, [*layout.schema.named("category"), *layout.categorical])}
    blanks = {i for i, cell in enumerate(first) if cell.lower() in MISSING}
    unique = {i for i, cell in enumerate(first) if not is_number(cell) and _is_unique(grid, i, 0)}
    below = {i: grid.columns[i][1:_SAMPLE_ROWS].to_pylist() for i in unique - blanks}
    numeric = {i for i, cells in below.items() if sum(map(is_number, cells)) > len(cells) / 2}
    numeric = {i for i in numeric if plain(grid.names[i]) not in coded}
    label = plain(layout.label or "#")
    labels = {i for i, name in enumerate(grid.names) if label in (plain(name), f"#{i + 1}")}
    lacks_label = layout.needs_labels and bool(labels & blanks)
    are_units = lacks_label or all(re.fullmatch(_UNIT, first[i]) for i in numeric)
    if numeric and are_units and len(unique | blanks) == len(first):
        warn(f"Passed over a row of units below the header of {grid.path}: {listed(first, 6)}.")
        return grid.without([0])
    # One rare value is no surprise in a sample. A rare label beside another is, as are many.
    rare = numeric | {i for i, cells in below.items() if len(set(cells)) <= len(cells) / 4}
    has_rare_label = labels & rare and len(rare | blanks) >= 2
    if has_rare_label or (rare and len(rare | (unique & blanks)) >= max(2, len(first) / 2)):
        message = (
            f"{grid.locate(0)} looks like a part of it: {listed(first, 6)}. Say how many rows the "
            "header has, as in --header-rows 2, or --header-rows 1 if it is data."
        )
        if layout.header_rows is None:
            raise UsageError(message)
        if layout.header_rows > 1:
            warn(message)
    return grid


def _without_totals(grid: Grid, layout: Layout) -> Grid:
    """Drop a last row of totals. A row that may be a sample stays."""
    last = len(grid) - 1
    row = grid.row(last) if last >= 3 else []
    if any(re.fullmatch(_TOTAL, cell) and _is_unique(grid, i, last) for i, cell in enumerate(row)):
        if _are_totals(row, grid, layout):
            warn(f"Passed over a last row of totals in {grid.path}: {listed(row, 6)}.")
            return grid.without([last])
        warn(f"The last row of {grid.path} sums up no others, so it is data: {listed(row, 6)}.")
    return grid


def _is_unique(grid: Grid, column: int, row: int) -> bool:
    return pc.sum(pc.equal(grid.columns[column], grid.columns[column][row])).as_py() == 1


def _are_totals(final: Row, grid: Grid, layout: Layout) -> bool:
    """Return whether most numbers in the last row are their column's rounded sum or mean."""
    numeric = [i for i, cell in enumerate(final) if is_number(cell)]
    if not numeric:
        return layout.needs_labels and sum(map(bool, final)) == 1
    schema = Schema({"": "number"}, grid.decimal or ",")
    digits = []  # how many figures agree, in each column that does
    for index in numeric:
        with suppress(UsageError):
            parsed = parse({"": grid.columns[index]}, schema, Wording(), layout.decimal)
            *values, total = parsed.values[:, 0]
            known = np.array(values)[~np.isnan(values)]
            decimals = re.search(r"[.,](\d+)\D*$", final[index])
            n_decimals = len(decimals[1]) if decimals else 0
            step = 10.0 ** -(n_decimals + 2 if "%" in final[index] else n_decimals)
            error = np.abs(known.sum() / np.array([1, max(len(known), 1)]) - total)
            is_sum, is_mean = error <= 0.51 * step + 1e-9 * abs(total)
            if is_sum and abs(total) > np.abs(known).max(initial=0):
                digits.append(np.inf)
            elif is_sum or is_mean:
                digits.append(np.log10(1 + np.ptp(known) / step) if len(known) else 0)
    # A sample may lie at the mean of a few coarse columns by chance, but seldom lacks a cell too.
    return 2 * len(digits) >= len(numeric) and sum(digits) > (2 if "" in final else 4)
