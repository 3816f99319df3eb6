"""Each row's weight, from `class_weight` and `sample_weight`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from acdl._utils.errors import UsageError, checking_input
from acdl._utils.messages import listed
from acdl._utils.types import Array


def row_weights(
    labels: Array, classes: Array, class_weight: object, sample_weight: ArrayLike | None
) -> Array:
    weights = np.ones(len(labels)) if sample_weight is None else _checked(sample_weight, labels)
    if isinstance(class_weight, Mapping):
        weights = weights * _by_class(class_weight, classes)[labels]
    elif class_weight == "balanced":
        totals = np.bincount(labels, weights)
        weights = weights / np.where(totals > 0, totals, 1)[labels]
    elif class_weight is not None:
        raise UsageError(
            f"class_weight must be None, 'balanced' or a weight per label, not {class_weight!r}."
        )
    if not weights.any():
        raise UsageError("The weights of all rows are zero; some weight must be positive.")
    return weights


def _checked(sample_weight: ArrayLike, labels: Array) -> Array:
    with checking_input():
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
    if weights.shape != labels.shape:
        raise UsageError(f"sample_weight has shape {weights.shape}, for {len(labels)} rows.")
    if weights.min() < 0:
        raise UsageError(f"sample_weight must not be negative, and holds {weights.min()}.")
    return weights


def _by_class(given: Mapping[object, float], classes: Array) -> Array:
    """A key names the label that equals it or is spelled like it: 1 serves for '1', and back."""
    names = classes.tolist()
    places = {str(name): i for i, name in enumerate(names)} | {n: i for i, n in enumerate(names)}
    by_place = {places.get(key, places.get(str(key))): weight for key, weight in given.items()}
    # A fold may lack a class, so spare keys are a mistake only beside a class without one.
    if None in by_place and len(by_place) <= len(names):
        spare = [key for key in given if key not in places and str(key) not in places]
        raise UsageError(f"class_weight names {listed(spare)}; the classes are {listed(names)}.")
    with checking_input():
        weights = np.array([by_place.get(i, 1.0) for i in range(len(names))], np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise UsageError(f"class_weight must be finite and positive: {dict(given)!r}.")
    return weights
