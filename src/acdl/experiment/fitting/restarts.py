"""Restarting a method whose fit depends on its random start."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from acdl._numerics.folds import stratified_sample
from acdl._utils.types import Array
from acdl.experiment import protocol
from acdl.experiment.building import build
from acdl.experiment.features.split import Split
from acdl.experiment.fitting.held_out import predict
from acdl.experiment.fitting.tuning import count_atoms, fit
from acdl.experiment.schema import Metric, Step
from acdl.experiment.scores import score
from acdl.models.base import ScoreClassifier


class TrainingScore(NamedTuple):
    score: float
    # The mean lead of a row's true class, in standard deviations. It still tells two fits apart
    # where both get every training row right.
    margin: float = 0.0


class Restart(NamedTuple):
    model: Any
    training_score: TrainingScore


def best_start(
    step: Step, split: Split, metric: Metric, seed: int, verbose: bool
) -> tuple[Restart, bool]:
    """Return the start to keep, and whether the method is erratic on these rows.

    The first start is kept, unless a second clearly differs from it. Then the method is erratic,
    and the best of several by training score is kept.
    """
    sample = scored_sample(split, np.arange(len(split.y)))

    def fit_start(number: int) -> Restart:
        model = fit(build(step, seed + protocol.RESTART_SEED_STEP * number, verbose), split)
        return Restart(model, score_on_training_rows(model, sample, metric))

    first = fit_start(0)
    second = fit_start(1)
    if _are_alike(first, second):
        return first, False
    starts = itertools.chain([first, second], map(fit_start, range(2, protocol.MAX_STARTS)))
    return max(starts, key=lambda start: start.training_score), True


def takes_seed(step: Step) -> bool:
    """Return whether the split's seed reaches a `random_state` of the estimator."""
    first, second = (build(step, seed).get_params() for seed in (0, 1))
    return any(key.endswith("random_state") and first[key] != second[key] for key in first)


def scored_sample(split: Split, rows: Array) -> Split:
    """Return a stratified sample of these training rows, on which starts are compared."""
    y = np.unique(split.y[rows], return_inverse=True)[1]
    sample = stratified_sample(y, protocol.RESTART_SCORED_ROWS, np.random.RandomState(0))
    return split.fold(rows[sample], held_out=rows[:0])


def score_on_training_rows(model: Any, sample: Split, metric: Metric) -> TrainingScore:
    if not isinstance(model, ScoreClassifier):
        return TrainingScore(score(metric, sample.y, predict(model, sample.X)))
    scores = model._scores(sample.X)
    is_true_class = sample.y[:, None] == model.classes_
    leads = scores[is_true_class] - np.where(is_true_class, -np.inf, scores).max(axis=1)
    margin = float(leads.mean() / (leads.std() or 1.0))
    return TrainingScore(score(metric, sample.y, model.classes_[scores.argmax(axis=1)]), margin)


def _are_alike(*starts: Restart) -> bool:
    scores = [start.training_score.score for start in starts]
    margins = [max(start.training_score.margin, 1) for start in starts]
    sizes = [count_atoms(start.model) or 1 for start in starts]
    return (
        max(scores) - min(scores) <= protocol.RESTART_SCORE_GAP
        and max(margins) <= protocol.RESTART_MARGIN_RATIO * min(margins)
        and max(sizes) <= protocol.RESTART_SIZE_RATIO * min(sizes)
    )
