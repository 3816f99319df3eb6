"""Signs that data are not what their owner takes them for. The data are never changed."""

import hashlib
import warnings
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from acdl._errors import UsageError
from acdl._files import hash_file
from acdl._messages import listed
from acdl._types import Array
from acdl.datasets.cells import MISSING
from acdl.datasets.dataset import Dataset

_FEW = 20  # samples, below which one per class is no surprise


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def review_labels(labels: Array, path: Path) -> None:
    classes = np.unique(labels).tolist()
    if len(classes) == len(labels) > _FEW:
        warn(f"Every sample of {path} has a class of its own. Are the labels ids?")
    if blanks := [name for name in classes if name.strip().casefold() in MISSING]:
        warn(f"{listed(blanks)} in {path} counts as a class. If it means unknown, remove its rows.")
    spellings = defaultdict(list)
    for name in classes:
        with suppress(ValueError):
            spellings[float(name)].append(name)
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        warn(f"{listed(alike)} in {path} count as different classes.")


def review_test_set(train: Dataset, test: Dataset, path: Path) -> None:
    """Refuse a test set that cannot measure anything, and warn of one that may mislead."""
    strangers = np.setdiff1d(test.labels, train.labels)
    if not np.isin(test.labels, train.labels).any():
        raise UsageError(
            f"The classes of {path} ({listed(strangers)}) are not those of the training set "
            f"({listed(np.unique(train.labels))})."
        )
    if len(strangers):
        warn(f"The training set has no class {listed(strangers)}. Its samples count as errors.")
    if train.groups is not None and test.groups is not None:
        shared = np.intersect1d(train.groups, test.groups)
        if len(shared):
            raise UsageError(f"The groups {listed(shared)} of {path} are in the training set.")
    known, tested = _fingerprints(train.inputs), _fingerprints(test.inputs)
    if sorted(known) == sorted(tested):
        raise UsageError(f"{path} holds the training samples. A test set needs a file of its own.")
    if n_copies := sum(map(set(known).__contains__, tested)):
        warn(f"{n_copies} of the {len(tested)} samples of {path} are also in the training set.")


def _fingerprints(inputs: Array) -> list[str]:
    if inputs.ndim == 1:
        return [hash_file(Path(image)) for image in inputs]
    return [hashlib.sha256(sample.astype(np.float64).tobytes()).hexdigest() for sample in inputs]
