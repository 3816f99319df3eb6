"""acdl init"""

import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from acdl import __version__
from acdl._utils.errors import UsageError
from acdl._utils.files import check_writable, packaged, write_text
from acdl._utils.messages import listed, note

_TEMPLATE = Path(__file__).parents[1] / "template"
_QUIET_DVC = "[core]\n    analytics = false\n    check_update = false\n"
_AUTHOR = ["-c", "user.name=acdl init", "-c", "user.email=acdl@localhost"]


def main(arguments: Namespace) -> None:
    folder: Path = arguments.folder
    check_writable(folder, "Give another folder.")
    files = _files()
    kept = [name for name in files if (folder / name).exists() or (folder / name).is_symlink()]
    written = [name for name in files if name not in kept]
    for name in written:
        write_text(folder / name, files[name])
    if kept:
        note(f"Kept your own {listed(kept)}.")
    is_new = _run(folder, "git", "rev-parse", check=False).returncode != 0
    if is_new:
        _run(folder, "git", "init")
    if not (folder / ".dvc").exists():
        inner = [] if (folder / ".git").exists() else ["--subdir"]
        _run(folder, sys.executable, "-m", "dvc", "init", *inner)
        write_text(folder / ".dvc/config", _QUIET_DVC)
    if is_new:  # `dvc exp run` starts from a commit
        is_known = _run(folder, "git", "var", "GIT_COMMITTER_IDENT", check=False).returncode == 0
        author = [] if is_known else _AUTHOR
        _run(folder, "git", "add", "--force", "--", ".dvc/config", *written)
        _run(folder, "git", *author, "commit", "--message", "Start a study")
    print(f"Made a study in {folder}. There, `dvc repro` runs it, and README.md says what to edit.")


def _files() -> dict[str, str]:
    from sklearn.datasets import load_wine

    # Their suffix keeps git, DVC and the linters from taking them for this project's own.
    files = {
        file.relative_to(_TEMPLATE).as_posix().removesuffix(".in"): file.read_text(encoding="utf-8")
        for file in _TEMPLATE.rglob("*.in")
    }
    stages = packaged("dvc.yaml").read_text(encoding="utf-8").partition("\n  toy:")[0]
    stages = stages.replace("src/acdl/experiment/reporting", "requirements.txt")
    return files | {
        "dvc.yaml": stages.replace("[conf/method, conf/features]", "[conf/method]"),
        "conf/curves.vega.json": packaged("conf/curves.vega.json").read_text(encoding="utf-8"),
        "requirements.txt": f"# From its repository or its wheel.\nacdl=={__version__}\n",
        "wines.csv": load_wine(as_frame=True).frame.to_csv(index=False, lineterminator="\n"),
    }


def _run(folder: Path, *command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if check and done.returncode:
        raise UsageError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done
