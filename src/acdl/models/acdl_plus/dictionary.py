"""The model: a projection, atoms that code its points on the simplex, and their class weights."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from acdl._numerics.rounding import best_limits, on_grid, quantized
from acdl._numerics.threads import row_chunks, thread_map
from acdl._utils.types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.coding.chunks import solve_rows
from acdl.models.acdl_plus.plan import LOCALITY, RIDGE


@dataclass(frozen=True)
class Dictionary:
    axes: Array  # (n_features, n_axes). A column that is not used has a row of zeros.
    atoms: Array  # (n_atoms, n_axes)
    coefs: Array  # (n_atoms, n_classes): class scores are codes @ coefs
    owners: Array  # the class that each atom started from
    bits: int = 8
    most_used: int | None = None  # atoms in a code, where a device's stack limits them

    def codes(self, rows: Array) -> scipy.sparse.csr_array:
        atoms = self.atoms.astype(np.float64)
        coder = LocalCoder(atoms @ atoms.T)

        def encode(chunk: slice) -> scipy.sparse.csr_array:
            codes = coder(rows[chunk] @ self.axes @ atoms.T)
            if self.most_used:
                np.put_along_axis(codes, np.argsort(-codes)[:, self.most_used :], 0, axis=1)
                codes /= codes.sum(axis=1, keepdims=True)
            return scipy.sparse.csr_array(codes)

        return scipy.sparse.vstack(thread_map(encode, row_chunks(len(rows), len(atoms))), "csr")

    def scores(self, rows: Array) -> Array:
        return self.codes(rows) @ self.coefs

    def keeping(self, kept: Array) -> "Dictionary":
        atoms, coefs, owners = self.atoms[kept], self.coefs[kept], self.owners[kept]
        return replace(self, atoms=atoms, coefs=coefs, owners=owners)

    def quantized_coefs(self) -> tuple[Array, Array]:
        """They share one scale. Two classes need only the second's lead, which gets a byte."""
        is_binary = self.coefs.shape[1] == 2
        coefs = np.diff(self.coefs) if is_binary else self.coefs
        levels, scale = quantized(coefs.reshape(-1, 1), 8 if is_binary else self.bits)
        return levels.reshape(coefs.shape), scale

    def rounded(self) -> "Dictionary":
        """On the grid of its bits, so that packing it loses nothing more."""
        (levels, scale), coefs = self.quantized_coefs(), np.zeros_like(self.coefs)
        coefs[:, -levels.shape[1] :] = levels * scale
        axes, atoms = on_grid(self.axes, self.bits), on_grid(self.atoms, self.bits)
        return replace(self, axes=axes, atoms=atoms, coefs=coefs)

    def limits(self) -> list[Array]:
        bits = 8 if self.coefs.shape[1] == 2 else self.bits
        limits = [best_limits(matrix, self.bits) for matrix in (self.axes, self.atoms)]
        return [*limits, best_limits(self.coefs.reshape(-1, 1), bits)]

    def clipped(self, limits: list[Array] | None = None) -> "Dictionary":
        """Ready for rounding. With 8 bits there are levels to spare."""
        if self.bits == 8:
            return self
        pairs = zip((self.axes, self.atoms, self.coefs), limits or self.limits(), strict=True)
        axes, atoms, coefs = (matrix.clip(-limit, limit) for matrix, limit in pairs)
        return replace(self, axes=axes, atoms=atoms, coefs=coefs)


class LocalCoder:
    """Minimise ½‖z − xD‖² + (ℓ/2)Σ xk‖z − dk‖² + (ρ/2)‖x‖² on the simplex, given DDᵀ and zDᵀ.

    The locality term is linear in x, so the simplex solver serves.
    """

    def __init__(self, gram: Array) -> None:
        self._offsets = LOCALITY / 2 * gram.diagonal().astype(np.float64)
        self._solver = QuadraticCoder(gram + RIDGE * np.eye(len(gram)), np.dtype(np.float64))

    def solve(self, products: Array, codes: Array) -> None:
        solve_rows(self._solver, (1 + LOCALITY) * products - self._offsets, codes)

    def __call__(self, products: Array) -> Array:
        codes = np.zeros(products.shape)
        self.solve(products, codes)
        return codes


def strongest_coefs(coefs: Array, n_coefs: int) -> Array:
    """Zero all but each atom's `n_coefs` highest class weights, counted from their median."""
    if np.count_nonzero(coefs, axis=1).max() <= n_coefs:
        return coefs
    coefs = coefs - np.median(coefs, axis=1, keepdims=True)
    np.put_along_axis(coefs, np.argsort(-coefs, axis=1, kind="stable")[:, n_coefs:], 0, axis=1)
    return coefs
