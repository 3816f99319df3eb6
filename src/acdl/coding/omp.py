"""Codes with a limited number of non-zeros."""

import math

import numpy as np
from numba import intp, uint32
from numpy.typing import ArrayLike

from acdl._numerics.jit import kernel
from acdl._numerics.linalg import squared_norms, unit_rows
from acdl._utils.checks import check_counts
from acdl._utils.types import Array
from acdl.coding.cholesky import back_substitute
from acdl.coding.chunks import check_problem, encode_rows, gram_matrix, precise


def omp_encode(X: ArrayLike, dictionary: ArrayLike, n_nonzero: int) -> Array:
    """Approximately minimise ‖y − xD‖² with at most `n_nonzero` non-zeros, for each row y of X.

    This is Batch-OMP (Rubinstein, Zibulevsky and Elad 2008). Atoms may have any length.

    Parameters
    ----------
    X : array-like (n_samples, n_features)
    dictionary : array-like (n_atoms, n_features)
    n_nonzero : int
        Capped at the number of atoms and of features. A code has fewer non-zeros if its residual
        vanishes sooner.

    Returns
    -------
    codes : ndarray (n_samples, n_atoms)
        float32 if X is, otherwise float64.

    Examples
    --------
    >>> from acdl import omp_encode
    >>> omp_encode([[3.0, 0.5]], [[2.0, 0.0], [0.0, 1.0]], n_nonzero=1)
    array([[1.5, 0. ]])
    """
    rows, atoms = check_problem(X, dictionary)
    check_counts(n_nonzero=n_nonzero)
    return pursue(rows, precise(atoms), n_nonzero)


def pursue(rows: Array, atoms: Array, n_nonzero: int) -> Array:
    """`omp_encode` for arguments that are already checked."""
    lengths = np.sqrt(squared_norms(atoms.astype(np.float64, copy=False)))
    units = unit_rows(atoms)
    gram = gram_matrix(units, units.dtype)
    limit = int(min(n_nonzero, *atoms.shape))
    rounding = 100 * float(np.finfo(atoms.dtype).eps)
    return encode_rows(
        rows,
        units,
        lambda products, codes: _pursue(gram, products, codes, lengths, limit, rounding),
    )


@kernel
def _pursue(
    gram: Array, products: Array, codes: Array, lengths: Array, limit: int, rounding: float
) -> None:
    n_atoms = len(gram)
    # Row t holds every atom's component along the t-th orthogonalised atom of the support, so
    # the support's columns are its Cholesky factor.
    basis = np.empty((limit, n_atoms), gram.dtype)
    overlaps, residual = np.empty(limit, gram.dtype), np.empty(n_atoms, gram.dtype)
    factor, weights = np.empty((limit, limit)), np.empty(limit)
    support = np.empty(limit, np.uint32)
    for row in range(len(products)):
        for k in range(n_atoms):
            residual[k] = products[row, k]
        size, floor = intp(0), 0.0
        while size < limit:
            atom, best = _strongest(residual)
            if size == 0:
                floor = rounding * best
            pivot = np.float64(gram[atom, atom])
            for i in range(size):
                overlaps[i] = factor[size, i] = basis[i, atom]
                pivot -= factor[size, i] ** 2
            if best <= floor or pivot <= rounding:
                break
            factor[size, size] = overlaps[size] = 1 / math.sqrt(pivot)
            support[size], weights[size] = atom, residual[atom] * factor[size, size]
            if size + 1 < limit:
                _deflate(gram[atom], basis, overlaps, size, residual, atom)
            size += 1
        back_substitute(factor, size, weights)
        for i in range(size):
            codes[row, support[i]] = weights[i] / lengths[support[i]]


@kernel
def _strongest(residual: Array) -> tuple[int, float]:
    atom, best = 0, abs(residual[0])
    for k in range(len(residual)):
        if abs(residual[k]) > best:
            atom, best = k, abs(residual[k])
    return uint32(atom), best


@kernel
def _deflate(
    column: Array, basis: Array, overlaps: Array, size: int, residual: Array, atom: int
) -> None:
    """Orthogonalise the new atom into `basis[size]`, and take its part out of the residual."""
    new = basis[size]
    for k in range(len(new)):
        new[k] = column[k]
    whole = size - size % 4
    for i in range(0, whole, 4):
        p, q, r, s = uint32(i), uint32(i + 1), uint32(i + 2), uint32(i + 3)
        t, u, v, w = overlaps[p], overlaps[q], overlaps[r], overlaps[s]
        for k in range(len(new)):
            new[k] -= t * basis[p, k] + u * basis[q, k] + v * basis[r, k] + w * basis[s, k]
    for i in range(uint32(whole), uint32(size)):
        t = overlaps[i]
        for k in range(len(new)):
            new[k] -= t * basis[i, k]
    inverse = overlaps[size]
    weight = residual[atom] * inverse
    for k in range(len(new)):
        new[k] *= inverse
        residual[k] -= weight * new[k]
