"""From a data set's config to its samples."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from acdl._utils.checks import check_choice
from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.datasets import benchmarks, packaged
from acdl.datasets.dataset import Dataset
from acdl.datasets.downloads import locate
from acdl.datasets.files import paths_read, read_files
from acdl.datasets.layout import Layout

_PACKAGED: dict[str, Callable[..., Dataset]] = {
    "toy": packaged.make_toy,
    "digits": packaged.load_digits,
    "mnist5k": packaged.load_mnist5k,
    "multiview": packaged.make_multiview,
}
_FROM_DISK: dict[str, Callable[..., Dataset]] = {
    "files": read_files,
    "idx": benchmarks.read_idx,
    "class_folders": benchmarks.read_class_folders,
    "matlab_split": benchmarks.read_matlab_split,
    "bmw_histograms": benchmarks.read_bmw_histograms,
    "bmw_images": benchmarks.read_bmw_images,
}


def source_paths(source: Settings) -> list[Path]:
    """The user's files and folders that `fetch` reads, of which none lies inside another."""
    given = [Path(source[key]).expanduser() for key in ("path", "test") if source.get(key)]
    if source.get("reader") != "files":
        return given
    layout = Layout(**{key.name: source[key.name] for key in fields(Layout) if key.name in source})
    paths = dict.fromkeys(path for start in given for path in paths_read(start, layout))
    return [path for path in paths if paths.keys().isdisjoint(path.parents)]


def fetch(source: Settings, download: Settings | None, expect: Settings | None) -> Dataset:
    options = dict(source)
    reader, path = options.pop("reader"), options.pop("path")
    check_choice("dataset.source.reader", reader, *_PACKAGED, *_FROM_DISK)
    if reader in _PACKAGED:
        return _PACKAGED[reader](**options)
    is_one_file = reader == "files" and download is not None and len(download["files"]) == 1
    if reader == "files" and path is not None and download is None:
        location = Path(path).expanduser()  # the reader unpacks it, as for the commands
    else:
        location = locate(path, download, *(download["files"] if download and is_one_file else ()))
    data = _FROM_DISK[reader](location, **options)
    counts = {"samples": len(data.labels), "classes": len(set(data.labels))}
    if expect is not None and counts != expect:
        raise UsageError(
            f"{location} holds {counts['samples']} samples in {counts['classes']} classes, but "
            f"this data set has {expect['samples']} in {expect['classes']}. To use the copy as it "
            "is, set dataset.expect=null."
        )
    return data
