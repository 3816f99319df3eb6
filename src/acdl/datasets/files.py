"""A user's file or folder, whatever its kind."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acdl.datasets.dataset import Dataset, join
from acdl.datasets.images import IMAGE_SUFFIXES, read_images
from acdl.datasets.layout import Layout

_TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".parquet", ".pq")
_ARRAYS = (".npz", ".mat")


def read_path(path: Path, layout: Layout) -> Dataset:
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if path.is_dir():
        if layout.groups is not None:
            raise ValueError("A folder of images has no column of groups. Use a separate test set.")
        return read_images(path, layout.needs_labels)
    if suffix in IMAGE_SUFFIXES and not layout.needs_labels:
        return Dataset(np.array([str(path.absolute())]), np.empty(0, str))
    if suffix in _ARRAYS:
        from acdl.datasets.arrays import read_arrays

        return read_arrays(path, layout)
    if suffix in _TABLES:
        from acdl.datasets.tables import read_table

        return read_table(path, layout)
    raise ValueError(
        f"Cannot tell what {path} holds. Give a file that ends in {', '.join(_TABLES + _ARRAYS)}, "
        "or a folder of images."
    )


def read_files(path: Path, test: str | None = None, **options: Any) -> Dataset:
    """Labelled data, with a separate test set if there is one. `options` make a `Layout`."""
    layout = Layout(**options)
    data = read_path(path, layout)
    if test is None:
        return data
    columns = None if data.columns is None else data.columns.tolist()
    n_features = None if data.holds_images else data.inputs.shape[1]
    alike = replace(layout, groups=None, ignore=(), columns=columns, n_features=n_features)
    return join(data, read_path(Path(test).expanduser(), alike))
