"""One exact active-set solver for the simplex, the lasso and the cases between them.

    minimise ½xᵀKx − bᵀx + α‖x‖₁,  optionally with x ≥ 0,  optionally with Σx = 1

With signs fixed on a support, the problem is a linear system. Each round finds the atoms that
violate optimality most, adds them, and walks toward the system's solution, dropping any atom whose
weight reaches zero. The objective falls every round, so the method ends, at the optimum.
"""

import math
import sys
import warnings
from typing import Any

import numpy as np
from numba import intp, uint32
from sklearn.exceptions import ConvergenceWarning

from acdl._numerics.jit import kernel, subroutine
from acdl._utils.types import Array
from acdl.coding.blocks import DOUBLES, padded, padded_zeros, subtract_rows
from acdl.coding.cholesky import (
    accept_row,
    back_substitute,
    delete_row,
    project_row,
    solve_factored,
    sum_multiplier,
)

_DEPENDENT = 1e-12
_MAX_ENTERING = 32
_HIGHEST_KEY = 2**63 - 1
_ATOM_BITS = 2**20 - 1  # a key's last bits, which leave its value nine digits
_TOLERANCE = {np.dtype(np.float64): 1e-11, np.dtype(np.float32): 1e-6}


class QuadraticCoder:
    """Solves the problem above for one K and many b.

    It stops when no atom violates optimality by more than `tol` times the largest |b| that an
    atom of its length could have, by default at the level of rounding in `dtype`, the type in
    which b was computed. So one very long atom loosens nothing for the others.

    A code that needs over `most_used` atoms is given up, and starts with NaN.
    """

    def __init__(
        self,
        gram: Array,
        dtype: np.dtype,
        *,
        alpha: float = 0.0,
        nonnegative: bool = True,
        sum_to_one: bool = True,
        tol: float = 0.0,
        most_used: int = sys.maxsize,
    ) -> None:
        # Where Σx = 1, a constant added to K changes nothing but makes K positive definite on
        # affinely independent atoms.
        shift = (float(np.sort(gram.diagonal())[len(gram) // 2]) or 1.0) if sum_to_one else 0.0
        self.gram = padded(gram)
        self.gram += shift
        self._options = (float(alpha), bool(nonnegative), bool(sum_to_one))
        self._limits = max(float(tol), _TOLERANCE[np.dtype(dtype)]), int(most_used)

    def __call__(self, products: Array, codes: Array) -> None:
        """Overwrite `codes`, which may be `products` itself."""
        if not len(self.gram):  # the kernel checks no bounds
            return
        work = padded_zeros(5, len(self.gram))
        if unfinished := _solve(self.gram, work, products, codes, *self._options, *self._limits):
            message = f"{unfinished} codes stopped short of optimal: the atoms are ill-conditioned."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)


@kernel
def _solve(
    gram: Array,
    work: Array,
    products: Array,
    codes: Array,
    alpha: float,
    nonnegative: bool,
    sum_to_one: bool,
    tol: float,
    most_used: int,
) -> int:
    n_atoms = len(gram)
    factor = np.empty((n_atoms + 1, n_atoms + 1))
    solved = np.empty((2, n_atoms + 1))  # L⁻¹(b − α·signs) and L⁻¹1, on the support
    support = np.empty(n_atoms + 1, np.uint32)
    signs, weights, target = np.empty(n_atoms + 1), np.empty(n_atoms + 1), np.empty(n_atoms + 1)
    # Loops over whole blocks have no slow remainder. The atoms that fill them are infinitely long.
    width = -(-n_atoms // DOUBLES) * DOUBLES
    b, residual = work[0], work[1]
    diagonal, lengths, inverses = work[2], work[3], work[4]
    keys = np.empty(width, np.int64)
    for k in range(width):
        diagonal[k] = gram[k, k] if k < n_atoms else np.inf
        lengths[k] = math.sqrt(diagonal[k])
        inverses[k] = 1 / lengths[k] if lengths[k] > 0 else 0.0
    unfinished = 0

    for row in range(len(products)):
        for k in range(n_atoms):
            b[k] = products[row, k]
        for k in range(n_atoms):
            codes[row, k] = 0.0
        strongest = closest = -_HIGHEST_KEY
        for k in range(width):
            strongest = max(strongest, _key(abs(b[k]) * inverses[k], k))
            closest = max(closest, _key(b[k] - diagonal[k] / 2, k))
        scale = abs(b[_atom_of(strongest)]) * inverses[_atom_of(strongest)]
        nearest = min(_atom_of(closest), n_atoms - 1)  # in bounds even after an overflow
        size = intp(0)
        multiplier = 0.0
        if sum_to_one:
            scale = max(scale, lengths[nearest])
            support[0], signs[0], weights[0] = nearest, 1.0, 1.0
            solved[0, 0] = b[nearest] - alpha
            solved[1, 0] = 1.0
            accept_row(factor, size, diagonal[nearest], solved)
            size = intp(1)
            multiplier = b[nearest] - alpha - diagonal[nearest]

        unfinished += 1
        for _ in range(100 + 20 * n_atoms):
            for start in range(0, width, DOUBLES):
                subtract_rows(residual, b, gram, support, weights, size, start)
            for k in range(width):
                excess = residual[k] - multiplier if nonnegative else abs(residual[k] - multiplier)
                keys[k] = _key(excess, k) if excess > alpha + tol * scale * lengths[k] else 0
            for i in range(size):
                keys[support[i]] = 0

            added, key = 0, _HIGHEST_KEY
            for _ in range(min(1 + size // 2, _MAX_ENTERING)):
                key = _next_key(keys, key)
                if key == 0:
                    break
                atom = _atom_of(key)
                sign = np.sign(residual[atom] - multiplier)
                weight = 0.0
                pivot = _project_atom(gram, atom, support, size, factor)
                if pivot <= _DEPENDENT * diagonal[atom]:
                    if added > 0 or alpha == 0:
                        continue
                    # The support already spans this atom. Trading weight with it keeps the fit
                    # and lowers the penalty, until some other weight reaches zero.
                    for i in range(size):
                        target[i] = sign * factor[size, i]
                    back_substitute(factor, size, target)
                    leaving, weight = _trade(signs, weights, target, size)
                    if leaving < 0:
                        continue
                    size = _drop(leaving, size, factor, solved, support, signs, weights)
                    pivot = _project_atom(gram, atom, support, size, factor)
                    pivot = max(pivot, _DEPENDENT * diagonal[atom])
                support[size] = atom
                signs[size] = sign
                weights[size] = sign * weight
                solved[0, size] = b[atom] - alpha * sign
                solved[1, size] = 1.0
                accept_row(factor, size, pivot, solved)
                size += 1
                added += 1
                if weight > 0:
                    break

            moved = False
            while added > 0:
                multiplier = sum_multiplier(solved, size, 1.0) if sum_to_one else 0.0
                solve_factored(factor, solved, size, multiplier, target)
                leaving, step = _walk(signs, weights, target, size)
                if leaving < 0:
                    moved = True
                    break
                if step == 0 and leaving >= size - added:
                    added -= 1
                size = _drop(leaving, size, factor, solved, support, signs, weights)
            if not moved or size > most_used:
                unfinished -= 1
                break

        for i in range(size):
            codes[row, support[i]] = weights[i]
        if size > most_used:
            codes[row, 0] = np.nan
    return unfinished


@subroutine
def _key(value: float, atom: int) -> int:
    """Return an integer that sorts as the value does, and among equals puts the first atom highest.

    Maxima of integers compile to SIMD, where a search for the place of a float would branch.
    """
    bits: Any = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & _HIGHEST_KEY)) | _ATOM_BITS) - atom


@subroutine
def _atom_of(key: int) -> int:
    return uint32(~key & _ATOM_BITS)


@subroutine
def _next_key(keys: Array, last: int) -> int:
    """Return the highest key below `last`, or zero."""
    best = 0
    for k in range(len(keys)):
        best = max(best, keys[k] if keys[k] < last else 0)
    return best


@subroutine
def _project_atom(gram: Array, atom: int, support: Array, size: int, factor: Array) -> float:
    for i in range(size):
        factor[uint32(size), i] = gram[atom, support[i]]
    return project_row(factor, size, gram[atom, atom])


@subroutine
def _walk(signs: Array, weights: Array, target: Array, size: int) -> tuple[int, float]:
    """Move toward `target` until a weight would change sign; return its position, or −1."""
    leaving = -1
    step = 1.0
    for i in range(size):
        if signs[i] * target[i] <= 0:
            reach = max(weights[i] / (weights[i] - target[i]), 0.0) if weights[i] != 0 else 0.0
            if reach <= step:
                leaving, step = i, reach
    for i in range(size):
        weights[i] = target[i] if leaving < 0 else weights[i] + step * (target[i] - weights[i])
    return leaving, step


@subroutine
def _trade(signs: Array, weights: Array, rates: Array, size: int) -> tuple[int, float]:
    """Lower the weights at `rates` until one reaches zero, if that lowers the ℓ1 norm."""
    leaving = -1
    amount = np.inf
    saving = -1.0
    for i in range(size):
        saving += signs[i] * rates[i]
        if signs[i] * rates[i] > 1e-9 and weights[i] / rates[i] < amount:
            leaving = i
            amount = weights[i] / rates[i]
    if leaving < 0 or saving <= 1e-9:
        return -1, 0.0
    for i in range(size):
        weights[i] -= amount * rates[i]
    return leaving, amount


@subroutine
def _drop(
    position: int,
    size: int,
    factor: Array,
    solved: Array,
    support: Array,
    signs: Array,
    weights: Array,
) -> int:
    delete_row(factor, size, position, solved)
    for i in range(position, size - 1):
        support[i], signs[i], weights[i] = support[i + 1], signs[i + 1], weights[i + 1]
    return size - 1
