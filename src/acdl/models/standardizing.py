"""Whether a classifier should put its columns in common units, decided from the training rows."""

import numpy as np

from acdl._numerics.folds import stratified_sample
from acdl._numerics.linalg import squared_distances
from acdl._utils.types import Array

_MOST_ROWS = 2000
_MOST_QUERIES = 500
_ERRORS = 2  # standard errors of a paired difference


def offsets(n_columns: int) -> Array:
    """The means that standardised columns get: 1 and −1 by turns.

    About a mean of 0, a residual could not tell a row from its negative. Unit length loses the
    direction of the mean, so that must not be the one in which all columns grow together.
    """
    return np.resize([1.0, -1.0], n_columns)


def column_scaling(rows: Array, labels: Array, is_forced: bool) -> tuple[Array, Array] | None:
    """Each column's origin and unit, or None where the columns are better left as they are.

    Standardising serves measurements in different units, and harms pixels, counts and embeddings.
    So it must make the nearest neighbour clearly better. Where a few columns drown out the rest,
    as one in grams does among others in kilograms, it must only do no clear harm.
    """
    chosen = stratified_sample(labels, _MOST_ROWS, np.random.RandomState(0))
    sample, labels = rows[chosen].astype(np.float64), labels[chosen]
    mean = sample.mean(axis=0)
    variances = np.where(np.ptp(sample, axis=0) > 0, sample.var(axis=0), 0)
    deviations = np.sqrt(np.where(variances > 0, variances, variances.max() or 1.0))
    scaling = mean - offsets(len(mean)) * deviations, deviations
    if is_forced:
        return scaling
    if not variances.any():
        return None
    raw, standard = (
        _are_right(sample - mean, labels, unit) for unit in (deviations.max(), deviations)
    )
    gain, noise = standard.sum() - raw.sum(), np.sqrt(np.count_nonzero(standard != raw))
    shares = variances / variances.sum()
    is_drowned = 1 / (shares @ shares) < np.count_nonzero(variances) / 4
    return scaling if gain > _ERRORS * noise or (is_drowned and gain > -noise) else None


def _are_right(centred: Array, labels: Array, units: Array) -> Array:
    """Whether each of some rows has the class of its nearest other row."""
    points = (centred / units).astype(np.float32)
    queries = np.arange(0, len(points), -(-len(points) // _MOST_QUERIES))
    distances = squared_distances(points[queries], points)
    distances[np.arange(len(queries)), queries] = np.inf
    return labels[distances.argmin(axis=1)] == labels[queries]
