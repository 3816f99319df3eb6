"""Making a dictionary, and making it smaller: fewer atoms, axes, columns and class weights."""

import math
from dataclasses import replace

import numpy as np

from acdl._numerics.kmeans import kmeans
from acdl._numerics.linalg import one_hot, solve_ridge, squared_distances, squared_norms
from acdl._utils.types import Array
from acdl.models.acdl_plus.dictionary import Dictionary
from acdl.models.acdl_plus.plan import FAINT_COLUMNS, FIRST_COEF, LEAST_AXES
from acdl.models.sizes import keep_used
from acdl.models.weights import WeightedRows


def clustered(data: WeightedRows, axes: Array, n_atoms: int, seed: int) -> Dictionary:
    """Atoms by k-means within each class. There are fewer than asked if rows are too few."""
    rng, points = np.random.RandomState(seed), data.rows @ axes
    shares = _shares(np.bincount(data.labels), n_atoms)
    blocks = [kmeans(points[data.labels == c], n, rng, max_iter=5) for c, n in enumerate(shares)]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    # No class weight is zero, which would fix it there.
    coefs = _first_coef(len(blocks)) * (one_hot(owners, len(blocks), np.float32) - 1e-3)
    return Dictionary(axes, np.vstack(blocks), coefs, owners)


def with_fitted_coefs(model: Dictionary, data: WeightedRows) -> Dictionary:
    """By least squares on the codes, pulled toward each atom's own class."""
    codes = model.codes(data.rows)
    weighted = codes.T.multiply(data.weights).tocsr()
    targets, own = (one_hot(labels, data.n_classes) for labels in (data.labels, model.owners))
    coefs = solve_ridge((weighted @ codes).toarray(), weighted @ targets + own, 1.0)
    return replace(model, coefs=(_first_coef(data.n_classes) * coefs).astype(np.float32))


def merged(model: Dictionary, data: WeightedRows, n_atoms: int) -> Dictionary:
    """Drop unused atoms, then join those of one class, cheapest first by Ward's cost."""
    usage = data.weights @ model.codes(data.rows)
    kept = keep_used(usage > 0, model.owners)
    model, usage = model.keeping(kept), usage[kept] + 1e-9
    atoms, coefs = model.atoms.copy(), model.coefs.copy()
    costs = squared_distances(atoms, atoms) * np.outer(usage, usage) / (usage[:, None] + usage)
    costs[model.owners[:, None] != model.owners] = np.inf
    np.fill_diagonal(costs, np.inf)
    alive = np.ones(len(atoms), bool)
    for _ in range(len(atoms) - n_atoms):
        i, j = np.unravel_index(costs.argmin(), costs.shape)
        usage[i] += usage[j]
        for part in (atoms, coefs):
            part[i] += usage[j] / usage[i] * (part[j] - part[i])
        alive[j] = False
        costs[j] = costs[:, j] = np.inf
        peers = np.flatnonzero(np.isfinite(costs[i]))
        weights = usage[i] * usage[peers] / (usage[i] + usage[peers])
        costs[i, peers] = costs[peers, i] = weights * squared_norms(atoms[peers] - atoms[i])
    return replace(model, atoms=atoms, coefs=coefs).keeping(alive)


def with_fewer_axes(model: Dictionary, faint: float, most: int | None = None) -> Dictionary:
    """Turn to the atoms' principal axes, and drop the faint ones.

    A code ignores every direction in which the atoms agree, so K atoms need K − 1 axes at most.
    """
    _, spreads, turn = np.linalg.svd(model.atoms - model.atoms.mean(axis=0), full_matrices=False)
    n_axes = max(_needed(spreads**2, faint), min(LEAST_AXES, len(model.atoms) - 1))
    turn = turn[:n_axes][:most].T
    return replace(model, axes=model.axes @ turn, atoms=model.atoms @ turn)


def with_fewer_columns(
    model: Dictionary, variances: Array, faint: float, most: int | None = None
) -> Dictionary:
    """Drop the columns that move the projected rows least."""
    energies = variances * squared_norms(model.axes)
    order = np.argsort(-energies, kind="stable")
    kept = order[: _needed(energies[order], FAINT_COLUMNS * faint)][:most]
    axes = np.zeros_like(model.axes)
    axes[kept] = model.axes[kept]
    return replace(model, axes=axes)


def _needed(falling: Array, faint: float) -> int:
    return 1 + int(np.sum(falling.cumsum(dtype=float) < (1 - faint) * falling.sum(dtype=float)))


def _first_coef(n_classes: int) -> float:
    return FIRST_COEF * max(1.0, math.log10(n_classes))


def _shares(counts: Array, n_atoms: int) -> Array:
    """One atom per class, and the rest in proportion to the square root of its rows."""
    shares = np.ones(len(counts), np.intp)
    for _ in range(min(n_atoms, counts.sum()) - len(counts)):
        shares[np.argmax((shares < counts) * np.sqrt(counts) / (shares + 0.5))] += 1
    return shares
