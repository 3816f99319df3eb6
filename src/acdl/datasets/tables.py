"""CSV, TSV and Parquet. DuckDB finds the dialect, and every cell is read as text."""

import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np

from acdl._errors import UsageError
from acdl._memory import require_memory
from acdl._types import Array
from acdl.datasets.cells import Column, to_numbers
from acdl.datasets.dataset import Dataset
from acdl.datasets.layout import Layout
from acdl.datasets.review import listed, warn

MAX_COLUMNS = 10_000
_MAX_TITLE_ROWS = 20
_FEW_ROWS = 10
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_BYTES_PER_BYTE = 15  # a cell of two bytes becomes a 16-byte string and then a float
_WAY_ROUND = "Use a sample of its rows, or save the numbers as float32 in an NPZ file."


def read_table(path: Path, layout: Layout) -> Dataset:
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false; SET temp_directory = ''")
        try:
            table = _Table(database, path, Path(scratch), layout)
        except duckdb.Error as error:
            reason = " ".join(str(error).replace(scratch, "").splitlines()[:3])[:300]
            raise UsageError(
                f"Cannot read {path} as a table: {reason} Check that it has a header, and "
                "equally many cells in every row."
            ) from error
        return table.dataset()


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class _Table:
    """The cells below the header, without blank rows."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, path: Path, scratch: Path, layout: Layout
    ) -> None:
        self._database, self._path, self._layout = database, path, layout
        self._decimal_comma_expected = False
        header: Sequence[str | None]
        if is_parquet := path.suffix.lower() in (".parquet", ".pq"):
            header, n_above = self._load_parquet(scratch / "table.parquet"), 0
        else:
            header, n_above = self._load_text(scratch / "table.csv")
        self._fields = [f'"{name}"' for name in database.table("cells").columns]
        self._header = [(name or "").strip() for name in header]
        padded = [name.startswith(" ") for name in header[1:] if name]
        self._space_follows_separator = bool(padded) and all(padded)
        filled = "true" if is_parquet else f"trim(concat({', '.join(self._fields)})) <> ''"
        kept = database.sql(f"SELECT {filled} AS kept FROM cells").fetchnumpy()["kept"]
        self._rows = n_above + np.flatnonzero(kept[n_above:])
        self._row_numbers = self._rows - n_above + 1
        if len(self._rows) == 0:
            raise UsageError(f"{path} has no rows below its header.")
        if not layout.needs_labels and (n_empty := self._row_numbers[-1] - len(self._rows)):
            warn(f"{path} has {n_empty} row(s) of empty cells, which get no prediction.")

    def _load_parquet(self, link: Path) -> list[str]:
        # DuckDB would read * or [ in a name as a pattern.
        shutil.copyfile(self._path, link)
        source = self._database.read_parquet(str(link))
        self._check_width(len(source.columns))
        n_cells = source.shape[0] * source.shape[1]
        require_memory(50 * n_cells, f"Reading {self._path}", _WAY_ROUND)
        as_text = ", ".join(f"#{i + 1}::VARCHAR AS c{i}" for i in range(len(source.columns)))
        source.project(as_text).create("cells")
        return source.columns

    def _load_text(self, copy: Path) -> tuple[Sequence[str | None], int]:
        path, layout = self._path, self._layout
        require_memory(_BYTES_PER_BYTE * path.stat().st_size, f"Reading {path}", _WAY_ROUND)
        try:
            with (
                path.open(encoding=layout.encoding) as text,
                copy.open("w", encoding="utf-8") as to,
            ):
                to.writelines(line for line in text if not line.isspace())
        except (UnicodeError, LookupError) as error:
            raise UsageError(
                f"Cannot read {path} as {layout.encoding} text ({error}). "
                "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
            ) from error
        source = "(?, header=false, all_varchar=true, comment='', sample_size=-1)"
        [(separator, columns)] = self._database.execute(
            f"SELECT Delimiter, Columns FROM sniff_csv{source}", [str(copy)]
        ).fetchall()
        self._check_width(len(columns))
        self._decimal_comma_expected = separator == ";"
        self._database.execute(f"CREATE TABLE cells AS FROM read_csv{source}", [str(copy)])
        # A spreadsheet pads its title to the table's width, so the header is known by its names.
        top = self._database.table("cells").limit(_MAX_TITLE_ROWS).fetchall()
        if not top:
            raise UsageError(f"{path} is empty.")
        wanted = {_plain(name) for name in [*(layout.columns or ()), layout.label] if name}
        merits = [
            (len(wanted & {_plain(cell) for cell in row if cell}), sum(map(bool, row)))
            for row in top
        ]
        best = merits.index(max(merits))
        if merits[best][0] == 0:
            best = next((i for i, (_, n_filled) in enumerate(merits) if n_filled > 1), 0)
        return top[best], best + 1

    def _check_width(self, n_columns: int) -> None:
        if n_columns > MAX_COLUMNS:
            raise UsageError(
                f"{self._path} has {n_columns:,} columns, and a table may have {MAX_COLUMNS:,}. "
                "Save wider data as an NPZ file."
            )

    def dataset(self) -> Dataset:
        self._places: dict[str, list[int]] = {}
        for index, name in enumerate(self._header):
            self._places.setdefault(_plain(name), []).append(index)
        layout = self._layout.among(lambda name: _plain(name) in self._places)
        if layout.label is None and layout.needs_labels:
            raise UsageError(
                f"Name the classes' column with --label. {self._path} has {listed(self._header)}."
            )
        label = self._find(layout.label) if layout.label else None
        groups = self._find(layout.groups) if layout.groups else None
        if layout.columns is None:
            features = self._features({label, groups, *map(self._find, layout.ignore)})
        else:
            features = [self._find(name) for name in layout.columns]
        shape = len(self._rows), len(features)
        columns = map(self._column, features)
        numbers = to_numbers(columns, shape, layout.decimal, self._decimal_comma_expected)
        if layout.columns is None and len(numbers) > _FEW_ROWS:
            for place in np.flatnonzero((np.diff(np.sort(numbers, 0), axis=0) == 1).all(axis=0)):
                name = self._header[features[place]]
                warn(f"Column {name!r} numbers the rows. If it is an id, use --ignore.")
        return Dataset(
            numbers,
            np.empty(0, str) if label is None else self._column(label).names(layout.needs_labels),
            groups=None if groups is None else self._column(groups).names(True),
            columns=np.array(layout.columns or [self._header[index] for index in features]),
        )

    def _features(self, others: set[int | None]) -> list[int]:
        features = [index for index in range(len(self._header)) if index not in others]
        for index in [index for index in features if not self._header[index]]:
            if any(self._column(index).cells):
                raise UsageError(
                    f"{self._path}: column {index + 1} has no name. Give it one, or leave it out "
                    f"with --ignore '#{index + 1}'."
                )
            features.remove(index)
        for index in [index for index in features if _PANDAS_INDEX.fullmatch(self._header[index])]:
            warn(f"Left out {self._header[index]!r}, which is the index of a pandas table.")
            features.remove(index)
        if not features:
            raise UsageError(f"{self._path} has no columns of features.")
        name, count = Counter(self._header[index] for index in features).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{self._path} has {count} columns named {name!r}. Rename them.")
        return features

    def _find(self, name: str) -> int:
        """The column of exactly this name, else of this name in any case, else at `#position`."""
        similar = self._places.get(_plain(name), [])
        found = [index for index in similar if self._header[index] == name] or similar
        if len(found) > 1:
            raise UsageError(f"{self._path} has {len(found)} columns named {name!r}. Rename them.")
        if found:
            return found[0]
        if name[:1] == "#" and name[1:].isdecimal() and 0 < int(name[1:]) <= len(self._header):
            return int(name[1:]) - 1
        raise UsageError(
            f"{self._path} has no column {name!r}. Its header was read as {listed(self._header)}. "
            "If that is wrong, check that every row has equally many cells."
        )

    def _column(self, index: int) -> Column:
        cell = f"coalesce({self._fields[index]}, '')"
        cell = f"ltrim({cell})" if self._space_follows_separator else cell
        query = f"SELECT {cell} AS cell FROM cells"
        cells: Array = np.asarray(self._database.sql(query).fetchnumpy()["cell"])
        return Column(self._path, self._header[index], cells[self._rows], self._row_numbers)
