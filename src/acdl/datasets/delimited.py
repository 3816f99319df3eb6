"""Text tables. Every line becomes a row, is named in a note, or is the cause of an error."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from acdl._errors import UsageError
from acdl._memory import available_memory, require_memory
from acdl._types import Array
from acdl.datasets import grid
from acdl.datasets.grid import Grid, is_blank
from acdl.datasets.layout import Layout
from acdl.datasets.review import warn

_BYTES_PER_BYTE = 15  # the text, and for a cell of two bytes its offset and two floats
_SAMPLE_ROWS = 40
_SAMPLE_CHARACTERS = 4_000_000
_FILLED_LINE = re.compile(r"^.*\S.*\n?", re.MULTILINE)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str

    def reader(self, text: str, strict: bool = False) -> Any:
        lines: Iterator[str] = (found[0] for found in re.finditer(r".*\n|.+", text))
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=self.separator == " " or f"{self.separator} {self.quote}" in text,
            strict=strict,
        )


def read_text(path: Path, encoding: str) -> str:
    """The whole file, unzipped, with \\n for every line ending."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    require_memory(_BYTES_PER_BYTE * path.stat().st_size, f"Reading {path}", grid.TOO_LARGE)
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            n_chunks = available_memory() // _BYTES_PER_BYTE // 2**22 + 1
            text = "".join(itertools.islice(iter(lambda: stream.read(2**22), ""), n_chunks + 1))
    except (UnicodeError, LookupError) as error:
        raise UsageError(
            f"Cannot read {path} as {encoding} text ({error}). "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"Cannot unzip {path}: {error}") from error
    if len(text) > n_chunks * 2**22:
        raise MemoryError(f"{path} unzips to more than the free memory can take. {grid.TOO_LARGE}")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(
            f"{path}, line {line}: a NUL character is not {encoding} text. If the file is UTF-16, "
            "give --encoding utf-16."
        )
    return text.removeprefix("\ufeff")


def read_delimited(path: Path, text: str, layout: Layout) -> Grid:
    dialect = _find_dialect(path, text, layout)
    reader = dialect.reader(text)
    try:
        # The line on which each of the first rows ends.
        rows = ((row, reader.line_num) for row in reader if not is_blank(row))
        head = list(itertools.islice(rows, grid.MAX_TITLE_ROWS + 1))
        if not head:
            raise UsageError(f"{path} is empty.")
        top = grid.find_top([row for row, _ in head], layout)
        width, above = len(head[top][0]), head[: top + (layout.header is not False)]
        grid.check_width(path, width)
        n_above = above[-1][1] if above else 0
        body = "".join(text.split("\n", n_above)[n_above:]).rstrip("\n")
        cells, lines = _read_regular(body, dialect, width) or _read_by_line(
            path, body, dialect, width, n_above
        )
    except csv.Error as error:
        raise UsageError(f"Cannot read {path}: {error}. Is a quote never closed?") from error
    lines += n_above if layout.header is False else 0
    return grid.text_grid(
        path, layout, [row for row, _ in above], cells, lines, dialect.separator == ";"
    )


def _find_dialect(path: Path, text: str, layout: Layout) -> _Dialect:
    """The one under which the header has the names asked for, and the rows are most regular."""
    lines = _FILLED_LINE.finditer(text, 0, _SAMPLE_CHARACTERS)
    sample = "".join(found[0] for found in itertools.islice(lines, _SAMPLE_ROWS))

    def merit(dialect: _Dialect) -> tuple[float, ...]:
        try:
            rows = [row for row in dialect.reader(sample) if not is_blank(row)] or [[""]]
        except csv.Error:
            return (-1,)
        top = grid.find_top(rows, layout)
        width, n_named = len(rows[top]), grid.names_in(rows[top], layout)
        # Counted against the lines, so that a quote gains nothing by swallowing some.
        n_regular = sum(len(row) == width for row in rows[top:])
        # Spaces and single quotes occur in ordinary text, so they need more in their favour.
        is_usual = width > 1 and dialect.separator != " " and 2 * n_regular > len(rows) - top
        return n_named, is_usual, width > 1, n_regular

    quotes = "\"'" if "'" in sample else '"'
    separators = [mark for mark in "\t;,| " if mark in sample.replace("\t", "\t ")] or [","]
    return max((_Dialect(s, quote) for quote in quotes for s in separators), key=merit)


def _read_regular(body: str, dialect: _Dialect, width: int) -> tuple[list[pa.Array], Array] | None:
    """The quick way, for the usual file in which each line is one whole row."""
    if dialect.separator == " ":
        if dialect.quote in body:
            return None
        body = "\n".join(" ".join(line.split()) for line in body.split("\n"))
    if f" {dialect.quote}" in body or body[body.rfind("\n") + 1 :].count(dialect.quote) % 2:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != body.count("\n") + 1:
        return None
    return [column.combine_chunks() for column in table.columns], np.arange(1, len(table) + 1)


def _read_by_line(
    path: Path, body: str, dialect: _Dialect, width: int, n_above: int
) -> tuple[list[pa.Array], Array]:
    reader, end = dialect.reader(body, strict=True), 0
    blocks, rows, lines, spans = [], [], [], []
    try:
        for row in reader:
            start, end = end + 1, reader.line_num
            if len(row) != width:
                if is_blank(row):
                    continue
                if len(row) < width or not is_blank(row[width:]):
                    raise UsageError(
                        f"{path}, line {n_above + start}: the columns change from {width} to "
                        f"{len(row)}. A table needs equally many cells in every row."
                    )
            if end > start:
                spans.append(f"{n_above + start}–{n_above + end}")
            rows.append(row[:width])
            lines.append(start)
            if len(rows) * width > 200_000:  # Python's own strings take five times the memory
                blocks.append(grid.text_columns(rows, width))
                rows = []
    except csv.Error as error:
        raise UsageError(
            f"{path}, line {n_above + end + 1}: a quote opens a cell and does not end it "
            f"({error}). Double a quote that belongs to the text, and put the cell in quotes."
        ) from error
    if spans:
        shown = ", ".join(spans[:12]) + ", …" * (len(spans) > 12)
        warn(f"In {path}, quotes join several lines into each of {len(spans)} row(s): {shown}.")
    blocks.append(grid.text_columns(rows, width))
    return list(map(pa.concat_arrays, zip(*blocks, strict=True))), np.array(lines, np.intp)
