"""Choosing ACDL's scaling, locality and size on held-out training rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from acdl._utils.progress import progress
from acdl._utils.types import Array
from acdl.models.self_validating import Task

_MARGIN = 0.5  # standard errors by which a smaller size may trail the best


class Candidate(NamedTuple):
    standardize: bool
    whiten: bool | str
    locality: float


class Validated(NamedTuple):
    candidate: Candidate
    scores: Array  # (sizes, held-out rows, classes)
    accuracies: Array  # (sizes,), by the task's metric
    n_rows: float = 1  # of equal weight, that would give as steady an accuracy

    @property
    def errors(self) -> Array:
        return np.sqrt(self.accuracies * (1 - self.accuracies) / self.n_rows)

    @property
    def merit(self) -> float:
        """The better half of the path, since one size alone is too noisy to choose by."""
        return float(np.sort(self.accuracies)[len(self.accuracies) // 2 :].mean())

    def smallest_good_size(self) -> int:
        """Its position on the path. One row more or less is never a difference."""
        if not self.scores.shape[1]:
            return 0
        best = self.accuracies.argmax()
        margin = max(_MARGIN * self.errors[best], 1 / self.scores.shape[1])
        return int(np.flatnonzero(self.accuracies >= self.accuracies[best] - margin - 1e-9)[-1])


def search(
    options: dict[str, list[Any]],
    score_path: Callable[[Candidate, Array, Array], Iterator[Array]],
    task: Task,
    n_sizes: int,
    verbose: bool,
) -> Validated:
    """One setting at a time, from the first option of each. A tie keeps the earlier."""
    folds, labels = task.folds, task.distinct.labels
    first = Candidate(**{key: values[0] for key, values in options.items()})
    if not folds:
        return Validated(first, np.empty((n_sizes, 0, labels.max() + 1)), np.full(n_sizes, np.nan))
    weights = task.distinct.weights[task.held].astype(np.float64)
    n_rows = weights.sum() ** 2 / (weights @ weights)

    def validate(candidate: Candidate) -> Validated:
        scores = np.concatenate([list(score_path(candidate, *fold)) for fold in folds], axis=1)
        return Validated(candidate, scores, np.array(list(map(task.score, scores))), n_rows)

    best = None
    changes = [{}, *({key: value} for key, values in options.items() for value in values[1:])]
    for change in progress(changes, "ACDL: validating", verbose):
        tried = validate((best.candidate if best else first)._replace(**change))
        best = tried if best is None or tried.merit > best.merit else best
    assert best is not None
    return best
