"""The model: a projection, atoms that code its points on the simplex, and the atoms' votes."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from acdl._numerics.threads import row_chunks, thread_map
from acdl._types import Array
from acdl.coding.active_set import QuadraticCoder

LOCALITY = 0.3
RIDGE = 0.1


@dataclass(frozen=True)
class Dictionary:
    axes: Array  # (n_features, n_axes). A column that is not used has a row of zeros.
    atoms: Array  # (n_atoms, n_axes)
    votes: Array  # (n_atoms, n_classes): class scores are codes @ votes
    owners: Array  # the class that each atom started from

    def codes(self, rows: Array) -> scipy.sparse.csr_array:
        atoms = self.atoms.astype(np.float64)
        coder = LocalCoder(atoms @ atoms.T)

        def encode(chunk: slice) -> scipy.sparse.csr_array:
            return scipy.sparse.csr_array(coder(rows[chunk] @ self.axes @ atoms.T))

        return scipy.sparse.vstack(thread_map(encode, row_chunks(len(rows), len(atoms))), "csr")

    def scores(self, rows: Array) -> Array:
        return self.codes(rows) @ self.votes

    def keeping(self, kept: Array) -> "Dictionary":
        atoms, votes, owners = self.atoms[kept], self.votes[kept], self.owners[kept]
        return replace(self, atoms=atoms, votes=votes, owners=owners)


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
