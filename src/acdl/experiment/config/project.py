"""Where the project and its configs are."""

import os
import sys
from pathlib import Path


def project_root() -> Path:
    """The study that the command was started in, or else the working folder."""
    here = Path.cwd()
    studies = (
        folder for folder in (here, *here.parents) if (folder / "conf/pipeline.yaml").is_file()
    )
    return next(studies, here)


def lasting_root() -> Path:
    """The same, but not the copy that `dvc exp run --temp` works in and then deletes."""
    is_experiment = "DVC_EXP_NAME" in os.environ and "DVC_ROOT" in os.environ
    return Path(os.environ["DVC_ROOT"]) if is_experiment else project_root()


def import_from_working_folder() -> None:
    """Last, so that a stray file cannot hide a library."""
    sys.path += {str(Path.cwd()), str(project_root())} - set(sys.path)
