"""Warnings and errors for data that can be read but look mistaken. The data are not changed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.sparse import issparse

from acdl._numerics.sparse import sketch
from acdl._utils.errors import UsageError
from acdl._utils.files import hash_file
from acdl._utils.memory import check_limit
from acdl._utils.messages import abridged, listed, warn
from acdl._utils.types import Array, Rows
from acdl.datasets.dataset import Dataset
from acdl.datasets.leaks import predicts_label
from acdl.tables.texts import MISSING

_FEW_SAMPLES = 20  # samples, below which one per class is no surprise
_CHECKED_ROWS = 2000
_CHECKED_SPARSE_COLUMNS = 500
_OUTLIER_GAP = 20  # times the range of a column's other values


def review_labels(labels: Array, path: Path) -> None:
    classes = np.unique(labels).tolist()
    check_limit(path, "classes", len(classes))
    if len(classes) == len(labels) > _FEW_SAMPLES:
        warn(f"Every sample of {path} has a class of its own. Are the labels ids?")
    if blanks := [name for name in classes if name.strip().casefold() in MISSING]:
        warn(f"{listed(blanks)} in {path} counts as a class. If it means unknown, remove its rows.")
    if alike := _similar_names(classes):
        warn(f"{listed(alike)} in {path} count as different classes.")


def review_groups(data: Dataset, path: Path) -> None:
    """Refuse groups of one sample each, which would be held out at random, as if ungrouped."""
    if data.groups is None or data.found_groups:
        return
    ids = data.groups if data.is_test is None else data.groups[~data.is_test]
    n_groups = len(np.unique(ids))
    advice = "If a part of each id names its group, take that part, as in --group-pattern '^[^_]+'."
    if n_groups == len(ids):
        raise UsageError(
            f"No id in --groups repeats in {path} ({listed(ids, 3)}), so no samples would stay "
            f"together. {advice} If the samples are unrelated, give --random-rows and no --groups."
        )
    if n_groups > 0.9 * len(ids):
        warn(f"The {len(ids)} samples of {path} fall into {n_groups} groups. {advice}")


def _similar_names(names: list[str]) -> list[str]:
    """Return the first set of names that may be one, such as 1 and 1.0, or oak and 'OAK.'."""
    spellings: dict[object, list[str]] = defaultdict(list)
    for name in names:
        try:
            spellings[float(name)].append(name)
        except ValueError:
            bare = unicodedata.normalize("NFKC", name).rstrip(".")
            spellings[bare.casefold() if len(bare) > 1 else bare].append(name)
    return next((names for names in spellings.values() if len(names) > 1), [])


def spelling_hint(unknown: Iterable[str], classes: Iterable[str]) -> str:
    """Return a sentence on the first unknown label that nearly names a class, or ''."""
    known = {name.rstrip(".").casefold(): name for name in map(str, classes)}
    for label in map(str, unknown):
        if name := known.get(label.rstrip(".").casefold()):
            cause = "letter case" if label.casefold() == name.casefold() else "a trailing dot"
            return f" {label!r} differs from {name!r} by {cause}."
    return ""


def review_test_set(data: Dataset, path: str) -> None:
    """Refuse a test set that cannot measure anything, and warn of one that may mislead."""
    if (is_test := data.is_test) is None:
        return
    from acdl._numerics.duplicates import hash_rows

    classes = np.unique(data.labels[~is_test])
    unknown = np.setdiff1d(data.labels[is_test], classes)
    hint = spelling_hint(unknown, classes)
    if not np.isin(data.labels[is_test], classes).any():
        raise UsageError(
            f"The classes of {path} ({listed(unknown)}) are not those of the training set "
            f"({listed(classes)}).{hint}"
        )
    if len(unknown):
        warn(f"The training set has no class {listed(unknown)}. It counts as errors.{hint}")
    if data.groups is not None:
        shared = np.intersect1d(data.groups[~is_test], data.groups[is_test])
        if len(shared):
            raise UsageError(f"The groups {listed(shared)} of {path} are in the training set.")
    if data.inputs.ndim == 1:
        hashes = np.array([hash_file(Path(image)) for image in data.inputs])
    else:
        hashes = hash_rows(sketch(data.inputs))
    if sorted(hashes[~is_test]) == sorted(hashes[is_test]):
        raise UsageError(f"{path} holds the training samples. A test set needs a file of its own.")
    if n_copies := np.isin(hashes[is_test], hashes[~is_test]).sum():
        warn(f"{n_copies} of the {is_test.sum()} samples of {path} are also in the training set.")


def review_values(data: Dataset, path: Path) -> None:
    """Warn of categories that look alike, columns that give the label away, and outliers."""
    alike = ((name, _similar_names(categories)) for name, categories in data.categories.items())
    if duplicates := [f"{listed(texts, 3)} in {name!r}" for name, texts in alike if texts]:
        warn(f"These count as different categories in {path}: {abridged(duplicates, 5)}.")
    if data.holds_images or len(data.labels) < _FEW_SAMPLES:
        return
    rows = np.random.default_rng(0).permutation(len(data.labels))
    rows = (rows if data.is_test is None else rows[~data.is_test[rows]])[:_CHECKED_ROWS]
    y = np.unique(data.labels[rows], return_inverse=True)[1]
    outliers, leaking = [], []
    for index, values in _columns(data.inputs):
        name = f"feature {index + 1}" if data.columns is None else str(data.columns[index])
        is_numeric = data.schema.kinds.get(name, "number") == "number"
        if predicts_label(values[rows].astype(np.float64), y, name in data.categories):
            leaking.append(name)
        if is_numeric and len(far := _outliers(values.astype(np.float64))):
            more = f" and {len(far) - 1} more" if len(far) > 1 else ""
            outliers.append(f"{values[far[0]]:g} in {name!r} (sample {far[0] + 1}{more})")
    if leaking:
        each = "Each of " if len(leaking) > 1 else ""
        warn(
            f"{each}{listed(leaking, 5)} in {path} alone gives the label away. If it is not known "
            "before the label is, leave it out with --ignore."
        )
    if outliers:
        warn(
            f"Suspect cells in {path}, far from the rest of their column: "
            f"{abridged(outliers, 5)}. If they stand for a missing value, leave them empty."
        )


def _columns(X: Rows) -> Iterable[tuple[int, Array]]:
    """Return the columns with their indices. Of a sparse matrix, only the fullest can leak."""
    if not issparse(X):
        return enumerate(X.T)
    by_column = X.tocsc()
    fullest = np.argsort(-np.diff(by_column.indptr), kind="stable")[:_CHECKED_SPARSE_COLUMNS]
    return ((index, by_column[:, [index]].toarray().ravel()) for index in np.sort(fullest))


def _outliers(values: Array) -> Array:
    """Return the rows, a tenth at most, that lie beyond a gap far wider than the others' range."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < _FEW_SAMPLES:
        return np.empty(0, np.intp)
    tail = len(ordered) // 10
    is_far = np.zeros(len(values), bool)
    for sign, rising in ((1, ordered), (-1, -ordered[::-1])):
        inner, outer = rising[-tail - 1 : -1], rising[-tail:]
        spread = inner - rising[tail]
        # Where the others are all alike, as in counts of rare words, only codes such as 999 count.
        is_varied = rising[-tail - 1] > rising[tail]
        is_gap = outer - inner > _OUTLIER_GAP * (spread if is_varied else np.maximum(spread, 40))
        if is_gap.any():
            is_far |= sign * values >= outer[is_gap.argmax()]
    return np.flatnonzero(is_far)
