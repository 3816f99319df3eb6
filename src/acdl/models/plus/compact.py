"""The 8-bit form of a fitted ACDL+: all that prediction needs, and what `n_bytes_` counts."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from acdl._types import Array
from acdl.models.plus.dictionary import Dictionary
from acdl.models.plus.scaling import BEND, Taming

_LEVELS = 127


@dataclass(frozen=True)
class Compact:
    """To predict from a row y, of which only the `used` columns are read:

    1. u = (y − centre)·gain. If bend > 0, clip u to ±10⁴. Then t = u / √(1 + bend·u²).
    2. z = (t @ axes)·axis_scale + axis_offset, and D = atoms·atom_scale.
    3. The code x ≥ 0, Σx = 1 minimises ½‖z − xD‖² + (ℓ/2)Σk xk‖z − dk‖² + (ρ/2)‖x‖².
    4. Atom k adds xk·votes[k, j]·vote_scale to the score of class vote_classes[k, j].
       The probabilities are the softmax of the scores.
    """

    n_features: int
    n_classes: int
    bend: float
    used: Array  # uint8: column i is bit i % 8 of byte i // 8. Empty: all columns are used.
    centre: Array  # float32, one per used column or one for all
    gain: Array  # float32, likewise
    axes: Array  # int8 (used columns, n_axes)
    axis_scale: Array  # float32 (n_axes,)
    axis_offset: Array  # float32 (n_axes,)
    atoms: Array  # int8 (n_atoms, n_axes)
    atom_scale: Array  # float32 (n_axes,)
    votes: Array  # int8 (n_atoms, m)
    vote_classes: Array  # uint8, or uint16 past 256 classes. Empty: the last m classes, in order.
    vote_scale: Array  # float32 (1,)

    @property
    def arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    @property
    def columns(self) -> Array:
        """The indices of the used columns."""
        if not self.used.size:
            return np.arange(self.n_features)
        return np.flatnonzero(np.unpackbits(self.used, bitorder="little"))


def compact(model: Any) -> Compact:
    """The 8-bit form of a fitted `ACDLPlusClassifier`."""
    if model.axes_ is not None:
        taming = Taming(model.centre_, model.gain_)
        return pack(taming, BEND, model.mean_, model.axes_, model.atoms_, model.coef_.T)
    axes, atoms = factored(model)
    gain = np.abs(axes).max(axis=1)
    axes /= np.where(gain > 0, gain, 1)[:, None]
    return pack(Taming(model.mean_, gain), 0.0, np.zeros_like(gain), axes, atoms, model.coef_.T)


def factored(model: Any) -> tuple[Array, Array]:
    """Format 1 has only inner products. Any axes and atoms that have them give the same codes."""
    values, vectors = np.linalg.eigh(model.gram_)
    kept = values >= min(max(1e-9 * values[-1], 1e-30), values[-1])
    lengths = np.sqrt(np.maximum(values[kept], 1e-30))
    return model.projection_.T @ vectors[:, kept] / lengths, vectors[:, kept] * lengths


def pack(
    taming: Taming, bend: float, mean: Array, axes: Array, atoms: Array, votes: Array
) -> Compact:
    """Round a model in which z = (t − mean) @ axes, leaving out what is zero or repeated."""
    centre, gain = taming.centre, taming.gain
    small_axes, axis_scale = to_bytes(axes)
    used = np.count_nonzero(small_axes, axis=1) > 0
    used[0] |= not used.any()
    mask = np.packbits(used, bitorder="little")
    per_column = np.ptp(centre[used]) > 0 or np.ptp(gain[used]) > 0
    first = np.flatnonzero(used)[:1]
    if mask.size >= np.sum(~used) * (axes.shape[1] + 8 * per_column):
        used[:], mask = True, mask[:0]
    constants = used if per_column else first
    return Compact(
        len(axes),
        votes.shape[1],
        bend,
        mask,
        centre[constants].astype(np.float32),
        gain[constants].astype(np.float32),
        small_axes[used],
        axis_scale,
        (-(mean @ small_axes) * axis_scale).astype(np.float32),
        *to_bytes(atoms),
        *_pack_votes(votes),
    )


def rounded(model: Dictionary) -> Dictionary:
    """The model on the grid of its 8-bit form, so that packing it loses nothing more."""

    def on_grid(matrix: Array) -> Array:
        small, scale = to_bytes(matrix)
        return small * scale

    votes = model.votes - model.votes[:, :1] if model.votes.shape[1] == 2 else model.votes
    votes = on_grid(votes.reshape(-1, 1)).reshape(votes.shape)
    return replace(model, axes=on_grid(model.axes), atoms=on_grid(model.atoms), votes=votes)


def to_bytes(matrix: Array) -> tuple[Array, Array]:
    """The matrix as int8, and a float32 scale for each of its columns."""
    scale = (np.abs(matrix).max(axis=0) / _LEVELS).astype(np.float32)
    return np.rint(matrix / np.where(scale > 0, scale, 1)).astype(np.int8), scale


def _pack_votes(votes: Array) -> tuple[Array, Array, Array]:
    n_atoms, n_classes = votes.shape
    if n_classes == 2:
        votes = votes[:, 1:] - votes[:, :1]
    flat, scale = to_bytes(votes.reshape(-1, 1))
    small = flat.reshape(n_atoms, -1)
    index = np.dtype(np.uint8 if n_classes <= 256 else np.uint16)
    n_votes = max(np.count_nonzero(small, axis=1).max(), 1)
    if n_votes * (1 + index.itemsize) >= small.shape[1]:
        return small, np.empty((n_atoms, 0), index), scale
    classes = np.argsort(small == 0, axis=1, kind="stable")[:, :n_votes]
    return np.take_along_axis(small, classes, axis=1), classes.astype(index), scale
