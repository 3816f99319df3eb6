"""The batches on which a dictionary is tuned."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from acdl._numerics.linalg import one_hot, squared_distances, squared_norms
from acdl._numerics.threads import slices
from acdl._utils.types import Array
from acdl.models.plus.dictionary import Dictionary
from acdl.models.plus.plan import COPIED, MOVED, NEIGHBOURS, REAL_SHARE, SWAPPED
from acdl.models.plus.sample import Sample
from acdl.models.plus.teacher import Teacher


class NoisyRows:
    """The real rows and labels, with some cells of each taken from another row."""

    def __init__(self, data: Sample, noise: float) -> None:
        self._data, self._n_classes, self.noise = data, data.n_classes, noise
        self._cumulative = data.weights.cumsum(dtype=np.float64)

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        chosen = self._cumulative.searchsorted(rng.random(n_rows) * self._cumulative[-1])
        rows = self._data.rows[chosen]
        width = rows.shape[1]
        cells = rng.integers(rows.size, size=int(SWAPPED * rows.size * min(width / 100, 1) ** 2))
        # The batch is in random order, so the row before is as good as any.
        rows.ravel()[cells] = rows.ravel()[cells - width]
        return rows, one_hot(self._data.labels[chosen], self._n_classes, np.float32)


@dataclass(frozen=True)
class DistillationSet:
    """Synthetic samples with a teacher's probabilities, and some real ones with their labels."""

    rows: Array
    targets: Array
    noise: float = 0.0

    @classmethod
    def of(cls, data: Sample, teacher: Teacher, n_rows: int, seed: int) -> "DistillationSet":
        rng = np.random.default_rng(seed)
        synthetic = synthesise(data, n_rows, rng)
        real = data.take(_evenly_by_weight(data, int(REAL_SHARE * n_rows), rng))
        truth = one_hot(real.labels, data.n_classes, np.float32)
        return cls(np.vstack([synthetic, real.rows]), np.vstack([teacher(synthetic), truth]))

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        chosen = rng.integers(len(self.rows), size=n_rows)
        return self.rows[chosen], self.targets[chosen]

    def distance(self, model: Dictionary) -> float:
        """The mean squared distance of a model's probabilities from the targets."""
        return float(squared_norms(softmax(model.scores(self.rows), axis=1) - self.targets).mean())


def synthesise(data: Sample, n_rows: int, rng: np.random.Generator) -> Array:
    """Each is a real row with some cells copied from a neighbour, moved along their difference."""
    rows, most = data.rows, max(min(NEIGHBOURS, len(data.rows) // 4), 2)
    nearest = np.vstack([_nearest(rows[part], rows, most) for part in slices(len(rows), 256)])
    anchors = _evenly_by_weight(data, n_rows, rng)
    # Ranks are uniform in their square root, so that near neighbours come more often.
    ranks = 1 + ((most - 1) * rng.random(n_rows) ** 2).astype(np.intp)
    gaps = rows[nearest[anchors, ranks]] - rows[anchors]
    is_continuous = ((rows != rows.min(axis=0)) & (rows != rows.max(axis=0))).any(axis=0)
    steps = MOVED * rng.standard_normal((n_rows, 1), np.float32) * is_continuous
    steps += rng.random(gaps.shape, np.float32) < COPIED
    return rows[anchors] + steps * gaps


def _nearest(queries: Array, rows: Array, count: int) -> Array:
    distances = squared_distances(queries, rows)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(axis=1), 1)


def _evenly_by_weight(data: Sample, count: int, rng: np.random.Generator) -> Array:
    cumulative = data.weights.cumsum(dtype=np.float64)
    return cumulative.searchsorted((np.arange(count) + rng.random()) / count * cumulative[-1])
