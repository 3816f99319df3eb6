"""The suite's problems as data set configs, from the one table in conf/suite_problems.yaml."""

import functools

import yaml

from acdl._utils.checks import check_choice
from acdl._utils.files import packaged
from acdl._utils.types import Settings

_PARTS = ("development", "report")


def suite_part(part: str) -> list[str]:
    check_choice("part", part, *_PARTS)
    return list(_table()[part])


@functools.cache
def suite_datasets() -> dict[str, Settings]:
    """What each problem adds to conf/dataset/files.yaml."""
    table, configs = _table(), {}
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


@functools.cache
def _table() -> Settings:
    return yaml.safe_load(packaged("conf/suite_problems.yaml").read_bytes())
