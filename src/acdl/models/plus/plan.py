"""What the estimator asks of a fit."""

from dataclasses import dataclass

PLENTY = 8000  # rows, from which no teacher is needed


@dataclass(frozen=True)
class Request:
    sizes: list[int]  # falling
    max_bytes: int | None
    whiten: bool
    tune: bool
    seed: int
    verbose: bool
