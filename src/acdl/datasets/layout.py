"""What a user says about how a file is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    label: str | None = None  # a column, or a variable of an array file
    groups: str | None = None
    ignore: Sequence[str] = ()
    encoding: str = "utf-8"
    decimal: str | None = None
    variable: str | None = None
    samples: str | None = None  # "rows" or "columns"

    # What a trained model, or a training set, expects of further data.
    columns: Sequence[str] | None = None
    n_features: int | None = None
    needs_labels: bool = True
