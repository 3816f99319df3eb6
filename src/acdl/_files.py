"""Atomic writes, content hashes and the user's cache folder."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs


@contextmanager
def atomic(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `target` only on success."""
    target = Path(target).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix is kept because writers choose their format by it.
    scratch = target.with_name(f".partial-{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        yield scratch
        if scratch.is_dir() and target.is_dir():
            shutil.rmtree(target)
        scratch.replace(target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def hash_json(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def hash_path(path: Path) -> str:
    """Hash a file's content, or the names and contents of all files under a folder."""
    if not path.is_dir():
        return hash_file(path)[:16]
    files = (
        Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names
    )
    return hash_json({file.relative_to(path).as_posix(): hash_file(file) for file in files})


def cache_folder() -> Path:
    return Path(os.environ.get("ACDL_CACHE") or platformdirs.user_cache_path("acdl")).absolute()
