"""Where one data set's files lie."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from acdl._files import hash_json


@dataclass(frozen=True)
class Folders:
    features: Path
    models: Path  # a subfolder per method
    results: Path  # a file per method

    @classmethod
    def in_pipeline(cls, suite: str, dataset: str) -> Self:
        return cls(*(Path("data", p, dataset) for p in ("features", "models", f"results/{suite}")))


def study_folder(suite: str, dataset: str) -> Path:
    return Path("data/studies", suite, dataset)


def file_name(name: str) -> str:
    """A name that any file system takes, different for different names."""
    safe = re.sub(r"[^\w+-]", "_", name)[:80]
    return name if safe == name and name else f"{safe}-{hash_json(name)[:6]}"
