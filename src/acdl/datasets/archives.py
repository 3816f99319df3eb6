"""Zip and tar archives, unpacked once into the user's cache."""

import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from acdl._utils.errors import UsageError
from acdl._utils.files import atomic, hash_json, hash_path, writable_cache
from acdl._utils.limits import check_limit

_SMALL_BYTES = 10**8
# RuntimeError is for a password, or a kind of compression that Python lacks.
_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")) and path.is_file()


def unpack(path: Path, encoding: str = "utf-8") -> Path:
    """The folder of its contents. `encoding` is that of names which a zip does not mark."""
    place = writable_cache("unpacked") / hash_json(hash_path(path), encoding)
    target = place / path.name  # so that messages name the archive
    with FileLock(place.with_suffix(".lock")):
        if not target.exists():
            try:
                with atomic(target) as scratch:
                    scratch.mkdir()
                    if path.suffix.lower() == ".zip":
                        _unpack_zip(path, scratch, encoding)
                    else:
                        _unpack_tar(path, scratch)
            except _DAMAGE as error:
                raise UsageError(f"Cannot unpack {path}: {error}") from error
            except (UnicodeError, LookupError) as error:
                raise UsageError(
                    f"The names in {path} are not {encoding} text. Unpack it yourself, or name "
                    "their encoding, such as --encoding cp437."
                ) from error
    return target


def _check_size(path: Path, n_files: int, n_bytes: int) -> None:
    check_limit(path, "packed files", n_files)
    check_limit(path, "bytes unpacked", n_bytes)
    if n_bytes > _SMALL_BYTES:
        check_limit(path, "bytes unpacked per byte of archive", n_bytes // path.stat().st_size)


def _unpack_zip(path: Path, folder: Path, encoding: str) -> None:
    """The library keeps each file inside the folder, and within its declared size."""
    with zipfile.ZipFile(path, metadata_encoding=encoding) as archive:
        members = archive.infolist()
        _check_size(path, len(members), sum(member.file_size for member in members))
        for member in members:
            member.filename = member.filename.replace("\\", "/")  # as some Windows tools write
            archive.extract(member, folder)


def _unpack_tar(path: Path, folder: Path) -> None:
    """Plain files only. tarfile's own filter needs Python 3.11.4, and Debian 12 has 3.11.2."""
    n_bytes = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            n_bytes += member.size
            _check_size(path, count, n_bytes)
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            if not member.isdir() and (content := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                    n_bytes += copy.tell() - member.size  # a link declares no size
