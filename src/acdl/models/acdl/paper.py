"""ACDL as its authors describe it: Algorithm 1, and the procedure of their demo."""

import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from acdl._numerics.folds import stratified_sample
from acdl._numerics.kmeans import nearest_centre
from acdl._numerics.linalg import one_hot, unit_rows
from acdl._utils.progress import progress
from acdl._utils.types import Array
from acdl.models.acdl.descent import descend
from acdl.models.acdl.path import PathPoint
from acdl.models.acdl.reduction import redundant_atoms, restore_lost_classes
from acdl.models.sizes import SizeWarning, keep_used

FEWEST_REMOVED = {"pairs": 3, "nearest": 1}


def run_rounds(
    points: Array,
    labels: Array,
    code: Callable[[Array, Array], Array],
    rng: np.random.RandomState,
    *,
    gamma: float,
    epsilon: float,
    init: str,
    reduction: str,
    max_atoms: int,
    verbose: bool,
    **descent: Any,
) -> PathPoint:
    """Descend and remove redundant atoms by turns. `descent` holds the settings of `descend`."""
    targets = gamma**0.5 * one_hot(labels, labels.max() + 1)
    constraint = [] if descent["delta"] is None else [np.full((len(points), 1), descent["delta"])]
    stacked = np.hstack([points, targets, *constraint], dtype=points.dtype)
    atom_part = slice(points.shape[1])
    label_part = slice(points.shape[1], points.shape[1] + targets.shape[1])
    atoms, codes = _start(stacked, labels, max_atoms, init == "identity", rng)
    history = []
    for _ in progress(itertools.count(), "ACDL rounds", verbose):
        entered, objective = atoms, descent["alpha"] * len(stacked)
        if init == "random":
            draws = np.random.default_rng(rng.randint(2**31))
            codes = draws.random((len(stacked), len(atoms)), np.float32)
        elif codes is None and atoms is not stacked:  # there, X = I fits exactly
            codes = code(stacked, atoms)
        if codes is not None:
            codes = codes.astype(stacked.dtype, copy=False)
            atoms, objective = descend(stacked, entered, codes, **descent)
        history.append((len(atoms), objective))
        removed = ~restore_lost_classes(atoms, entered, label_part)
        removed &= redundant_atoms(atoms[:, atom_part], atoms[:, label_part], epsilon, reduction)
        if removed.sum() < FEWEST_REMOVED[reduction]:
            break
        atoms = atoms[~removed]
        codes = codes.compress(~removed, 1) if codes is not None and init == "identity" else None
    owners = atoms[:, label_part].argmax(axis=1)
    is_used = np.ones(len(atoms), bool) if codes is None else np.count_nonzero(codes, axis=0) > 0
    kept = keep_used(is_used, owners)
    weights = unit_rows(atoms[kept, label_part])  # Eq. 20
    return PathPoint(atoms[kept, atom_part], weights, owners[kept], epsilon, history)


def _start(
    stacked: Array, labels: Array, max_atoms: int, with_codes: bool, rng: np.random.RandomState
) -> tuple[Array, Array | None]:
    """The first atoms, and codes that give each sample to its own atom or else the nearest."""
    if len(stacked) <= max_atoms:
        return stacked, np.eye(len(stacked), dtype=stacked.dtype) if with_codes else None
    warnings.warn(
        f"Starting from a stratified sample of {max_atoms} of the {len(stacked)} samples; "
        "max_atoms sets this limit.",
        SizeWarning,
        stacklevel=6,
    )
    atoms = stacked[stratified_sample(labels, max_atoms, rng)]
    if not with_codes:
        return atoms, None
    return atoms, one_hot(nearest_centre(stacked, atoms), len(atoms), stacked.dtype)
