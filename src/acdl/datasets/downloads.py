"""Finding a benchmark's files: the user's copy, then `ACDL_MIRROR`, then a checked download."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

from filelock import FileLock

from acdl._utils.errors import UsageError
from acdl._utils.files import atomic, cache_folder, hash_path, writable_cache
from acdl._utils.types import Settings

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def locate(path: str | None, download: Settings | None, file: str | None = None) -> Path:
    """`download` holds the mirror's subfolder, base addresses, and a checksum per file.

    `file` picks one from a folder that several data sets share.
    """
    if path is not None:
        location = Path(path).expanduser()
        if not location.exists():
            raise FileNotFoundError(f"There is no file or folder {location}.")
    elif download is None:
        raise UsageError("This data set has no download: set dataset.source.path to your copy.")
    elif mirrored := _mirrored(download, file):
        location = mirrored
    else:
        location = cache_folder() / "downloads" / download["folder"]
        for name, checksum in download["files"].items():
            if not (location / name).exists():
                writable_cache(f"downloads/{download['folder']}")
            _download(download["urls"], name, checksum, location)
    if file is not None and location.is_dir():
        return location / file
    return _unpack(location) if location.is_file() or download is None else _unpack_within(location)


def _mirrored(download: Settings, file: str | None) -> Path | None:
    if mirror := os.environ.get("ACDL_MIRROR"):
        folder = Path(mirror, download["folder"])
        return folder if (folder / (file or "")).exists() else None
    return None


def _download(urls: list[str], name: str, checksum: str, folder: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    failures = []
    for url in urls:
        try:
            pooch.retrieve(url + name, checksum, name, folder, progressbar=sys.stderr.isatty())
        except (OSError, ValueError) as error:
            failures.append(f"  {url}{name}: {str(error)[:250]}")
        else:
            return
    raise OSError(
        "\n".join([f"Could not download {name}, whose checksum must be {checksum}.", *failures])
        + f"\nPut a copy in {folder} or in $ACDL_MIRROR/{folder.name}, "
        "or set dataset.source.path to an archive or an unpacked folder."
    )


def _unpack_within(folder: Path) -> Path:
    """The folder itself, unless an archive is all that it has to offer."""
    entries = list(folder.glob("[!._]*"))
    subfolders = [entry for entry in entries if entry.is_dir()]
    archives = [entry for entry in entries if entry.name.lower().endswith(_ARCHIVES)]
    if len(subfolders) == 1:
        return _unpack_within(subfolders[0])
    if archives and not subfolders:
        # Caltech101's images come beside a smaller archive of annotations.
        return _unpack(max(archives, key=lambda archive: archive.stat().st_size))
    return folder


def _unpack(path: Path) -> Path:
    if not (path.is_file() and path.name.lower().endswith(_ARCHIVES)):
        return path
    target = writable_cache("unpacked") / hash_path(path)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            try:
                with atomic(target) as scratch:
                    if path.suffix.lower() == ".zip":
                        shutil.unpack_archive(path, scratch, "zip")
                    else:
                        _unpack_tar(path, scratch)
            except (OSError, EOFError, KeyError, tarfile.TarError, zipfile.BadZipFile) as error:
                raise UsageError(f"Cannot unpack {path}: {error}") from error
    return _unpack_within(target)


def _unpack_tar(path: Path, folder: Path) -> None:
    """Plain files only. tarfile's own filter needs Python 3.11.4, and Debian 12 has 3.11.2."""
    folder.mkdir()
    with tarfile.open(path) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            if not member.isdir() and (content := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
