"""A data set in memory, and its copy between pipeline stages."""

import hashlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from acdl._errors import UsageError
from acdl._files import atomic, hash_file
from acdl._types import Array


@dataclass(frozen=True)
class Dataset:
    inputs: Array  # rows of features, a stack of images, or paths of images
    labels: Array  # text; empty where the data have none
    is_test: Array | None = None  # where the data come with their own split
    groups: Array | None = None
    columns: Array | None = None
    image_shape: Array | None = None  # where rows of features are pixels

    @property
    def holds_images(self) -> bool:
        return self.inputs.ndim != 2

    def content_hash(self) -> str:
        """Of the samples, their labels and their division; for images, not of where they lie."""
        parts = [self.labels, self.is_test, self.groups]
        digest = hashlib.sha256(repr(self.inputs.shape).encode())
        if self.inputs.ndim == 1:
            parts.append(np.array([hash_file(Path(image)) for image in self.inputs]))
        else:
            parts.append(self.inputs)
        for part in parts:
            digest.update(b"" if part is None else np.ascontiguousarray(part).view(np.uint8).data)
        return digest.hexdigest()[:16]

    def save(self, path: Path) -> None:
        parts: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        parts["content_hash"] = self.content_hash()  # so that an edited image changes this file
        with atomic(path) as scratch:
            np.savez(scratch, **{name: part for name, part in parts.items() if part is not None})

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        with np.load(path) as parts:
            return cls(**{name: parts[name] for name in parts if name != "content_hash"})


def join(train: Dataset, test: Dataset) -> Dataset:
    """One data set that keeps the given split."""
    if train.inputs.shape[1:] != test.inputs.shape[1:]:
        raise UsageError(
            f"A training sample has the shape {train.inputs.shape[1:]}, "
            f"but a test sample has {test.inputs.shape[1:]}."
        )
    n_train, n_test = len(train.inputs), len(test.inputs)
    return Dataset(
        np.concatenate([train.inputs, test.inputs]),
        np.concatenate([train.labels, test.labels]),
        is_test=np.arange(n_train + n_test) >= n_train,
        groups=None if train.groups is None else np.append(train.groups, [""] * n_test),
        columns=train.columns,
    )
