"""ACDL's path: from every sample as an atom down to one atom per class, as ε rises."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from acdl._numerics.folds import stratified_sample
from acdl._numerics.linalg import one_hot, solve_ridge, squared_norms, unit_rows
from acdl._numerics.threads import slices
from acdl._utils.types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.coding.chunks import encode_rows, gram_matrix
from acdl.coding.products import for_products
from acdl.models.acdl.reduction import removal_thresholds
from acdl.models.sizes import keep_used
from acdl.models.weights import WeightedRows

_SIZE_RATIO = 1.5  # between neighbouring sizes
_ROWS_PER_ATOM = 10  # at the largest size,
_MOST_PER_CLASS = 8  # unless this allows more
_MARKED = 0.4  # the share of atoms that ε must mark,
_REMOVED = 0.15  # and the most that a round removes
_USE_DECIMALS = 3  # atoms that each code one row are used equally, but for rounding
_DESCENTS = 2
_TOLERANCE = 1e-3  # the relative change of the atoms at which further steps are not taken
_ANCHOR = 0.1  # holds an atom to its place, and its weights to its class, as a tenth of a row would
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Coder:
    """Minimise ‖y − xD‖² + λ‖x‖₁ + ℓ Σk xk‖y − dk‖² + ρ‖x‖², under ACDL's constraints."""

    alpha: float
    locality: float
    ridge: float
    nonnegative: bool
    sum_to_one: bool

    def __call__(self, X: Array, atoms: Array) -> Array:
        gram = gram_matrix(atoms)
        solver = QuadraticCoder(
            gram + self.ridge * np.eye(len(gram)),
            atoms.dtype,
            alpha=0.0 if self.nonnegative and self.sum_to_one else self.alpha / 2,
            nonnegative=self.nonnegative,
            sum_to_one=self.sum_to_one,
        )
        offsets = self.locality / 2 * gram.diagonal()  # on the simplex, locality is linear in x
        return encode_rows(
            X, atoms, lambda b, codes: solver((1 + self.locality) * b - offsets, codes)
        )

    def moments(self, data: WeightedRows, atoms: Array, targets: Array) -> tuple[Array, ...]:
        """Return the weighted XᵀX and Xᵀ·targets of the codes X, and each atom's total use."""
        A = np.zeros((len(atoms),) * 2)
        B = np.zeros((len(atoms), targets.shape[1]))
        use = np.zeros(len(atoms))
        roots = np.sqrt(data.weight_column)
        for chunk in slices(len(roots), _CHUNK_ROWS):
            codes = roots[chunk] * self(data.X[chunk], atoms)
            use += np.abs(roots[chunk] * codes).sum(axis=0)
            products = for_products(codes, len(atoms) + targets.shape[1])
            A += products.transposed_times(codes)
            B += products.transposed_times(roots[chunk] * targets[chunk])
        return A, B, use


@dataclass(frozen=True)
class ReducedDictionary:
    """The dictionary at one size of the path."""

    atoms: Array
    weights: Array  # (atoms, classes)
    atom_classes: Array
    epsilon: float
    history: list[tuple[int, float]] = field(default_factory=list)  # sizes and objectives so far


@dataclass(frozen=True)
class ReductionPath:
    """The rounds of removal (Eq. 5) and descent (Eq. 6) that pass through the given sizes."""

    sizes: list[int]  # falling
    gamma: float
    epsilon: float | None  # if given, the path ends where it marks no atom
    refit: bool
    max_atoms: int
    max_iter: int | None

    def shrink(
        self, data: WeightedRows, coder: Coder, rng: np.random.RandomState
    ) -> Iterator[ReducedDictionary]:
        """Yield the dictionary at each size, starting from the samples as atoms."""
        points = data.X
        y = data.y
        n_features = points.shape[1]
        n_classes = data.n_classes
        targets = one_hot(y, n_classes, points.dtype)
        stacked = np.hstack([points, self.gamma**0.5 * targets], dtype=points.dtype)
        first = rng.permutation(stratified_sample(y, self.max_atoms, rng))
        atoms = stacked[first]
        atom_classes = y[first]
        use = np.ones(len(first))
        # Far above the sizes that matter, descending would cost much and change little.
        usual = path_sizes(len(points), n_classes, self.max_atoms)
        descends_from = _SIZE_RATIO * max(self.sizes[0], usual[0])
        epsilon = self.epsilon or 0.0
        history = []
        for size in self.sizes:
            while True:
                places, weights = np.hsplit(atoms, [n_features])
                thresholds = removal_thresholds(places, weights, atom_classes)
                if self.epsilon is None and len(atoms) > size:
                    reachable = np.sort(thresholds[np.isfinite(thresholds)])
                    epsilon = max(epsilon, reachable[: int(_MARKED * len(atoms)) + 1][-1])
                order = np.lexsort((thresholds, use.round(_USE_DECIMALS)))  # least used first
                most = min(max(int(_REMOVED * len(atoms)), 1), max(len(atoms) - size, 0))
                removed = order[thresholds[order] <= epsilon][:most]
                stays = np.delete(np.arange(len(atoms)), removed)
                atoms = atoms[stays]
                atom_classes = atom_classes[stays]
                use = use[stays]
                is_last = not len(removed) or len(atoms) <= size
                if is_last or len(atoms) <= descends_from:
                    atoms, use, objective = self._descend(replace(data, X=stacked), atoms, coder)
                    history.append((len(atoms), objective))
                if is_last:
                    break
            # In training the codes saw the labels. Those of new rows will not.
            A, B, served = coder.moments(data, atoms[:, :n_features], targets)
            kept = keep_used(served > 0, atom_classes)
            if self.refit:
                weights = solve_ridge(A, B + _ANCHOR * one_hot(atom_classes, n_classes), _ANCHOR)
            else:
                weights = unit_rows(atoms[:, n_features:])
            used = atoms[kept, :n_features]
            yield ReducedDictionary(
                used, weights[kept], atom_classes[kept], epsilon, history.copy()
            )

    def _descend(
        self, stacked: WeightedRows, atoms: Array, coder: Coder
    ) -> tuple[Array, Array, float]:
        """Return the atoms after block descent on Eq. 6, each atom's use, and the objective."""
        for step in range(self.max_iter or _DESCENTS):
            A, B, use = coder.moments(stacked, atoms, stacked.X)
            pulled = ((1 + coder.locality) * B + _ANCHOR * atoms).astype(atoms.dtype)
            previous = atoms
            ridges = _ANCHOR + coder.locality * use
            if atoms.shape[1] > len(atoms):  # a product in the atoms' precision beats the solve
                atoms = solve_ridge(A, np.eye(len(A), dtype=atoms.dtype), ridges) @ pulled
            else:
                atoms = solve_ridge(A, pulled, ridges)
            if step and np.linalg.norm(atoms - previous) < _TOLERANCE * np.linalg.norm(atoms):
                break
        image = pulled - ridges[:, None] * atoms  # A @ atoms, by the equations just solved
        error = squared_norms(stacked.X) @ stacked.weights - np.vdot(atoms, 2 * B - image)
        return atoms, use, float(error + coder.alpha * use.sum())


def path_sizes(n_rows: int, n_classes: int, max_atoms: int) -> list[int]:
    """Return the falling sizes. They count up from an atom per class, so that splits share them."""
    n_rows = min(n_rows, max_atoms)
    most = min(max(n_rows / _ROWS_PER_ATOM, _MOST_PER_CLASS * n_classes), 0.75 * n_rows)
    sizes = [n_classes]
    while (size := int(n_classes * _SIZE_RATIO ** len(sizes) + 0.5)) <= most:
        sizes.append(size)
    return sizes[::-1]
