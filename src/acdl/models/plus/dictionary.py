"""The model: a projection, atoms that code its points on the simplex, and the atoms' votes."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from acdl._numerics.rounding import best_limits, on_grid, quantised
from acdl._numerics.threads import row_chunks, thread_map
from acdl._types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.models.plus.plan import LOCALITY, RIDGE


@dataclass(frozen=True)
class Dictionary:
    axes: Array  # (n_features, n_axes). A column that is not used has a row of zeros.
    atoms: Array  # (n_atoms, n_axes)
    votes: Array  # (n_atoms, n_classes): class scores are codes @ votes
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
        return self.codes(rows) @ self.votes

    def keeping(self, kept: Array) -> "Dictionary":
        atoms, votes, owners = self.atoms[kept], self.votes[kept], self.owners[kept]
        return replace(self, atoms=atoms, votes=votes, owners=owners)

    def quantised_votes(self) -> tuple[Array, Array]:
        """They share one scale. Two classes need only the second's lead, which gets a byte."""
        is_binary = self.votes.shape[1] == 2
        votes = np.diff(self.votes) if is_binary else self.votes
        levels, scale = quantised(votes.reshape(-1, 1), 8 if is_binary else self.bits)
        return levels.reshape(votes.shape), scale

    def rounded(self) -> "Dictionary":
        """On the grid of its bits, so that packing it loses nothing more."""
        (levels, scale), votes = self.quantised_votes(), np.zeros_like(self.votes)
        votes[:, -levels.shape[1] :] = levels * scale
        axes, atoms = on_grid(self.axes, self.bits), on_grid(self.atoms, self.bits)
        return replace(self, axes=axes, atoms=atoms, votes=votes)

    def limits(self) -> list[Array]:
        bits = 8 if self.votes.shape[1] == 2 else self.bits
        limits = [best_limits(matrix, self.bits) for matrix in (self.axes, self.atoms)]
        return [*limits, best_limits(self.votes.reshape(-1, 1), bits)]

    def clipped(self, limits: list[Array] | None = None) -> "Dictionary":
        """Ready for rounding. With 8 bits there are levels to spare."""
        if self.bits == 8:
            return self
        pairs = zip((self.axes, self.atoms, self.votes), limits or self.limits(), strict=True)
        axes, atoms, votes = (matrix.clip(-limit, limit) for matrix, limit in pairs)
        return replace(self, axes=axes, atoms=atoms, votes=votes)


class LocalCoder:
    """Minimise ½‖z − xD‖² + (ℓ/2)Σ xk‖z − dk‖² + (ρ/2)‖x‖² on the simplex, given DDᵀ and zDᵀ.

    The locality term is linear in x, so the simplex solver serves.
    """

    def __init__(self, gram: Array) -> None:
        self._offsets = LOCALITY / 2 * gram.diagonal().astype(np.float64)
        self._solver = QuadraticCoder(gram + RIDGE * np.eye(len(gram)), np.dtype(np.float64))

    def solve(self, products: Array, codes: Array) -> None:
        self._solver((1 + LOCALITY) * products - self._offsets, codes)

    def __call__(self, products: Array) -> Array:
        codes = np.zeros(products.shape)
        self.solve(products, codes)
        return codes


def strongest_votes(votes: Array, n_votes: int) -> Array:
    """Zero all but each atom's `n_votes` highest votes, counted from its median vote."""
    if np.count_nonzero(votes, axis=1).max() <= n_votes:
        return votes
    votes = votes - np.median(votes, axis=1, keepdims=True)
    np.put_along_axis(votes, np.argsort(-votes, axis=1, kind="stable")[:, n_votes:], 0, axis=1)
    return votes
