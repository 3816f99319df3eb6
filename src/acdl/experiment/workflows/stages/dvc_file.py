"""Writing dvc.yaml. It cannot include another file, nor take a list of dependencies from one.

So each study has a copy of the stages, and `configure` writes into it what they were found to read.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from acdl._utils.code import Code
from acdl._utils.errors import UsageError
from acdl._utils.files import packaged, write_text
from acdl._utils.messages import listed

_FOUND = re.compile(r"(?ms)^( +)(  # Found by `configure` for (\w+):\n)(.*?)(?=^\1outs:)")
_PACKAGE = Path(__file__).resolve().parents[3]


@dataclass
class Needs:
    """What one stage reads in the project, on any of its data sets."""

    deps: set[str] = field(default_factory=set)
    params: dict[str, list[str] | None] = field(default_factory=dict)

    def add(self, *paths: Path, is_output: bool = False) -> None:
        for path in paths:
            is_known = is_output or path.exists() or path.with_name(f"{path.name}.dvc").exists()
            if is_known and (name := _in_project(path)):
                self.deps.add(name)

    def add_code(self, code: Code) -> None:
        """One of acdl's innermost folders stands for its files, to keep the lists short."""
        for file in (source.file for source in code.sources.values()):
            is_inner = file.is_relative_to(_PACKAGE) and not any(file.parent.glob("*/__init__.py"))
            if not {"site-packages", "dist-packages"} & set(file.parts):
                self.add(file.parent if is_inner else file)

    def add_configs(self, *files: Path, key: str | None = None) -> None:
        for file in files:
            if "site-packages" not in file.parts and (name := _in_project(file)):
                self.params[name] = [key] if key else None

    def as_yaml(self, indent: str) -> str:
        lines = [f"  - {_scalar(name)}" for name in sorted(self.deps)]
        lines += ["params:"] if self.params else []
        for name, keys in sorted(self.params.items()):
            lines.append(f"  - {_scalar(name)}:" + (f" [{', '.join(keys)}]" if keys else ""))
        return "".join(f"{indent}{line}\n" for line in lines)


def _in_project(path: Path) -> str | None:
    """By the name that it has there, even if it is a link to elsewhere."""
    relative = Path(os.path.relpath(path))
    return relative.as_posix() if relative.parts and relative.parts[0] != ".." else None


def _scalar(name: str) -> str:
    text = yaml.safe_dump([name.replace("${", "\\${")], allow_unicode=True, width=2**20)
    return text.removeprefix("- ").rstrip()


def write_needs(file: Path, needs: dict[str, Needs]) -> None:
    """DVC has read the old lists already. The plans stand in for whatever those lack."""
    if not file.is_file():
        return
    old = file.read_text(encoding="utf-8")
    gone: list[str] = []

    def rewritten(found: re.Match[str]) -> str:
        indent, mark, stage, block = found.groups()
        before = yaml.safe_load(f"{indent}deps:\n{block}")
        names = [*(before["deps"] or ()), *(next(iter(file)) for file in before.get("params", ()))]
        wanted = needs[stage].deps | needs[stage].params.keys()
        gone.extend(name for name in names if name not in wanted and not Path(name).exists())
        return indent + mark + needs[stage].as_yaml(indent)

    if (new := _FOUND.sub(rewritten, old)) != old:
        write_text(file, new)
    if gone and "DVC_STAGE" in os.environ:
        raise UsageError(
            f"{file} still named {listed(dict.fromkeys(gone), 3)}, which you have removed. It is "
            "up to date now, so run the command again."
        )


def check_version(file: Path) -> None:
    if file.is_file() and "acdl stage train " in file.read_text(encoding="utf-8"):
        raise UsageError(f"{file} has the stages of an earlier acdl. Run `acdl init --upgrade .`")


def study_file() -> str:
    """The packaged stages, for a study in a repository of its own."""
    stages = packaged("dvc.yaml").read_text(encoding="utf-8").partition("\n  toy:")[0]
    return _FOUND.sub(r"\1\2", stages)


def copy_stages(study: str, file: Path, reports: Path, is_cached: bool) -> None:
    """For a further study in this project, which a plain `dvc repro` is not to run.

    `dvc pull` fails on a cached output that nobody has made, so caching them is a choice.
    """
    root = Path(os.path.relpath(".", file.parent)).as_posix()
    own = (
        f"{{study: {study}, root: {root}, file: {file.as_posix()}, reports: {reports.as_posix()}}}"
    )
    header = f"# Written by `make stages` from {root}/dvc.yaml. Edit that file.\n"
    stages = study_file().partition("\nstages:")[2]
    stages = stages if is_cached else stages.replace("cache: true", "cache: false")
    write_text(file, f"{header}vars:\n  - {root}/conf/{study}.yaml\n  - {own}\n\nstages:{stages}")
