"""The suite's problems as data set configs, from the one table in conf/suite_problems.yaml."""

import functools
from pathlib import Path

import yaml

from acdl._checks import check_choice
from acdl._types import Settings

_PARTS = ("development", "report")


def suite_part(part: str) -> list[str]:
    check_choice("part", part, *_PARTS)
    return list(_read("suite_problems.yaml")[part])


@functools.cache
def suite_datasets() -> dict[str, Settings]:
    """What each problem adds to conf/dataset/files.yaml."""
    table, configs = _read("suite_problems.yaml"), {}
    for name, problem in (item for part in _PARTS for item in table[part].items()):
        template = table["collections"][problem["collection"]]
        own = {key: text.format(name=name, **problem) for key, text in template.items()}
        configs[name] = {
            "title": name,
            "credit": own["credit"],
            "source": problem["source"],
            "download": {
                "folder": problem["collection"],
                "urls": [own["url"]],
                "files": {own["file"]: f"sha256:{problem['sha256']}"},
            },
            "split": table["split"],
        }
    return configs


def _read(name: str) -> Settings:
    package = Path(__file__).resolve().parents[1]
    # A wheel holds conf/ inside the package, and a checkout beside src/.
    folder = package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"
    return yaml.safe_load((folder / name).read_bytes())
