"""K-SVD (Aharon, Elad and Bruckstein 2006) with Rubinstein's approximate atom update."""

import math
from collections.abc import Iterable

import numpy as np
import scipy.sparse

from acdl._numerics.jit import kernel
from acdl._numerics.linalg import squared_norms, unit_rows
from acdl._numerics.threads import serial_blas
from acdl._utils.types import Array
from acdl.coding.chunks import gram_matrix
from acdl.coding.omp import pursue

_FEWEST_USERS = 4
_MOST_CORRELATION = 0.99


def sample_atoms(rows: Array, n_atoms: int, rng: np.random.RandomState) -> Array:
    """Up to `n_atoms` non-zero rows, at unit length."""
    return unit_rows(rows[rng.permutation(np.flatnonzero(rows.any(axis=1)))[:n_atoms]])


def ksvd(
    rows: Array, atoms: Array, n_nonzero: int, passes: Iterable[int]
) -> tuple[Array, Array, Array]:
    """Lower ‖Y − XD‖² over unit atoms D and sparse codes X; return both, and each pass's error."""
    atoms, errors = atoms.copy(), []
    codes = residual = np.empty(0)
    for number in passes:
        if number > 0:
            _replace_idle_atoms(rows, atoms, codes, residual)
        codes = pursue(rows, atoms, n_nonzero)
        residual = update_atoms(rows, atoms, codes)
        errors.append(squared_norms(residual).sum(dtype=np.float64))
        if number > 0 and math.isclose(errors[-1], errors[-2], rel_tol=1e-12, abs_tol=1e-24):
            break
    return atoms, codes, np.array(errors)


def update_atoms(rows: Array, atoms: Array, codes: Array) -> Array:
    """Refit each atom and its coefficients in turn, in place; return the residual."""
    n_rows = len(rows)
    owners, users = np.divmod(np.flatnonzero(codes.T != 0), n_rows)
    starts = np.searchsorted(owners, np.arange(len(atoms) + 1))
    values = codes[users, owners]
    is_sparse = len(values) < codes.size / 12
    product = scipy.sparse.csc_array((values, users, starts), codes.shape) if is_sparse else codes
    with serial_blas(len(atoms) * rows.size):
        residual = rows - product @ atoms
    _refit(atoms, residual, starts, users, values)
    codes[users, owners] = values
    return residual


@kernel
def _refit(atoms: Array, residual: Array, starts: Array, users: Array, values: Array) -> None:
    width = atoms.shape[1]
    new = np.empty(width, atoms.dtype)
    for k in range(len(atoms)):
        old = atoms[k]
        new[:] = 0
        for entry in range(starts[k], starts[k + 1]):
            error, value = residual[users[entry]], values[entry]
            for j in range(width):
                error[j] += value * old[j]
                new[j] += value * error[j]
        energy = 0.0
        for j in range(width):
            energy += np.float64(new[j]) ** 2
        if energy > 0:
            for j in range(width):
                old[j] = new[j] / math.sqrt(energy)
        for entry in range(starts[k], starts[k + 1]):
            error, value = residual[users[entry]], atoms.dtype.type(0)
            for j in range(width):
                value += error[j] * old[j]
            for j in range(width):
                error[j] -= value * old[j]
            values[entry] = value


def _replace_idle_atoms(rows: Array, atoms: Array, codes: Array, residual: Array) -> None:
    """Put the worst-fitted samples in place of rarely used and nearly repeated atoms."""
    idle = _idle_atoms(codes, gram_matrix(atoms, atoms.dtype))
    if len(idle) == 0:
        return
    errors = squared_norms(residual)
    worst = np.argsort(-errors, kind="stable")
    worst = worst[errors[worst] > 1e-8 * squared_norms(rows)[worst]][: len(idle)]
    atoms[idle[: len(worst)]] = unit_rows(rows[worst])


@kernel
def _idle_atoms(codes: Array, gram: Array) -> Array:
    """Compiled, since LC-KSVD asks this of every class's few atoms on every pass."""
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
