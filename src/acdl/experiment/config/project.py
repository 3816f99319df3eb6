"""Where the project and its configs are."""

import os
import sys
from pathlib import Path


def project_root() -> Path:
    """The checkout that the command was started in, or else the working folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if _is_checkout(folder)), here)


def lasting_root() -> Path:
    """The same, but not the copy that `dvc exp run --temp` works in and then deletes."""
    is_experiment = "DVC_EXP_NAME" in os.environ and "DVC_ROOT" in os.environ
    return Path(os.environ["DVC_ROOT"]) if is_experiment else project_root()


def config_folder() -> Path:
    package = Path(__file__).resolve().parents[2]
    # An editable install runs from a checkout, whose configs are newer than any packaged copy.
    checkouts = filter(_is_checkout, (project_root(), package.parents[1]))
    return next(checkouts, package) / "conf"


def import_from_working_folder() -> None:
    """Last, so that a stray file cannot hide a library."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _is_checkout(folder: Path) -> bool:
    return all((folder / "conf" / name).is_file() for name in ("pipeline.yaml", "method/acdl.yaml"))
