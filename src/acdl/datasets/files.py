"""A user's file or folder, whatever its kind."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acdl._utils.cells import category_name
from acdl._utils.errors import UsageError
from acdl.datasets.dataset import Dataset, join
from acdl.datasets.images import IMAGE_SUFFIXES, read_images
from acdl.datasets.layout import Layout
from acdl.datasets.review import review_labels, review_test_set

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
_LIBSVM = (".libsvm", ".svm", ".svmlight")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_ARRAYS = (".npz", ".mat")
DATA_SUFFIXES = (
    *_DELIMITED,
    *_JSON_LINES,
    ".arff",
    *_LIBSVM,
    ".gz",
    *_WORKBOOKS,
    *_PARQUET,
    *_ARRAYS,
)
# The UCI and LIBSVM collections name their text files so.
_PARTS = ("", ".train", ".test", ".tra", ".tes", ".tr", ".t", ".scale")


def read_data(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    test: str | os.PathLike[str] | None = None,
    groups: str | None = None,
    time: str | None = None,
    fold_column: str | None = None,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    categorical: Sequence[str] = (),
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    variable: str | None = None,
    samples: str | None = None,
) -> Dataset:
    """Read any file or folder that the commands read, by the same rules.

    Parameters
    ----------
    path : str or path-like
        A table, an NPZ or MATLAB file, or a folder with a subfolder of images per class.
    label : str, default=None
        The column or variable of classes. Any column may be named by position, as "#3".
    test : str or path-like, default=None
        A separate test set, whose samples follow the others and are marked in `is_test`.
    groups : str, default=None
        A column whose equal values must stay on one side of every split.
    time : str, default=None
        A column of numbers or dates that puts the rows in order. It is no feature.
    fold_column : str, default=None
        A column that names each row's fold, for `acdl.compare`. It is no feature.
    ignore, categorical : list of str, default=()
        Columns to leave out, and columns whose numbers are codes of categories.
    include : list of str, default=()
        Columns to keep as features, though they look like a clock, an id or a copy of the label.
    header : bool, default=None
        Whether the first row names the columns. None expects so, but refuses one like the data.
    sheet : str, default=None
        The sheet of a workbook; by default the first visible one that has the columns named.
    encoding : str, default="utf-8"
        Of a text file.
    decimal : {".", ","}, default=None
        The decimal mark, where the file leaves doubt.
    variable : str, default=None
        The matrix of features in an NPZ or MATLAB file, where there is doubt.
    samples : {"rows", "columns"}, default=None
        Whether samples are the rows or the columns of that matrix, or of a table.

    Returns
    -------
    Dataset
        For `acdl.compare`. Its `X` is an array, or a data frame where a table has text, dates or
        missing values. `y` holds the labels as text, and `groups` the groups.

    Examples
    --------
    >>> import acdl, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trees.csv")
    ...     _ = file.write_text("height,soil,kind\\n12,clay,oak\\n?,loam,elm\\n")
    ...     data = acdl.read_data(file, label="kind")
    >>> data.X.to_dict("list"), data.y.tolist()
    ({'height': [12.0, nan], 'soil': ['clay', 'loam']}, ['oak', 'elm'])
    """
    options = {key: value for key, value in locals().items() if key != "path"}
    return read_files(Path(path).expanduser(), **options)


def read_files(path: Path, test: str | None = None, **options: Any) -> Dataset:
    """Labelled data, with a separate test set if there is one. `options` make a `Layout`."""
    layout = Layout(**options)
    data = read_path(path, layout)
    review_labels(data.labels, path)
    if test is None:
        return data
    alike = replace(
        layout,
        columns=None if data.columns is None else data.columns.tolist(),
        n_features=None if data.holds_images else data.inputs.shape[1],
        schema=data.schema,
        include=(),
        categorical=(),
        optional=[layout.groups, layout.time, layout.fold_column, *layout.ignore],
        training_header=data.origin.header if data.origin else (),
    )
    held_out = read_path(Path(test).expanduser(), alike)
    held_out = replace(held_out, labels=spelled_as(data.labels, held_out.labels))
    joined = join(data, held_out)
    held_out = replace(held_out, inputs=joined.inputs[len(data.inputs) :])
    review_test_set(data, held_out, Path(test))
    return joined


def spelled_as(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels of another file, which may pad them with spaces or write 1 as 1.0 or true as TRUE."""
    exact = set(classes.tolist())
    known = {category_name(name): name for name in sorted(exact)}
    names, codes = np.unique(labels, return_inverse=True)
    spelled = [n if n in exact else known.get(category_name(n), n) for n in names.tolist()]
    return np.array(spelled, str)[codes]


def read_path(path: Path, layout: Layout) -> Dataset:
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if path.is_dir() and not _holds_parquet(path):
        if layout.groups not in (None, *layout.optional):
            raise UsageError("A folder of images has no column of groups. Use a separate test set.")
        _refuse_column_names(path, layout)
        return read_images(path, layout.needs_labels)
    if suffix in IMAGE_SUFFIXES and not layout.needs_labels:
        return Dataset(np.array([str(path.absolute())]), np.empty(0, str))
    if suffix in _ARRAYS:
        from acdl.datasets.arrays import read_arrays

        _refuse_column_names(path, layout)
        return read_arrays(path, layout)
    return _read_table(path, layout)


def _read_table(path: Path, layout: Layout) -> Dataset:
    from acdl.datasets import formats
    from acdl.datasets.delimited import read_delimited, read_text
    from acdl.datasets.tables import Table
    from acdl.datasets.workbooks import read_workbook

    if path.is_dir() or path.suffix.lower() in _PARQUET:
        return Table(path, formats.read_parquet(path), layout).dataset()
    if path.suffix.lower() in _WORKBOOKS:
        return Table(path, read_workbook(path, layout), layout).dataset()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*_DELIMITED, *_JSON_LINES, ".arff", *_LIBSVM, *_PARTS):
        raise UsageError(
            f"Cannot tell what {path} holds. Give a file that ends in {', '.join(DATA_SUFFIXES)}, "
            "or a folder of images."
        )
    text = read_text(path, layout.encoding)
    if suffix in _JSON_LINES:
        return Table(path, formats.read_json_lines(path, text), layout).dataset()
    if suffix == ".arff":
        return Table(path, formats.read_arff(path, text.decode()), layout).dataset()
    if suffix in _LIBSVM or formats.LIBSVM_START.match(text):
        _refuse_column_names(path, layout)
        if layout.groups or layout.ignore:
            raise UsageError(f"{path} is a LIBSVM file, which has no columns to name.")
        return formats.read_libsvm(path, text, layout)
    grid = read_delimited(path, text, layout)
    del text  # as large as the table
    return Table(path, grid, layout).dataset()


def _refuse_column_names(path: Path, layout: Layout) -> None:
    roles = filter(None, [layout.time, layout.fold_column])
    if names := [*layout.categorical, *layout.keep, *roles]:
        raise UsageError(f"{path} is no table with names, so it has no column {names[0]!r}.")


def _holds_parquet(folder: Path) -> bool:
    """Parts lie in the folder itself, or in subfolders named column=value."""
    entries = list(folder.glob("[!._]*"))
    return bool(entries) and all(
        ("=" in entry.name and _holds_parquet(entry))
        if entry.is_dir()
        else entry.suffix.lower() in _PARQUET
        for entry in entries
    )
