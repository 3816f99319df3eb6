"""Which atoms are redundant: Eq. 5, and the rule of the authors' demo."""

import numpy as np
from scipy.special import entr

from acdl._numerics.linalg import squared_distances
from acdl._utils.types import Array

# Many atoms serve one class alone. Below this, their entropies differ by rounding, which must not
# rank them.
_LEAST_ENTROPY = 1e-4


def restore_lost_classes(atoms: Array, entered: Array, label_part: slice) -> Array:
    """Give a class with no atoms left those that it entered the round with, and mark them."""
    classes_before = entered[:, label_part].argmax(axis=1)
    restored = np.zeros(len(atoms), bool)
    while (lost := ~np.isin(classes_before, atoms[:, label_part].argmax(axis=1))).any():
        atoms[lost] = entered[lost]
        restored |= lost
    return restored


def redundant_atoms(atoms: Array, weights: Array, epsilon: float, reduction: str) -> Array:
    """Mark the atoms to remove, given their classifier weights. Each class keeps its best."""
    thresholds = removal_thresholds(atoms, weights, weights.argmax(axis=1), reduction)
    return (thresholds < epsilon) | (thresholds <= 1e-7)  # duplicates are close at any ε


def removal_thresholds(
    atoms: Array, weights: Array, atom_classes: Array, reduction: str = "nearest"
) -> Array:
    """Return, for each atom, the ε above which it is redundant, or infinity if it never is."""
    merits = _margin(weights) if reduction == "pairs" else -_entropy(weights)
    squares = np.full(len(atoms), np.inf)
    for label in np.flatnonzero(np.bincount(atom_classes) > 1):
        members = np.flatnonzero(atom_classes == label)
        # Best first, and equals in order of index: an atom can only yield to an earlier one.
        members = members[np.argsort(-merits[members], kind="stable")]
        centred = atoms[members].astype(np.float64) - atoms[members[0]]
        distances = squared_distances(centred, centred)
        distances /= distances.max() or 1.0
        if reduction == "pairs":
            nearest = distances.min(
                axis=1, where=np.tri(len(members), k=-1, dtype=bool), initial=np.inf
            )
            squares[members] = np.where(merits[members] < merits[members[0]] / 2, 0, nearest)
        else:
            np.fill_diagonal(distances, np.inf)
            is_later = distances.argmin(axis=1) < np.arange(len(members))
            squares[members] = np.where(is_later, distances.min(axis=1), np.inf)
    return np.sqrt(squares)


def _margin(weights: Array) -> Array:
    ordered = np.sort(weights, axis=1)
    return ordered[:, -1] - ordered[:, -2]


def _entropy(weights: Array) -> Array:
    clipped = np.maximum(weights.astype(np.float64), 1e-300)
    shares = clipped / clipped.sum(axis=1, keepdims=True)
    return np.maximum(entr(shares).sum(axis=1), _LEAST_ENTROPY)
