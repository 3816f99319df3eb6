"""A comparison's folder, which may also hold files of the user's own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from acdl._errors import UsageError
from acdl._files import check_writable, read_json, write_json

_WORK = "work"


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Hold the folder against other runs, and yield the subfolder for work in progress."""
    work = folder / _WORK
    is_ours = any((work / mark).exists() for mark in ("experiment.json", "written.json", ".lock"))
    if folder.is_file() or (folder.exists() and any(folder.iterdir()) and not is_ours):
        raise UsageError(f"{folder} exists and is not a comparison. Give a new or empty folder.")
    check_writable(work, "Give another folder.")
    try:
        lock = FileLock(work / ".lock", timeout=0).acquire()
    except Timeout:
        raise UsageError(f"Another comparison is running in {folder}.") from None
    with lock:
        if not (work / "written.json").exists():
            # Folders of version 0.1 have no such list. Their pictures are named by their results.
            methods = [file.stem for file in work.glob("results/*.json")]
            drawn = [f"{kind}_{name}.png" for name in methods for kind in ("confusion", "atoms")]
            write_json(work / "written.json", drawn)
        for leftover in [*folder.glob(".partial-*"), *work.rglob(".partial-*")]:
            remove(leftover)
        yield work


@contextmanager
def replacing_report(folder: Path) -> Iterator[Path]:
    """Yield a folder to write in. Its files then replace the last report's, and no others."""
    staging, listing = folder / _WORK / ".partial-report", folder / _WORK / "written.json"
    staging.mkdir()
    yield staging
    old = set(read_json(listing))
    new = {file.relative_to(staging).as_posix() for file in staging.rglob("*") if file.is_file()}
    write_json(listing, sorted(old | new))
    for name in new:
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)
    for stale in (folder / name for name in old - new):
        if stale.resolve().is_relative_to(folder.resolve()):
            stale.unlink(missing_ok=True)
            if stale.parent.is_dir() and not any(stale.parent.iterdir()):
                stale.parent.rmdir()
    write_json(listing, sorted(new))
    remove(staging)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
