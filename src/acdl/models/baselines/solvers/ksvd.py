"""K-SVD (Aharon, Elad and Bruckstein 2006) with Rubinstein's approximate atom update."""

import math
from collections.abc import Iterable

import numpy as np

from acdl._numerics.jit import kernel
from acdl._numerics.linalg import one_hot, solve_ridge, squared_norms, unit_rows
from acdl._utils.types import Array
from acdl.coding.chunks import gram_matrix
from acdl.coding.omp import batch_omp
from acdl.coding.products import SparseCodes
from acdl.models.weights import WeightedRows

_FEWEST_USERS = 4
_MOST_CORRELATION = 0.99
_MOST_NONZERO = 30


def sample_atoms(rows: Array, n_atoms: int, rng: np.random.RandomState) -> Array:
    """Return up to `n_atoms` random non-zero rows, at unit length."""
    return unit_rows(rows[rng.permutation(np.flatnonzero(rows.any(axis=1)))[:n_atoms]])


def ksvd(
    rows: Array, atoms: Array, n_nonzero: int, passes: Iterable[int]
) -> tuple[Array, Array, Array]:
    """Lower ‖Y − XD‖² over unit atoms D and sparse codes X; return both, and each pass's error."""
    atoms = unit_rows(atoms)
    errors = []
    codes = residual = np.empty(0)
    for number in passes:
        gram = gram_matrix(atoms, atoms.dtype)
        if number > 0:
            _replace_idle_atoms(rows, atoms, gram, codes, residual)
        codes = batch_omp(rows, atoms, gram, np.ones(len(atoms)), n_nonzero)
        residual = update_atoms(rows, atoms, codes)
        errors.append(squared_norms(residual).sum(dtype=np.float64))
        if number > 0 and math.isclose(errors[-1], errors[-2], rel_tol=1e-12, abs_tol=1e-24):
            break
    return atoms, codes, np.array(errors)


def update_atoms(rows: Array, atoms: Array, codes: Array) -> Array:
    """Refit each atom and its coefficients in turn, in place; return the residual."""
    residual = SparseCodes.of(codes.astype(atoms.dtype, copy=False)).residuals(rows, atoms)
    atom_numbers, users = np.divmod(np.flatnonzero(codes.T != 0), len(rows))
    starts = np.searchsorted(atom_numbers, np.arange(len(atoms) + 1))
    values = codes[users, atom_numbers]
    _refit(atoms, residual, starts, users, values)
    codes[users, atom_numbers] = values
    return residual


@kernel
def _refit(atoms: Array, residual: Array, starts: Array, users: Array, values: Array) -> None:
    """Update each atom and its users' coefficients by one power step.

    The old atom's share is accounted for in scalars, so a residual is written only once.
    """
    width = atoms.shape[1]
    real = atoms.dtype.type
    new = np.empty(width, atoms.dtype)
    for k in range(len(atoms)):
        old = atoms[k]
        first = starts[k]
        end = starts[k + 1]
        weight = real(0)
        for entry in range(first, end):
            weight += values[entry] * values[entry]
        for j in range(width):
            new[j] = weight * old[j]
        for entry in range(first, end):
            error = residual[users[entry]]
            value = values[entry]
            for j in range(width):
                new[j] += value * error[j]
        energy = overlap = 0.0
        for j in range(width):
            energy += np.float64(new[j]) ** 2
        for j in range(width):
            new[j] = new[j] / math.sqrt(energy) if energy > 0 else old[j]
            overlap += np.float64(new[j]) * old[j]
        for entry in range(end - 1, first - 1, -1):  # the last are still in the cache
            error = residual[users[entry]]
            before = values[entry]
            value = real(before * overlap)
            for j in range(width):
                value += error[j] * new[j]
            for j in range(width):
                error[j] += before * old[j] - value * new[j]
            values[entry] = value
        for j in range(width):
            old[j] = new[j]


def _replace_idle_atoms(
    rows: Array, atoms: Array, gram: Array, codes: Array, residual: Array
) -> None:
    """Put the worst-fitted samples in place of rarely used and nearly repeated atoms.

    The atoms and their Gram matrix change in place.
    """
    idle = _idle_atoms(codes, gram)
    if len(idle) == 0:
        return
    errors = squared_norms(residual)
    worst = np.argsort(-errors, kind="stable")
    worst = worst[errors[worst] > 1e-8 * squared_norms(rows)[worst]][: len(idle)]
    replaced = idle[: len(worst)]
    atoms[replaced] = unit_rows(rows[worst])
    gram[replaced] = atoms[replaced] @ atoms.T
    gram[:, replaced] = gram[replaced].T


@kernel
def _idle_atoms(codes: Array, gram: Array) -> Array:
    """Return the atoms that are rarely used or nearly repeated. LC-KSVD asks this very often."""
    usage = np.zeros(len(gram))
    for row in range(len(codes)):
        for k in range(len(gram)):
            usage[k] += codes[row, k] != 0
    # Where atoms are nearly as many as samples, most have few users.
    idle = usage < min(_FEWEST_USERS, usage.mean() / 2)
    for k in range(len(gram)):
        for earlier in range(k):
            idle[k] |= abs(gram[k, earlier]) > _MOST_CORRELATION
    return np.flatnonzero(idle)


def sparsity(n_nonzero: int | None, n_features: int, n_atoms: int) -> int:
    """Return the non-zeros per code. As many as the features would fit anything, so it is fewer."""
    default = min(_MOST_NONZERO, math.ceil(n_features / 4))
    return int(min(n_nonzero or default, n_features, n_atoms))


def label_ridge(codes: Array, targets: Array) -> Array:
    """Return (XᵀX + I)⁻¹XᵀH, of shape (n_atoms, n_classes), for codes X and one-hot labels H."""
    return solve_ridge(codes.T @ codes, codes.T @ targets, 1.0)


def ridge_classifier(atoms: Array, codes: Array, targets: Array) -> tuple[Array, Array]:
    """Return the atoms that the codes use, and their `coef_`."""
    used = codes.any(axis=0)
    return atoms[used], label_ridge(codes[:, used], targets).T


def scaled_by_weight(data: WeightedRows) -> tuple[Array, Array]:
    """Return the rows and the one-hot labels times √weight. Codes by OMP scale with their rows."""
    roots = np.sqrt(data.weight_column)
    return roots * data.X, roots * one_hot(data.y, data.n_classes, data.X.dtype)
