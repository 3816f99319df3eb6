"""How large a user's file may be. Each limit is checked before the memory is taken."""

from pathlib import Path

from acdl._utils.errors import UsageError
from acdl._utils.memory import require_memory

_SAMPLE = "Use a sample of its rows, or save the numbers as float32 in an NPZ file."
_UNPACK = "If you trust it, unpack it yourself and give the folder."
LIMITS = {
    "rows": (20_000_000, _SAMPLE),
    "columns": (100_000, "Keep those that matter, or save wider data as an NPZ file."),
    "sparse columns": (500_000, "Number the features that occur from 1, or hash them to fewer."),
    "classes": (2_000, "Is the label a measurement or an id? If not, merge or drop rare classes."),
    "bytes in one line": (2**24, "Is it a table, with a line for each row?"),
    "bytes of text": (4 * 10**9, _SAMPLE),
    "bytes of sheets": (10**9, "Save the table as CSV or Parquet."),
    "bytes of sheets per byte of file": (50, "Save the table as CSV or Parquet."),
    "packed files": (10**6, _UNPACK),
    "bytes unpacked": (20 * 10**9, _UNPACK),
    "bytes unpacked per byte of archive": (200, _UNPACK),
}
_BYTES_PER_CELL = 24  # a float, and the two copies of it that training makes


def check_limit(path: Path, what: str, count: int) -> None:
    most, way_round = LIMITS[what]
    if count > most:
        raise UsageError(
            f"{path} has {count:,} {what} or more, and the limit is {most:,}. {way_round}"
        )


def check_size(path: Path, n_rows: int, n_columns: int, n_bytes: int = 0) -> None:
    """For a table that takes `n_bytes` before it is parsed."""
    check_limit(path, "rows", n_rows)
    check_limit(path, "columns", n_columns)
    check_memory(path, n_rows * n_columns, n_bytes)


def check_memory(path: Path, n_cells: int, n_bytes: int = 0) -> None:
    require_memory(_BYTES_PER_CELL * n_cells + n_bytes, f"Reading {path}", _SAMPLE)
