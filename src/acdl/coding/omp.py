"""Codes with a limited number of non-zeros."""

import math

import numpy as np
from numba import int32, intp, uint32, uint64
from numpy.typing import ArrayLike

from acdl._numerics.jit import kernel, subroutine
from acdl._numerics.linalg import squared_norms, unit_rows
from acdl._utils.checks import check_counts
from acdl._utils.types import Array
from acdl.coding.blocks import BLOCK_BYTES, DOUBLES, padded, padded_zeros, subtract_rows
from acdl.coding.chunks import check_problem, encode_rows, gram_matrix, precise

_SINGLE_EPS = 2.0**-23
_MOST_UNCLEAR = 2  # choices in single precision, after which a row stays with double


def omp_encode(X: ArrayLike, dictionary: ArrayLike, n_nonzero: int) -> Array:
    """Approximately minimise ‖y − xD‖² with at most `n_nonzero` non-zeros, for each row y of X.

    This is Batch-OMP (Rubinstein, Zibulevsky and Elad 2008). Atoms may have any length.

    Parameters
    ----------
    X : array-like or sparse matrix (n_samples, n_features)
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
    atoms = precise(atoms)
    lengths = np.sqrt(squared_norms(atoms.astype(np.float64, copy=False)))
    units = unit_rows(atoms)
    return batch_omp(rows, units, gram_matrix(units, units.dtype), lengths, n_nonzero)


def batch_omp(rows: Array, units: Array, gram: Array, lengths: Array, n_nonzero: int) -> Array:
    """Return codes on the atoms `lengths` × `units`, given the unit atoms' Gram matrix."""
    double = padded(gram)
    single = padded(gram, np.float32)
    limit = int(min(n_nonzero, *units.shape))
    rounding = 100 * float(np.finfo(units.dtype).eps)

    def solve(products: Array, codes: Array) -> None:
        double_work = padded_zeros(2, len(units))
        single_work = padded_zeros(2, len(units), np.float32)
        work = padded_zeros(2 * limit + 4, limit)
        _batch_omp(
            double,
            single,
            double_work,
            single_work,
            work,
            products,
            codes,
            lengths,
            limit,
            rounding,
        )

    return encode_rows(rows, units, solve)


@kernel
def _batch_omp(
    gram: Array,
    single_gram: Array,
    double: Array,
    single: Array,
    work: Array,
    products: Array,
    codes: Array,
    lengths: Array,
    limit: int,
    rounding: float,
) -> None:
    """Fill `codes` from the rows' `products` with the unit atoms.

    Most of the time goes into reading the Gram matrix, so atoms are compared in single precision,
    and again in double only where its rounding could change the choice.
    """
    n_atoms = len(gram)
    lost = _SINGLE_EPS if rounding < _SINGLE_EPS else 0.0  # atoms in single lose nothing
    # The inverse of the support's Cholesky factor, and its transpose.
    inverse = work[4 : 4 + limit]
    transpose = work[4 + limit :]
    zeros, overlaps, projection, weights = work[0], work[1], work[2], work[3]
    single_weights = np.empty(limit, np.float32)
    support = np.empty(limit, np.intp)
    in_order = np.arange(limit)
    for row in range(len(products)):
        for k in range(n_atoms):
            double[0, k] = products[row, k]
        size = intp(0)
        n_unclear = 0
        atom, _ = _strongest(gram, double, support, weights, size, 0.0)
        top = abs(double[0, atom])
        scale = 1 / max(top, 1e-300)  # into the range of single precision
        for k in range(n_atoms):
            single[0, k] = scale * double[0, k]
            codes[row, k] = 0.0
        while True:
            correlation, pivot = double[0, atom], gram[atom, atom]
            for i in range(size):
                overlaps[i] = gram[atom, uint32(support[i])]
                correlation -= weights[i] * overlaps[i]
            for start in range(0, size, DOUBLES):  # its sign is undone in the next product
                subtract_rows(projection, zeros, transpose, in_order, overlaps, size, start)
            for i in range(size):
                pivot -= projection[i] ** 2
            if abs(correlation) <= rounding * top or pivot <= rounding:
                break
            new = inverse[size]
            reciprocal = 1 / math.sqrt(pivot)
            for start in range(0, size + 1, DOUBLES):
                subtract_rows(new, zeros, inverse, in_order, projection, size, start)
            new[size] = -1
            weights[size] = 0
            support[size] = atom
            for i in range(size + 1):
                new[i] = transpose[i, uint32(size)] = -reciprocal * new[i]
            total = 1.0
            for i in range(size + 1):
                weights[i] += correlation * reciprocal * new[i]
                single_weights[i] = scale * weights[i]
                total += abs(single_weights[i])
            size += 1
            if size == limit:
                break
            is_clear = False
            if n_unclear < _MOST_UNCLEAR:
                error_bound = (size + 3) * lost * total  # twice the most that a sum can be off
                atom, is_clear = _strongest(
                    single_gram, single, support, single_weights, size, error_bound
                )
            if not is_clear:
                atom, _ = _strongest(gram, double, support, weights, size, 0.0)
                n_unclear += 1
        for i in range(size):
            codes[row, support[i]] += weights[i] / lengths[support[i]]


@subroutine
def _strongest(
    gram: Array, work: Array, support: Array, weights: Array, size: int, margin: float
) -> tuple[int, bool]:
    """Return the first atom most correlated with the residual, and whether it leads by `margin`.

    `work[0]` holds the row's products with the atoms, and `work[1]` gets the residual's.
    """
    lanes = BLOCK_BYTES // gram.itemsize
    products, residual = work[0], work[1]
    best = second = gram.dtype.type(-1)
    first = 0
    last = (len(gram) - 1) // lanes * lanes
    for step in range(0, last + 1, lanes):
        # To and fro, so that a step begins with what the last one left in the cache.
        start = last - step if size % 2 else step
        largest = subtract_rows(residual, products, gram, support, weights, size, start)
        first = start if (largest > best) | ((largest == best) & (start < first)) else first
        best, second = max(best, largest), max(second, min(best, largest))
    bar = gram.dtype.type(best - margin)
    atom = int32(lanes)
    n_close = int32(0)
    for k in range(lanes):
        is_close = abs(residual[uint64(first + k)]) >= bar
        atom = min(atom, int32(k if is_close else lanes))
        n_close = int32(n_close + is_close)
    # After an overflow no atom is close, and the index must stay in bounds.
    return uint32(min(first + atom, len(gram) - 1)), n_close == 1 and second < bar
