"""What running leaves. Every table, figure and MLflow run is drawn from these."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter

from acdl._files import read_json, write_json
from acdl._types import Settings
from acdl.experiment.spec import Experiment

Record = TypeVar("Record")


@dataclass(frozen=True)
class Layout:
    """How a data set was divided, and what its features are."""

    data_hash: str
    n_splits: int
    n_train: int
    n_test: int
    n_features: int
    n_classes: int
    same_rows: bool  # the splits differ only in their seeds
    same_test: bool
    image_shape: list[int] | None
    n_standardised: int
    saw_labels: bool  # the extractor did
    twin_share: float  # of test rows, those that also occur in training


@dataclass(frozen=True)
class Fit:
    """One method at one size on one split. docs/results.md defines the fields."""

    split: int = 0
    asked: int | None = None
    on_path: bool = False  # a point of the curve of a method that chooses its size
    step: str = ""  # which point, where no size was asked for
    status: Literal["ok", "skipped", "failed"] = "ok"
    size: int | None = None
    numbers: int | None = None
    bytes: int | None = None
    validation: float | None = None
    settings: Settings | None = None
    edges: list[str] = field(default_factory=list)  # keys chosen at an end of their grid
    note: str = ""
    fit_seconds: float | None = None
    tune_seconds: float | None = None
    predict_seconds: float | None = None
    file: str | None = None
    retry: bool = False  # the next run may do better: this one raised, or lacked memory


@dataclass(frozen=True)
class Row(Fit):
    """A fit with its test scores."""

    headline: bool = False  # this size stands for the method
    accuracy: float | None = None
    class_accuracy: float | None = None
    macro_f1: float | None = None
    calibration_error: float | None = None
    fresh_accuracy: float | None = None


@dataclass(frozen=True)
class Result:
    """One method's rows, and details of its headline size."""

    rows: list[Row]
    confusion: list[tuple[str, str, int]] = field(default_factory=list)  # true, predicted, count
    credits: list[float] | None = None  # each test row's part in the score, if splits share them
    atoms: list[list[int]] | None = None  # grey levels, where features are pixels


@dataclass(frozen=True)
class Outcome:
    experiment: Experiment
    layout: Layout
    results: dict[str, Result]

    @property
    def has_results(self) -> bool:
        return any(row.status == "ok" for result in self.results.values() for row in result.rows)


@dataclass(frozen=True)
class JobRecord:
    """One job of a sweep. While it runs, it has neither an outcome nor a failure."""

    given: dict[str, str]  # its overrides
    folder: Path | None  # the sweep's
    outcome: Outcome | None = None
    failure: str = ""

    @property
    def is_over(self) -> bool:
        return bool(self.outcome or self.failure)


_adapter: Any = functools.cache(TypeAdapter)


def as_json(record: object) -> Any:
    """Values that JSON lacks, such as an estimator in a grid, become their text."""
    return _adapter(Any).dump_python(record, mode="json", fallback=_plain)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else " ".join(repr(value).split())


def as_record(kind: type[Record], content: object) -> Record:
    return _adapter(kind).validate_python(content)


def write_record(path: Path, record: object) -> None:
    write_json(path, as_json(record))


def read_record(kind: type[Record], path: Path) -> Record:
    return as_record(kind, read_json(path))
