"""Histograms of colours, and how much they should count beside shape and texture."""

import numpy as np

from acdl._numerics.folds import make_folds
from acdl._numerics.linalg import one_hot, unit_rows
from acdl._utils.types import Array
from acdl.features._images import Source, open_image

_SIDE = 64
_LEVELS = 5  # of red, of green and of blue
N_COLOURS = 5 * _LEVELS**3  # for the whole picture and its quarters
_WEIGHTS = (0, 0.25, 0.5, 1, 2, 4)
_RIDGES = (0.01, 0.1, 1)
JUDGED_IMAGES = 1000


def colour_histograms(image: Source) -> Array:
    """Square roots of the shares of colours. A pixel is shared among its eight nearest bins."""
    pixels = np.asarray(open_image(image, "RGB", 2 * _SIDE).resize((_SIDE, _SIDE)), np.float32)
    quarters = pixels.reshape(2, _SIDE // 2, 2, _SIDE // 2, 3).transpose(4, 0, 2, 1, 3)
    places = quarters.reshape(3, 4, -1, 1) * ((_LEVELS - 1) / 255)
    red, green, blue = np.maximum(1 - np.abs(places - np.arange(_LEVELS, dtype=np.float32)), 0)
    counts = (red[..., None] * green[:, :, None]).reshape(4, -1, _LEVELS**2).mT @ blue
    return unit_rows(np.sqrt(np.append(counts.sum(axis=0), counts))[None])[0]


def colour_weight(
    words: Array, colours: Array, labels: Array, groups: Array, rng: np.random.RandomState
) -> float:
    """The factor on `colours` with which ridge regression best predicts held-out labels.

    No one factor suits all data: what finds a lamp's colour drowns the shapes of painted things.
    Colour is left out unless it helps by more than a standard error.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    folds = make_folds(colours, labels, rng, groups).pairs
    centred = (rows - rows.mean(axis=0) for rows in (words, colours))
    of_words, of_colours = ((rows @ rows.T).astype(np.float64) / len(rows) for rows in centred)
    word_spread, colour_spread = np.trace(of_words), np.trace(of_colours)
    if colour_spread < 1e-8:
        return 0.0
    if word_spread < 1e-8 or not folds:
        return 1.0
    targets = one_hot(labels, labels.max() + 1)
    errors = []
    for weight in _WEIGHTS:
        gram = (of_words / word_spread + weight**2 * of_colours / colour_spread) / (1 + weight**2)
        tried = (_errors(gram, targets, folds, ridge / len(gram)) for ridge in _RIDGES)
        errors.append(min(tried, key=np.sum))
    best = int(np.argmin(np.sum(errors, axis=1)))
    gains = errors[0] - errors[best]
    is_clear = gains.sum() > gains.std() * np.sqrt(len(gains))
    return float(is_clear * _WEIGHTS[best] * np.sqrt(word_spread / colour_spread))


def _errors(gram: Array, targets: Array, folds: list[tuple[Array, Array]], ridge: float) -> Array:
    """Each held-out row's squared error, with the scores stretched as suits them best."""
    scores, truths = [], []
    for train, held in folds:
        shares = targets[train].mean(axis=0)
        system = gram[np.ix_(train, train)] + ridge * np.eye(len(train))
        scores.append(gram[np.ix_(held, train)] @ np.linalg.solve(system, targets[train] - shares))
        truths.append(targets[held] - shares)
    score, truth = np.concatenate(scores), np.concatenate(truths)
    stretch = max(np.vdot(score, truth), 0) / (np.vdot(score, score) or 1)
    return np.square(stretch * score - truth).sum(axis=1)
