"""`configure` and `track` run on every `dvc repro`. A stamp lets them skip work that stands.

A stamp holds the times and sizes of the files that the work depended on. It lies in the user's
cache, so a clone or a copy always does the work once.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from acdl._utils.code import is_installed
from acdl._utils.files import files_under, hash_json, read_json, writable_cache, write_json

_PACKAGE = Path(__file__).resolve().parents[3]


class Stamp:
    """`key` is whatever else the work depends on. acdl's code and libraries always count."""

    def __init__(self, name: str, *key: object) -> None:
        self._file = writable_cache("stamps") / f"{hash_json(name, str(Path.cwd()))}.json"
        libraries = [_state(Path(folder)) for folder in sys.path if is_installed(Path(folder))]
        self._key = hash_json(key, libraries, _signature([_PACKAGE]))

    def load(self) -> Any:
        """Return what the work gave, or None if it has to be done."""
        with suppress(OSError, ValueError):
            key, paths, signature, outcome = read_json(self._file)
            if key == self._key and signature == _signature(map(Path, paths)):
                return outcome
        return None

    def save(self, paths: Iterable[Path], outcome: Any, unchanged_since: float | None) -> None:
        """Record the work as done, unless a file changed after the time when it began to read."""
        paths = sorted(set(paths))
        signature = _signature(paths)
        changes = (_state(file)[0] / 1e9 for file in _files_of(paths))
        if unchanged_since is None or max(changes, default=0) < unchanged_since:
            write_json(self._file, [self._key, list(map(str, paths)), signature, outcome])


def _signature(paths: Iterable[Path]) -> str:
    return hash_json([(str(file), _state(file)) for file in _files_of(paths)])


def _files_of(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from files_under(path) if path.is_dir() else [path]


def _state(path: Path) -> tuple[int, int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0, 0
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size
