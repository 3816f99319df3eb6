"""A Cholesky factor L that grows and shrinks by one row at a time.

Only the first `size` rows of the buffer count. The diagonal holds reciprocals, because the solves
would otherwise spend most of their time dividing. Unsigned indices spare Numba's check for
negative ones, which would keep the loops from using SIMD.
"""

import math

from numba import uint32

from acdl._numerics.jit import subroutine
from acdl._utils.types import Array


@subroutine
def project_row(factor: Array, size: int, diagonal: float) -> float:
    """Turn row `size` from a new column of the matrix into L⁻¹ of it; return the pivot's square."""
    new = uint32(size)
    for i in range(new):
        total = factor[new, i]
        for j in range(i):
            total -= factor[i, j] * factor[new, j]
        total *= factor[i, i]
        factor[new, i] = total
        diagonal -= total * total
    return diagonal


@subroutine
def accept_row(factor: Array, size: int, pivot_squared: float, solved: Array) -> None:
    """Add the projected row to the factor, and extend each row of `solved` by one entry.

    A row of `solved` is L⁻¹ of a vector, whose new entry the caller has put in column `size`.
    """
    new = uint32(size)
    factor[new, new] = 1 / math.sqrt(pivot_squared)
    for k in range(len(solved)):
        total = solved[k, new]
        for j in range(new):
            total -= factor[new, j] * solved[k, j]
        solved[k, new] = total * factor[new, new]


@subroutine
def back_substitute(factor: Array, size: int, vector: Array) -> None:
    """Overwrite `vector` with L⁻ᵀ of it."""
    for step in range(size):
        i = uint32(size - 1 - step)
        value = vector[i] * factor[i, i]
        vector[i] = value
        for j in range(i):
            vector[j] -= value * factor[i, j]


@subroutine
def sum_multiplier(solved: Array, size: int, total: float) -> float:
    """Return the μ at which Kx = b − μ1 gives Σx = total, where `solved` holds L⁻¹b and L⁻¹1."""
    cross, norm = 0.0, 0.0
    for i in range(size):
        cross += solved[0, i] * solved[1, i]
        norm += solved[1, i] * solved[1, i]
    return (cross - total) / norm


@subroutine
def solve_factored(factor: Array, solved: Array, size: int, multiplier: float, x: Array) -> None:
    """Fill `x` with the solution of Kx = b − μ1, where `solved` holds L⁻¹b and L⁻¹1."""
    for i in range(size):
        x[i] = solved[0, i] - multiplier * solved[1, i]
    back_substitute(factor, size, x)


@subroutine
def delete_row(factor: Array, size: int, position: int, solved: Array) -> None:
    """Take one row and column out of the matrix, restoring the triangle by Givens rotations."""
    for i in range(uint32(position), uint32(size - 1)):
        below = uint32(i + 1)
        for j in range(uint32(i + 2)):
            factor[i, j] = factor[below, j]
    for i in range(uint32(position), uint32(size - 1)):
        right = uint32(i + 1)
        first = factor[i, i]
        second = 1 / factor[i, right]
        inverse = 1 / math.sqrt(first * first + second * second)
        cosine, sine = first * inverse, second * inverse
        factor[i, i] = inverse
        for row in range(right, uint32(size - 1)):
            first, second = factor[row, i], factor[row, right]
            factor[row, i] = cosine * first + sine * second
            factor[row, right] = cosine * second - sine * first
        for k in range(len(solved)):
            first, second = solved[k, i], solved[k, right]
            solved[k, i] = cosine * first + sine * second
            solved[k, right] = cosine * second - sine * first
