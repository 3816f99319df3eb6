"""Which reader a table's file needs."""

from pathlib import Path

from acdl._utils.errors import UsageError
from acdl.datasets.dataset import Dataset
from acdl.datasets.libsvm import LIBSVM_START, read_libsvm
from acdl.tables import formats
from acdl.tables.delimited import read_delimited, read_text
from acdl.tables.grid import Grid
from acdl.tables.layout import Layout

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
_JSON_LINES = (".jsonl", ".ndjson")
_LIBSVM = (".libsvm", ".svm", ".svmlight")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
ARRAYS = (".npz", ".mat")
TEXTS = (*_DELIMITED, *_JSON_LINES, ".arff")
TABLES = (*TEXTS, ".gz", *_WORKBOOKS, *_PARQUET)
DATA_SUFFIXES = (*TABLES, *_LIBSVM, *ARRAYS)
# The UCI and LIBSVM collections name their text files so.
_PARTS = ("", ".train", ".test", ".tra", ".tes", ".tr", ".t", ".scale")


def read_grid(path: Path, layout: Layout) -> Grid | Dataset:
    """A LIBSVM file has no cells to interpret, so it is a data set at once."""
    if path.is_dir() or path.suffix.lower() in _PARQUET:
        return formats.read_parquet(path)
    if path.suffix.lower() in _WORKBOOKS:
        from acdl.tables.workbooks import read_workbook

        return read_workbook(path, layout)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*TEXTS, *_LIBSVM, *_PARTS):
        raise UsageError(
            f"Cannot tell what {path} holds. Give a file that ends in {', '.join(DATA_SUFFIXES)}, "
            "or a folder, zip or tar of images."
        )
    text = read_text(path, layout.encoding)
    if suffix in _JSON_LINES:
        return formats.read_json_lines(path, text)
    if suffix == ".arff":
        return formats.read_arff(path, text.decode())
    if suffix in _LIBSVM or LIBSVM_START.match(text):
        refuse_column_names(path, layout)
        return read_libsvm(path, text, layout)
    return read_delimited(path, text, layout)


def refuse_column_names(path: Path, layout: Layout) -> None:
    roles = filter(None, [layout.time, layout.fold_column])
    if names := [*layout.categorical, *layout.keep, *roles]:
        raise UsageError(f"{path} is no table with names, so it has no column {names[0]!r}.")


def holds_parquet(folder: Path) -> bool:
    """Parts lie in the folder itself, or in subfolders named column=value."""
    entries = list(folder.glob("[!._]*"))
    return bool(entries) and all(
        ("=" in entry.name and holds_parquet(entry))
        if entry.is_dir()
        else entry.suffix.lower() in _PARQUET
        for entry in entries
    )
