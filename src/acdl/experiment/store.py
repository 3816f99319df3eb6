"""The one answer to "is this done already?": finished work, in files named by its key."""

import hashlib
import io
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse, load_npz, save_npz

from acdl._utils.errors import UsageError
from acdl._utils.files import hash_json, remove, remove_leftovers, write_bytes
from acdl._utils.reads import Reads, hash_now
from acdl.experiment.layout import ENTRY_NAMES

_DIGEST_BYTES = hashlib.sha256().digest_size
_LISTING = ".files"  # the entry that lists the files which a key's work last read


class Entry(NamedTuple):
    header: Any  # what JSON can hold
    arrays: dict[str, Any]  # arrays, sparse rows, bytes or None

    def packed(self) -> bytes:
        """Return an NPZ archive, followed by its SHA-256."""
        kinds = {name: type(value).__name__ for name, value in self.arrays.items()}
        arrays: Any = {
            name: _as_array(value) for name, value in self.arrays.items() if value is not None
        }
        content = io.BytesIO()
        np.savez(content, json.dumps([self.header, kinds]).encode(), **arrays)
        content.write(hashlib.sha256(content.getbuffer()).digest())
        return content.getvalue()

    @classmethod
    def read(cls, file: Path) -> "Entry | None":
        """Return the entry in a file of what `packed` gave, or None if it is damaged."""
        with file.open("rb") as stream:  # in two parts, since a slice would copy the features
            archive = stream.read(max(os.fstat(stream.fileno()).st_size - _DIGEST_BYTES, 0))
            if hashlib.sha256(archive).digest() != stream.read():
                return None
        with np.load(io.BytesIO(archive)) as stored:
            header, kinds = json.loads(stored["arr_0"].item())
            arrays = {name: _from_array(stored.get(name), kind) for name, kind in kinds.items()}
        return cls(header, arrays)


def _as_array(value: Any) -> Any:
    if issparse(value):
        content = io.BytesIO()
        save_npz(content, value, compressed=False)
        value = content.getvalue()
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value


def _from_array(array: Any, kind: str) -> Any:
    if kind == "csr_array":
        return load_npz(io.BytesIO(array.tobytes()))
    return array.tobytes() if kind == "bytes" else array


class Store:
    """An entry is written to every folder, and read from the first that has it undamaged.

    An entry that another folder has is copied to the first. Without a folder, entries stay in
    memory. `afresh` passes over those of earlier runs.
    """

    def __init__(self, *folders: Path, afresh: bool = False) -> None:
        self.folders = folders
        self.afresh = afresh
        self._in_memory: dict[str, Entry] = {}
        self._written: set[str] = set()
        for folder in folders:
            remove_leftovers(folder)

    def get(self, key: str) -> Entry | None:
        if key in self._in_memory or (self.afresh and key not in self._written):
            return self._in_memory.get(key)
        for number, folder in enumerate(self.folders):
            with suppress(FileNotFoundError):
                if entry := Entry.read(folder / key):
                    if number > 0:
                        write_bytes(self.folders[0] / key, (folder / key).read_bytes())
                    return entry
        return None

    def require(self, key: str) -> Entry:
        if (entry := self.get(key)) is None:
            raise UsageError(
                f"{self.folders[0] / key} is missing or damaged. Run the command, or `dvc repro`, "
                "again."
            )
        return entry

    def put(self, key: str, entry: Entry, is_cacheable: bool = True) -> None:
        if not (self.folders and is_cacheable):
            self._in_memory[key] = entry
            return
        content = entry.packed()
        for folder in self.folders:
            write_bytes(folder / key, content)
        self._written.add(key)

    def name_of(self, key: str) -> str:
        """Return the name of the work with this key, on the files that it reads as they are now."""
        listing = self.get(key + _LISTING)
        return _name(key, {path: hash_now(path) for path in listing.header} if listing else {})

    def put_with_reads(
        self, key: str, reads: Reads, entry: Entry, is_cacheable: bool = True
    ) -> str:
        """Store work under its key and the files that it read, and return its name."""
        if is_cacheable and (reads or self.get(key + _LISTING)):
            self.put(key + _LISTING, Entry(sorted(reads), {}))
        name = _name(key, reads)
        self.put(name, entry, is_cacheable)
        return name

    def keep_only(self, keys: Collection[str]) -> None:
        """Make the first folder hold just these entries, as a stage's output must."""
        for key in self._in_memory.keys() & keys:
            write_bytes(self.folders[0] / key, self._in_memory[key].packed())
        listings = {key.partition(".")[0] + _LISTING for key in keys if "." in key}
        for path in self.folders[0].glob("*"):
            if re.fullmatch(ENTRY_NAMES, path.name) and path.name not in {*keys, *listings}:
                remove(path)


def _name(key: str, reads: Reads) -> str:
    return f"{key}.{hash_json(reads)}" if reads else key
