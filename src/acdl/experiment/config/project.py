"""Where the project and its configs are."""

import os
import sys
from pathlib import Path


def project_root() -> Path:
    """The study that the command was started in, or else the working folder."""
    here = Path.cwd()
    return next(
        (one for one in (here, *here.parents) if (one / "conf/pipeline.yaml").is_file()), here
    )


def lasting_root() -> Path:
    """The same, but not the copy that `dvc exp run --temp` works in and then deletes."""
    is_experiment = "DVC_EXP_NAME" in os.environ and "DVC_ROOT" in os.environ
    return Path(os.environ["DVC_ROOT"]) if is_experiment else project_root()


def packaged(name: str) -> Path:
    """A wheel holds conf/, reports/ and dvc.yaml inside the package, and a checkout beside src/."""
    package = Path(__file__).resolve().parents[2]
    return package / name if (package / name).exists() else package.parents[1] / name


def import_from_working_folder() -> None:
    """Last, so that a stray file cannot hide a library."""
    sys.path += [
        folder for folder in {str(Path.cwd()), str(project_root())} if folder not in sys.path
    ]
