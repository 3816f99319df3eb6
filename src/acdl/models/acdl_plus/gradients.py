"""The classification loss's gradient through the coder (Mairal, Bach and Ponce 2012).

A fit codes millions of rows, and needs none of them to the last digit. So this coder works in
single precision and stops early, where prediction uses the exact one.
"""

import math

import numpy as np
from numba import float32, float64, int32, intp, uint32

from acdl._numerics.jit import kernel, subroutine
from acdl._utils.types import Array
from acdl.coding.cholesky import (
    accept_row,
    delete_row,
    project_row,
    solve_factored,
    sum_multiplier,
)
from acdl.models.acdl_plus.plan import LOCALITY, RIDGE, TUNING_TOLERANCE, TUNING_USED


def gradients(
    points: Array, atoms: Array, coefs: Array, targets: Array
) -> tuple[Array, Array, Array]:
    """Return the gradients of −Σ targets·log softmax(codes @ coefs) in points, atoms and coefs.

    All are float32. A row of `targets` sums to that row's weight.
    """
    transposed = np.ascontiguousarray(atoms.T)
    by_each = np.zeros_like(points), np.zeros_like(atoms), np.zeros_like(coefs)
    _accumulate(points, atoms, coefs, targets, points @ transposed, atoms @ transposed, *by_each)
    return by_each


@kernel
def _accumulate(
    points: Array,
    atoms: Array,
    coefs: Array,
    targets: Array,
    products: Array,
    gram: Array,
    by_points: Array,
    by_atoms: Array,
    by_coefs: Array,
) -> None:
    n_atoms, n_axes = atoms.shape
    offsets = np.empty(n_atoms, np.float32)
    for k in range(n_atoms):
        offsets[k] = gram[k, k] / 2
        gram[k, k] += RIDGE
    factor, solved = np.empty((TUNING_USED, TUNING_USED)), np.empty((2, TUNING_USED))
    support = np.empty(TUNING_USED, np.uint32)
    code, adjoint = np.empty(TUNING_USED), np.empty(TUNING_USED)
    scratch = np.empty(n_atoms, np.float32)
    errors = np.empty(coefs.shape[1], np.float32)
    bits = scratch.view(np.int32)
    residual = np.empty(n_axes, np.float32)
    more = float32(1 + LOCALITY)
    locality = float32(LOCALITY)

    for row in range(len(points)):
        size = _code(products, row, gram, offsets, factor, solved, support, code, scratch, bits)
        _class_errors(coefs, targets, row, support, code, size, errors)

        # On the support, solve Kβ + μ1 = ∂loss/∂x with Σβ = 0.
        for i in range(size):
            k = support[i]
            share = float32(code[i])
            gradient = float32(0)
            for c in range(len(errors)):
                gradient += coefs[k, c] * errors[c]
                by_coefs[k, c] += share * errors[c]
            total = float(gradient)
            for j in range(i):
                total -= factor[i, j] * solved[0, j]
            solved[0, i] = total * factor[i, i]
        solve_factored(factor, solved, size, sum_multiplier(solved, size, 0.0), adjoint)

        for j in range(n_axes):
            residual[j] = more * points[row, j]
        for i in range(size):
            k = support[i]
            share = float32(code[i])
            beta = float32(adjoint[i])
            for j in range(n_axes):
                residual[j] -= share * atoms[k, j]
                by_points[row, j] += beta * atoms[k, j]
        for i in range(size):
            k = support[i]
            share = float32(code[i])
            beta = float32(adjoint[i])
            for j in range(n_axes):
                pull = residual[j] - locality * atoms[k, j]
                by_atoms[k, j] += beta * pull - share * by_points[row, j]
        for j in range(n_axes):
            by_points[row, j] *= more


@subroutine
def _code(
    products: Array,
    row: int,
    gram: Array,
    offsets: Array,
    factor: Array,
    solved: Array,
    support: Array,
    code: Array,
    scratch: Array,
    bits: Array,
) -> int:
    """Code one row, and return the size of its support.

    From the nearest atom, it adds the one that helps most, and drops any that turns negative.
    """
    for k in range(len(offsets)):
        scratch[k] = products[row, k] - offsets[k]
        products[row, k] += float32(LOCALITY) * scratch[k]
    atom, size = _largest(bits), intp(0)
    for _ in range(2 * TUNING_USED):
        support[size] = atom
        solved[0, size] = products[row, atom]
        solved[1, size] = 1.0
        for i in range(size):
            factor[size, i] = gram[atom, support[i]]
        accept_row(
            factor, size, max(project_row(factor, size, float64(gram[atom, atom])), RIDGE), solved
        )
        size += 1
        while True:
            multiplier = sum_multiplier(solved, size, 1.0)
            solve_factored(factor, solved, size, multiplier, code)
            worst = intp(0)
            for i in range(size):
                worst = i if code[i] < code[worst] else worst
            if not code[worst] < 0:
                break
            delete_row(factor, size, worst, solved)
            size -= 1
            for i in range(worst, size):
                support[i] = support[i + 1]
        level = float32(multiplier)
        for k in range(len(offsets)):
            scratch[k] = products[row, k] - level
        for i in range(size):
            used = support[i]
            share = float32(code[i])
            for k in range(len(offsets)):
                scratch[k] -= share * gram[used, k]
        for i in range(size):
            scratch[support[i]] = 0
        atom = _largest(bits)
        if size == TUNING_USED or not scratch[atom] > TUNING_TOLERANCE:
            break
    return size


@subroutine
def _largest(bits: Array) -> int:
    """Return the place of the largest float32 from its bits, since integers' maxima use SIMD."""
    best = np.int64(-(2**63))
    for k in range(len(bits)):
        ordered = int32(bits[k] ^ ((bits[k] >> 31) & 0x7FFFFFFF))
        best = max(best, (np.int64(ordered) << 32) | k)
    return uint32(best & 0xFFFFFFFF)


@subroutine
def _class_errors(
    coefs: Array, targets: Array, row: int, support: Array, code: Array, size: int, out: Array
) -> None:
    """Fill `out` with the gradient of one row's loss in its class scores."""
    out[:] = 0
    for i in range(size):
        k = support[i]
        share = float32(code[i])
        for c in range(len(out)):
            out[c] += share * coefs[k, c]
    top = out[0]
    total = float32(0)
    weight = float32(0)
    for c in range(len(out)):
        top = max(top, out[c])
    for c in range(len(out)):
        out[c] = math.exp(max(out[c] - top, float32(-30)))
        total += out[c]
        weight += targets[row, c]
    for c in range(len(out)):
        out[c] = out[c] * (weight / total) - targets[row, c]
