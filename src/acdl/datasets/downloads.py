"""Finding a benchmark's files: the user's copy, then `ACDL_MIRROR`, then a checked download."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

from filelock import FileLock

from acdl._errors import UsageError
from acdl._files import atomic, cache_folder, hash_path
from acdl._types import Settings

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def locate(path: str | None, download: Settings | None) -> Path:
    """`download` holds the mirror's subfolder, base addresses, and a checksum per file."""
    if path is not None:
        found = Path(path).expanduser()
        if not found.exists():
            raise FileNotFoundError(f"There is no file or folder {found}.")
    elif download is None:
        raise UsageError("This data set has no download: set dataset.source.path to your copy.")
    elif (mirror := os.environ.get("ACDL_MIRROR")) and Path(mirror, download["folder"]).is_dir():
        found = Path(mirror, download["folder"])
    else:
        found = cache_folder() / "downloads" / download["folder"]
        for name, checksum in download["files"].items():
            _download(download["urls"], name, checksum, found)
    return _unpack(found) if found.is_file() or download is None else _unpack_within(found)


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
    target = cache_folder() / "unpacked" / hash_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            try:
                with atomic(target) as scratch:
                    if path.suffix.lower() == ".zip":
                        shutil.unpack_archive(path, scratch, "zip")
                    else:
                        shutil.unpack_archive(path, scratch, "tar", filter="data")
            except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
                raise UsageError(f"Cannot unpack {path}: {error}") from error
    return _unpack_within(target)
