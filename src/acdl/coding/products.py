"""The products with codes X that learning the atoms D needs, skipping zeros if that is faster."""

from typing import NamedTuple

import numpy as np
from numba import intp, uint32

from acdl._numerics.jit import kernel
from acdl._utils.types import Array
from acdl.coding.blocks import BLOCK_BYTES, subtract_rows

_SPARSE_SHARE = 0.12  # with fewer non-zeros than this, skipping the zeros beats BLAS,
_LEAST_COLUMNS = 128  # unless finding them takes as long as the product
_CACHED_COLUMNS = 128  # of all atoms, so many stay in cache


class DenseCodes(NamedTuple):
    codes: Array

    def residuals(self, rows: Array, atoms: Array) -> Array:
        """Return Y − XD for the rows Y."""
        return rows - self.codes @ atoms

    def transposed_times(self, rows: Array) -> Array:
        """Return XᵀY for the rows Y."""
        return (rows.T @ self.codes).T


class SparseCodes(NamedTuple):
    """The same products, from the non-zeros of each row in turn."""

    starts: Array
    used: Array
    values: Array
    n_atoms: int

    @classmethod
    def of(cls, codes: Array) -> "SparseCodes":
        return cls(*_nonzeros(np.ascontiguousarray(codes), codes.size), codes.shape[1])

    def residuals(self, rows: Array, atoms: Array) -> Array:
        rows, atoms = (np.ascontiguousarray(array, self.values.dtype) for array in (rows, atoms))
        residuals = np.empty_like(rows)
        _subtract_mixtures(self.starts, self.used, self.values, atoms, rows, residuals)
        return residuals

    def transposed_times(self, rows: Array) -> Array:
        rows = np.ascontiguousarray(rows, self.values.dtype)
        sums = np.empty((self.n_atoms, rows.shape[1]), rows.dtype)
        _sum_by_atom(self.starts, self.used, self.values, rows, sums)
        return sums


def for_products(codes: Array, n_columns: int) -> DenseCodes | SparseCodes:
    """Return the codes in the form whose products with so many columns are faster."""
    if n_columns >= _LEAST_COLUMNS:
        most = int(_SPARSE_SHARE * codes.size)
        sparse = SparseCodes(*_nonzeros(np.ascontiguousarray(codes), most), codes.shape[1])
        if sparse.starts[-1] <= most:
            return sparse
    return DenseCodes(codes)


@kernel
def _nonzeros(codes: Array, most: int) -> tuple[Array, Array, Array]:
    """Return the arrays of a CSR matrix. They are cut short after `most` non-zeros."""
    n_rows, n_atoms = codes.shape
    starts = np.empty(n_rows + 1, np.intp)
    used = np.empty(most + n_atoms + 1, np.uint32)
    values = np.empty(len(used), codes.dtype)
    count = intp(0)
    for row in range(n_rows):
        starts[row] = count
        for k in range(n_atoms):
            used[np.uintp(count)] = k
            values[np.uintp(count)] = codes[row, k]
            count += codes[row, k] != 0
        if count > most:
            break
    starts[n_rows] = count
    return starts, used, values


@kernel
def _subtract_mixtures(
    starts: Array, used: Array, values: Array, atoms: Array, rows: Array, residuals: Array
) -> None:
    lanes = BLOCK_BYTES // atoms.itemsize
    width = rows.shape[1]
    whole = width - width % lanes
    for first in range(0, whole, _CACHED_COLUMNS):
        for row in range(len(rows)):
            start, count = starts[row], starts[row + 1] - starts[row]
            for column in range(first, min(first + _CACHED_COLUMNS, whole), lanes):
                subtract_rows(
                    residuals[row], rows[row], atoms, used[start:], values[start:], count, column
                )
    for row in range(len(rows)):
        rest, cells = residuals[row, whole:], rows[row, whole:]
        for j in range(len(rest)):
            rest[j] = cells[j]
        for entry in range(starts[row], starts[row + 1]):
            value, atom = values[entry], atoms[used[entry], whole:]
            for j in range(len(rest)):
                rest[j] -= value * atom[j]


@kernel
def _sum_by_atom(starts: Array, used: Array, values: Array, rows: Array, sums: Array) -> None:
    for first in range(0, rows.shape[1], _CACHED_COLUMNS):
        last = min(first + _CACHED_COLUMNS, rows.shape[1])
        block = np.zeros((len(sums), last - first), sums.dtype)
        for row in range(len(rows)):
            cells = rows[row, first:last]
            for entry in range(starts[row], starts[row + 1]):
                k = uint32(used[entry])
                value = values[entry]
                for j in range(len(cells)):
                    block[k, j] += value * cells[j]
        for k in range(len(sums)):
            for j in range(last - first):
                sums[k, first + j] = block[k, j]
