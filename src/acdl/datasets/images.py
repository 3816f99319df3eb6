"""Folders with one subfolder of images per class."""

import os
from pathlib import Path

import numpy as np

from acdl._utils.errors import UsageError
from acdl._utils.messages import listed
from acdl.datasets.dataset import Dataset
from acdl.datasets.review import warn

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES |= {".pgm", ".ppm", ".pbm"}
_PARTS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def list_images(folder: Path) -> list[Path]:
    """Images at any depth, sorted. Hidden files are passed over, and others with a warning."""
    files = []
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    _warn_skipped(
        [f for f in files if f.suffix.lower() not in IMAGE_SUFFIXES], folder, "not images"
    )
    images = sorted(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
    if not images:
        raise UsageError(f"{folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
    return images


def read_images(folder: Path, needs_labels: bool = True) -> Dataset:
    """An image outside any subfolder has the label ''; training leaves it out."""
    folder = folder.absolute()
    paths = np.array(list(map(str, list_images(folder))))
    parts = (Path(path).relative_to(folder).parts for path in paths)
    labels = np.array([part[0] if len(part) > 1 else "" for part in parts])
    if not needs_labels:
        return Dataset(paths, labels)
    loose = labels == ""
    if len(set(labels[~loose])) < 2:
        raise UsageError(f"{folder} needs one subfolder of images per class, and at least two.")
    _warn_skipped(list(map(Path, paths[loose])), folder, "in no class's subfolder")
    subfolders = {path.name for path in folder.glob("[!.]*") if path.is_dir()} - {"__MACOSX"}
    if empty := sorted(subfolders - set(labels)):
        warn(f"Left out the subfolder(s) {listed(empty)}, with no images.")
    if {name.casefold() for name in labels[~loose]} <= _PARTS:
        warn(f"{listed(sorted(subfolders))} count as the classes. Did you mean one of them?")
    return Dataset(paths[~loose], labels[~loose])


def _warn_skipped(files: list[Path], folder: Path, why: str) -> None:
    if files:
        examples = ", ".join(str(file.relative_to(folder)) for file in sorted(files)[:3])
        warn(f"Left out {len(files)} file(s) that are {why}: {examples}")
