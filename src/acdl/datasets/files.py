"""A user's file or folder, whatever its kind."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acdl._errors import UsageError
from acdl.datasets.dataset import Dataset, join
from acdl.datasets.images import IMAGE_SUFFIXES, read_images
from acdl.datasets.layout import Layout
from acdl.datasets.review import review_labels, review_test_set

_TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".parquet", ".pq")
_ARRAYS = (".npz", ".mat")
DATA_SUFFIXES = _TABLES + _ARRAYS


def read_path(path: Path, layout: Layout) -> Dataset:
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if path.is_dir():
        if layout.groups not in (None, *layout.optional):
            raise UsageError("A folder of images has no column of groups. Use a separate test set.")
        return read_images(path, layout.needs_labels)
    if suffix in IMAGE_SUFFIXES and not layout.needs_labels:
        return Dataset(np.array([str(path.absolute())]), np.empty(0, str))
    if suffix in _ARRAYS:
        from acdl.datasets.arrays import read_arrays

        return read_arrays(path, layout)
    if suffix in _TABLES:
        from acdl.datasets.tables import read_table

        return read_table(path, layout)
    raise UsageError(
        f"Cannot tell what {path} holds. Give a file that ends in {', '.join(DATA_SUFFIXES)}, "
        "or a folder of images."
    )


def read_files(path: Path, test: str | None = None, **options: Any) -> Dataset:
    """Labelled data, with a separate test set if there is one. `options` make a `Layout`."""
    layout = Layout(**options)
    data = read_path(path, layout)
    review_labels(data.labels, path)
    if test is None:
        return data
    columns = None if data.columns is None else data.columns.tolist()
    n_features = None if data.holds_images else data.inputs.shape[1]
    optional = [layout.groups, *layout.ignore]
    alike = replace(layout, columns=columns, n_features=n_features, optional=optional)
    held_out = read_path(Path(test).expanduser(), alike)
    review_test_set(data, held_out, Path(test))
    return join(data, held_out)


def read_data(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    test: str | os.PathLike[str] | None = None,
    groups: str | None = None,
    ignore: Sequence[str] = (),
    encoding: str = "utf-8",
    decimal: str | None = None,
    variable: str | None = None,
    samples: str | None = None,
) -> Dataset:
    """Read any file or folder that the commands read."""
    options = {key: value for key, value in locals().items() if key != "path"}
    return read_files(Path(path).expanduser(), **options)
