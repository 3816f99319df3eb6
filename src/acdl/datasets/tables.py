"""From a table's cells to a data set: which column is what, and which rows count."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acdl._cells import Rules, as_text, is_number, parse
from acdl._errors import UsageError, checking_input
from acdl._messages import listed
from acdl._types import Array
from acdl.datasets.dataset import Dataset, Origin
from acdl.datasets.grid import Grid, column_name, plain
from acdl.datasets.layout import Layout
from acdl.datasets.review import warn

_FEW_ROWS = 10


class Table:
    def __init__(self, path: Path, grid: Grid, layout: Layout, is_typed: bool) -> None:
        """`is_typed` says that the format has nulls, so that a row of them is still a row."""
        self._path, self._grid, self._is_typed = path, grid, is_typed
        self._columns, self._row_numbers = grid.columns, grid.row_numbers
        self._header = [column.name for column in grid.columns]
        self._places: dict[str, list[int]] = {}
        for index, name in enumerate(self._header):
            self._places.setdefault(plain(name), []).append(index)
        self._layout = layout.among(lambda name: plain(name) in self._places)
        if not is_typed:
            self._drop_blanks_and_headers()
        if len(self._row_numbers) == 0:
            raise UsageError(f"{path} has no rows below its header.")

    def dataset(self) -> Dataset:
        layout, header = self._layout, self._header
        label = self._label()
        if not self._grid.header_is_certain:
            self._check_header(label)
        groups = self._find(layout.groups) if layout.groups else None
        time = self._find(layout.time) if layout.time else None
        folds = self._find(layout.fold_column) if layout.fold_column else None
        kept = {header[i]: self._text(i).to_pylist() for i in map(self._find, layout.keep)}
        if layout.columns is None:
            named = [*layout.ignore, *layout.keep]
            features = self._features({label, groups, time, folds, *map(self._find, named)})
        else:
            features = self._expected(layout.columns)
        names = list(layout.columns or (header[index] for index in features))
        categorical = set(map(self._find, layout.categorical))
        remedy = "Correct such cells."
        if layout.columns is None:
            remedy = "Correct such cells, or name the column after --ignore or --categorical."
        rules = Rules(
            self._place,
            [name for name, index in zip(names, features, strict=True) if index in categorical],
            only_named=layout.columns is not None or layout.n_features is not None,
            allow_gaps=layout.allow_gaps,
            decimal=layout.decimal,
            comma_expected=self._grid.comma_expected,
            remedy=remedy,
        )
        pairs = zip(names, features, strict=True)
        numbers, categories = parse([replace(self._columns[i], name=n) for n, i in pairs], rules)
        if layout.columns is None and len(numbers) > _FEW_ROWS:
            for name, values in zip(names, numbers.T, strict=True):
                if name not in categories and _numbers_the_rows(values):
                    warn(f"Column {name!r} numbers the rows. If it is an id, use --ignore.")
        order = slice(None) if time is None else self._order(time)
        return Dataset(
            numbers[order],
            np.empty(0, str) if label is None else self._names(label, layout.needs_labels)[order],
            groups=None if groups is None else self._names(groups, True)[order],
            folds=None if folds is None else self._names(folds, True)[order],
            is_timed=time is not None,
            columns=np.array(names),
            categories=categories,
            origin=Origin(
                header, None if label is None else header[label], self._grid.has_header, kept
            ),
        )

    def _order(self, index: int) -> Array:
        import pandas as pd

        cells = self._names(index, True)
        with checking_input():
            times = pd.to_numeric(cells) if is_number(cells[0]) else pd.to_datetime(cells)
        return np.argsort(times, kind="stable")

    def _drop_blanks_and_headers(self) -> None:
        blank = self._rows_of([""] * len(self._header))
        # Numbers for names could be a real row.
        has_words = self._grid.has_header and not all(map(is_number, self._header))
        repeats = self._rows_of(self._header) if has_words else blank[:0]
        if len(repeats):
            rows = ", ".join(map(str, self._row_numbers[repeats]))
            warn(f"Passed over row(s) {rows} of {self._path}, where the header is repeated.")
        if len(blank) or len(repeats):
            rows_kept = np.delete(np.arange(len(self._row_numbers)), [*blank, *repeats])
            self._columns = [replace(c, cells=c.cells.take(rows_kept)) for c in self._columns]
            self._row_numbers = self._row_numbers[rows_kept]
            blank = blank[blank < rows_kept.max(initial=0)]
        if len(blank) and not self._layout.needs_labels:
            warn(f"{self._path} has {len(blank)} row(s) of empty cells, which get no prediction.")

    def _rows_of(self, cells: list[str]) -> Array:
        rows = np.arange(len(self._row_numbers))
        for column, cell in zip(self._columns, cells, strict=True):
            if len(rows):
                found = pc.utf8_trim(column.cells.take(rows), " \t\xa0\ufeff")
                rows = rows[pc.equal(found, cell).to_numpy(zero_copy_only=False)]
        return rows

    def _label(self) -> int | None:
        if self._layout.label:
            return self._find(self._layout.label)
        if not self._layout.needs_labels:
            return None
        if self._grid.usual_label is None:
            raise UsageError(
                f"Name the classes' column with --label. {self._path} has {listed(self._header)}."
            )
        warn(f"Taking the last attribute, {self._grid.usual_label!r}, for the classes.")
        return len(self._header) - 1

    def _check_header(self, label: int | None) -> None:
        """No name vouches for the first row, so see whether it is like the rows below it."""
        alike = {}
        for index, name in enumerate(self._header):
            below = [column_name(cell) for cell in self._text(index)[:20].to_pylist()]
            if name and all(is_number(cell) for cell in below if cell) and any(below):
                if not is_number(name) and name.casefold() not in ("?", "na", "nan", "n/a"):
                    return  # a word heads a column of numbers
                alike[index] = True
            elif name:
                values = {column_name(cell) for cell in self._text(index).unique().to_pylist()}
                alike[index] = name in values
        if label is not None and label in alike:
            is_data = alike[label]
        else:
            is_data = any(alike.values()) and not _is_a_scale(self._header)
        if is_data:
            raise UsageError(
                f"The first row of {self._path} looks like data: {listed(self._header, 6)}. Give "
                "--no-header if it is, and --header if it names the columns."
            )
        warn(f"Taking {listed(self._header, 6)} for the header. If it is data, give --no-header.")

    def _features(self, others: set[int | None]) -> list[int]:
        features = []
        for index, name in enumerate(self._header):
            if index in others:
                continue
            if name in self._grid.index:
                warn(f"Left out {name!r}, which is the index of a pandas table.")
            elif name:
                features.append(index)
            elif any(cell.strip() for cell in self._text(index).unique().to_pylist()):
                raise UsageError(
                    f"{self._path}: column {index + 1} has no name. Give it one, or leave it out "
                    f"with --ignore '#{index + 1}'."
                )
        if not features:
            raise UsageError(f"{self._path} has no columns of features.")
        name, count = Counter(self._header[index] for index in features).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{self._path} has {count} columns named {name!r}. Rename them.")
        return features

    def _expected(self, names: Sequence[str]) -> list[int]:
        if absent := [name for name in names if self._look_up(name) is None]:
            raise self._no_column(absent)
        return [self._find(name) for name in names]

    def _find(self, name: str) -> int:
        if (index := self._look_up(name)) is None:
            raise self._no_column([name])
        return index

    def _look_up(self, name: str) -> int | None:
        """The column of exactly this name, else of this name in any case, else at `#position`."""
        similar = self._places.get(plain(name), [])
        found = [index for index in similar if self._header[index] == name] or similar
        if len(found) > 1:
            raise UsageError(f"{self._path} has {len(found)} columns named {name!r}. Rename them.")
        if found:
            return found[0]
        if name[:1] == "#" and name[1:].isdecimal() and 0 < int(name[1:]) <= len(self._header):
            return int(name[1:]) - 1
        return None

    def _no_column(self, names: list[str]) -> UsageError:
        advice = (
            " If that is wrong, check that every row has equally many cells. For a table without "
            "a header, give --no-header, and name columns by position, as in '#3'."
        )
        return UsageError(
            f"{self._path} has no column {listed(names, 200)}. Its header was read as "
            f"{listed(self._header)}.{advice * (not self._is_typed)}"
        )

    def _place(self, index: int) -> str:
        below = " below the header" * self._grid.has_header
        return f"{self._path}, row {self._row_numbers[index]}{below}"

    def _text(self, index: int) -> pa.Array:
        return as_text(self._columns[index].cells)

    def _names(self, index: int, required: bool) -> Array:
        """The cells as typed, as names of classes or groups."""
        encoded = self._text(index).dictionary_encode()
        names, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if not self._is_typed:
            names = [name.lstrip(" ") if self._grid.is_padded else name for name in names]
            names = [
                name if column_name(name) == name.strip() else column_name(name) for name in names
            ]
        spellings = Counter(map(_tidy, set(names)))
        if required and "" in spellings:
            empty = np.flatnonzero(np.array([not name.strip() for name in names])[codes])
            others = f" So are {len(empty) - 1} more." * (len(empty) > 1)
            raise UsageError(
                f"{self._place(empty[0])}, column {self._header[index]!r}: the cell is empty."
                f"{others} Fill it in, or remove the row."
            )
        if twins := {name for name, count in spellings.items() if count > 1} - {""}:
            shown = listed(sorted(twins))
            warn(f"{shown} in {self._path} counts as one, however it is spaced or encoded.")
        merged = {"", *twins}
        return np.array([_tidy(n) if _tidy(n) in merged else n for n in names], str)[codes]


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def _numbers_the_rows(values: Array) -> bool:
    is_possible = (values[:_FEW_ROWS] % 1 == 0).all() and np.ptp(values) == len(values) - 1
    return bool(is_possible and (np.diff(np.sort(values)) == 1).all())


def _is_a_scale(names: list[str]) -> bool:
    """Whether the numbers among them rise or fall throughout, as wavelengths do."""
    steps = np.diff([float(name) for name in names if re.fullmatch(r"-?\d+(\.\d+)?", name)])
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())
