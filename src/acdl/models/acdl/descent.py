"""The paper's proximal descent on the codes and the atoms (Eqs. 12–17)."""

from collections.abc import Callable

import numpy as np

from acdl._numerics.jit import kernel
from acdl._numerics.linalg import largest_eigenvalue
from acdl._numerics.threads import slices, thread_map
from acdl._utils.types import Array
from acdl.coding.products import for_products

_CHUNK_ROWS = 128
_N_GROUPS = 8


def descend(
    stacked: Array,
    weights: Array,
    atoms: Array,
    codes: Array,
    *,
    alpha: float,
    delta: float | None,
    nonnegative: bool,
    max_iter: int,
    tol: float,
    alternate: bool = False,
) -> tuple[Array, float]:
    """Step on Eq. 8, and return the new atoms and the objective.

    With `alternate`, the atoms' step sees the new codes. Otherwise both gradients are taken at
    the same point.
    `codes` is updated in place. Unless `delta` is None, the atoms' last column is reset to it.
    `weights` is a column. A row, its code and its λ times √weight give its weighted terms.
    """
    roots = np.sqrt(weights)
    stacked = roots * stacked
    penalties = alpha * roots.ravel().astype(np.float64)
    codes *= roots
    # A chunk of many codes stays in cache through all the products of a step.
    small = codes.size < 2**19
    chunks = slices(len(codes), len(codes) if small else max(_CHUNK_ROWS, 2 * atoms.shape[1]))
    direction = np.full(len(atoms), len(atoms) ** -0.5, codes.dtype)
    axis = np.full(atoms.shape[1], atoms.shape[1] ** -0.5, atoms.dtype)
    for _ in range(max_iter):
        code_step = 1 / (_squared_norm(atoms, [slice(None)], axis) or 1.0)

        def step_codes(rows: slice, atoms: Array = atoms, size: float = code_step) -> Array | float:
            """Step on these rows' codes. Return their share of the atoms' step, if that is due."""
            products = for_products(codes[rows], atoms.shape[1])
            residuals = products.residuals(stacked[rows], atoms)
            share = 0.0 if alternate else products.transposed_times(residuals)
            _proximal_step(codes[rows], residuals @ atoms.T, size, penalties[rows], nonnegative)
            return share

        def atom_descent(rows: slice, atoms: Array = atoms) -> Array:
            products = for_products(codes[rows], atoms.shape[1])
            return products.transposed_times(products.residuals(stacked[rows], atoms))

        if alternate:
            _total(step_codes, chunks)
        atom_step = 1 / (_squared_norm(codes, chunks, direction) or 1.0)
        descent = _total(atom_descent if alternate else step_codes, chunks)
        atoms = atoms + atom_step * descent
        if delta is not None:
            atoms[:, -1] = delta
        if atom_step * np.linalg.norm(descent) < tol * np.linalg.norm(atoms):
            break
    error = np.square(codes @ atoms - stacked).sum(dtype=np.float64)
    penalty = sum(penalties[rows] @ np.abs(codes[rows]).sum(axis=1) for rows in chunks)
    codes /= roots
    return atoms, float(error + penalty)


def _total(work: Callable[[slice], Array | float], chunks: list[slice]) -> Array:
    """Return the sum of `work` over the chunks.

    The chunks form a fixed number of groups, which bounds the memory and keeps the rounding
    independent of the number of cores.
    """
    groups = [chunks[first::_N_GROUPS] for first in range(min(_N_GROUPS, len(chunks)))]
    return np.sum(thread_map(lambda group: np.asarray(sum(map(work, group))), groups), axis=0)


@kernel
def _times_gram(codes: Array, direction: Array) -> Array:
    """Return XᵀX·direction, in one pass over the codes X."""
    image = np.zeros_like(direction)
    for i in range(codes.shape[0]):
        weight = codes.dtype.type(0)
        for k in range(codes.shape[1]):
            weight += codes[i, k] * direction[k]
        for k in range(codes.shape[1]):
            image[k] += weight * codes[i, k]
    return image


def _squared_norm(codes: Array, chunks: list[slice], direction: Array) -> float:
    """Return ‖XᵀX‖₂ by power iteration. `direction` carries the eigenvector from step to step."""
    if min(codes.shape) <= 100:
        return largest_eigenvalue(codes.T @ codes if codes.shape[1] <= 100 else codes @ codes.T)
    for _ in range(100):
        image = _total(lambda rows: _times_gram(codes[rows], direction), chunks)
        lower = float(image @ direction)
        estimate = float(np.linalg.norm(image))
        if estimate == 0:  # the start may be orthogonal to every row
            return float(np.square(codes).sum())
        direction[:] = image / estimate
        if estimate - lower <= 1e-4 * estimate:
            break
    return estimate


@kernel
def _proximal_step(
    codes: Array, descent: Array, step: float, penalties: Array, nonnegative: bool
) -> None:
    """Step along `descent`, the negative gradient, and soft-threshold the codes in place."""
    for i in range(codes.shape[0]):
        threshold = penalties[i] * step
        lower = -np.inf if nonnegative else -threshold
        for k in range(codes.shape[1]):
            moved = codes[i, k] + step * descent[i, k]
            codes[i, k] = moved - min(max(moved, lower), threshold)
