"""Where the configs are, and where results go."""

from dataclasses import dataclass
from pathlib import Path


def project_root() -> Path:
    """The checkout that the command was started in, or else the working folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if _is_checkout(folder)), here)


def config_folder() -> Path:
    package = Path(__file__).resolve().parents[2]
    # An editable install runs from a checkout, whose configs are newer than any packaged copy.
    checkouts = filter(_is_checkout, (project_root(), package.parents[1]))
    return next(checkouts, package) / "conf"


def _is_checkout(folder: Path) -> bool:
    return (folder / "conf/pipeline.yaml").is_file() and (
        folder / "conf/method/acdl.yaml"
    ).is_file()


@dataclass(frozen=True)
class Folders:
    """The files of one data set's comparison."""

    features: Path
    models: Path  # a subfolder per method
    results: Path  # a file per method
    report: Path

    @classmethod
    def in_pipeline(cls, suite: str, dataset: str) -> "Folders":
        features, models, results = (
            Path("data", p, dataset) for p in ("features", "models", f"results/{suite}")
        )
        return cls(features, models, results, Path("reports", dataset))
