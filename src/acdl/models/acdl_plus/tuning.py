"""Tuning: Adam on the classification loss, and the batches on which it descends."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from acdl._numerics.linalg import one_hot, squared_distances, squared_norms
from acdl._numerics.threads import slices
from acdl._utils.types import Array
from acdl.models.acdl_plus import plan as constants
from acdl.models.acdl_plus.dictionary import Dictionary
from acdl.models.acdl_plus.gradients import gradients
from acdl.models.acdl_plus.plan import BETA_1, BETA_2, COPIED, NEIGHBORS, NOISE_BATCHES
from acdl.models.acdl_plus.teacher import Teacher
from acdl.models.weights import WeightedRows


class NoisyRows:
    """The real rows and labels, with some cells of each taken from another row."""

    def __init__(self, data: WeightedRows, plan: constants.Plan) -> None:
        self._data, self._n_classes, self.noise = data, data.n_classes, plan.noise
        self._swapped = plan.swapped * min(data.rows.shape[1] / 100, 1) ** 2
        self._cumulative = data.weights.cumsum(dtype=np.float64)

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        chosen = self._cumulative.searchsorted(rng.random(n_rows) * self._cumulative[-1])
        rows = self._data.rows[chosen]
        width = rows.shape[1]
        cells = rng.integers(rows.size, size=int(self._swapped * rows.size))
        # The batch is in random order, so the row before is as good as any.
        rows.ravel()[cells] = rows.ravel()[cells - width]
        return rows, one_hot(self._data.labels[chosen], self._n_classes, np.float32)


@dataclass(frozen=True)
class DistillationSet:
    """Synthetic samples with a teacher's probabilities."""

    rows: Array
    targets: Array
    noise: float = 0.0

    @classmethod
    def of(
        cls, data: WeightedRows, teacher: Teacher, n_rows: int, rng: np.random.Generator
    ) -> "DistillationSet":
        rows = _synthetic(data, n_rows, rng)
        return cls(rows, teacher(rows))

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        chosen = rng.integers(len(self.rows), size=n_rows)
        return self.rows[chosen], self.targets[chosen]

    def distance(self, model: Dictionary) -> float:
        """The mean squared distance of a model's probabilities from the targets."""
        return float(squared_norms(softmax(model.scores(self.rows), axis=1) - self.targets).mean())


def _synthetic(data: WeightedRows, n_rows: int, rng: np.random.Generator) -> Array:
    """Each is a real row with some cells copied from a neighbour."""
    rows, most = data.rows, max(min(NEIGHBORS, len(data.rows) // 4), 2)
    nearest = np.vstack([_nearest(rows[part], rows, most) for part in slices(len(rows), 256)])
    cumulative = data.weights.cumsum(dtype=np.float64)
    anchors = cumulative.searchsorted((np.arange(n_rows) + rng.random()) / n_rows * cumulative[-1])
    # Ranks are uniform in their square root, so that near neighbours come more often.
    ranks = 1 + ((most - 1) * rng.random(n_rows) ** 2).astype(np.intp)
    is_copied = rng.random((n_rows, rows.shape[1]), np.float32) < COPIED
    return np.where(is_copied, rows[nearest[anchors, ranks]], rows[anchors])


def _nearest(queries: Array, rows: Array, count: int) -> Array:
    distances = squared_distances(queries, rows)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(axis=1), 1)


@dataclass(frozen=True)
class Optimizer:
    batches: DistillationSet | NoisyRows
    plan: constants.Plan
    seed: int

    def __call__(self, start: Dictionary, n_steps: int, peak_rate: float) -> Dictionary:
        """Columns that `start` does not use stay unused, and its zero class weights stay zero.

        A model of 4 bits is rounded in the last steps, and the gradient passes straight through.
        """
        rng = np.random.default_rng([self.seed, n_steps, len(start.atoms)])
        (n_atoms, n_classes), batch_size = start.coefs.shape, self.plan.batch_size
        scale = math.sqrt(n_atoms)
        axes = _Adam(start.axes, constants.AXIS_RATE * float(np.linalg.norm(start.axes)))
        # A gain on each column lets a useless one fade, which the axes alone do slowly.
        log_gains = _Adam(np.zeros((len(start.axes), 1)), constants.GAIN_RATE, each=True)
        atoms = _Adam(start.atoms, constants.ATOM_RATE * scale * max(1, math.sqrt(n_atoms / 50)))
        coefs = _Adam(start.coefs, constants.COEF_RATE * scale * max(1, math.log10(n_classes)))
        used, free = start.axes.any(axis=1, keepdims=True), start.coefs != 0
        noise = rng.standard_normal((NOISE_BATCHES * batch_size, start.axes.shape[1]), np.float32)
        limits = None

        def current(gains: Array) -> Dictionary:
            return replace(start, axes=axes.value * gains, atoms=atoms.value, coefs=coefs.value)

        for step in range(1, n_steps + 1):
            rate = peak_rate * (1 + math.cos(math.pi * step / (n_steps + 1))) / 2
            gains = used * np.exp(log_gains.value)
            model = current(gains)
            if start.bits == 4 and rate <= constants.GENTLE_RATE:
                limits = limits or model.limits()
                model = model.clipped(limits).rounded()
            rate *= min(step / constants.WARM_UP, 1)
            rows, targets = self.batches.draw(batch_size, rng)
            points = rows @ model.axes
            if self.batches.noise:
                level = self.batches.noise * math.sqrt(np.vdot(points, points) / points.size)
                points += level * noise[rng.integers(len(noise) - len(rows)) :][: len(rows)]
            by_points, by_atoms, by_coefs = gradients(points, model.atoms, model.coefs, targets)
            atoms.descend(by_atoms, step, rate)
            coefs.descend(by_coefs * free, step, rate)
            if self.plan.learns_axes:
                by_axes = rows.T @ by_points
                log_gains.descend(np.einsum("ij,ij->i", by_axes, model.axes)[:, None], step, rate)
                axes.descend(by_axes * gains, step, rate)
        return current(used * np.exp(log_gains.value)).clipped(limits)


class _Adam:
    """With one second moment for the whole array, a step does not depend on the choice of axes."""

    def __init__(self, value: Array, rate: float, each: bool = False) -> None:
        self.value = np.array(value, np.float32, order="C")
        self._rate, self._each = rate, each
        self._momentum = np.zeros_like(self.value)
        self._energy: Array | float = 0.0

    def descend(self, gradient: Array, step: int, factor: float) -> None:
        self._momentum *= BETA_1
        self._momentum += gradient
        energy = gradient * gradient if self._each else float(np.vdot(gradient, gradient))
        self._energy = BETA_2 * self._energy + (1 - BETA_2) * energy
        unbiasing = (1 - BETA_1) * math.sqrt(1 - BETA_2**step) / (1 - BETA_1**step)
        rate = self._rate * factor * unbiasing
        self.value -= rate / (self._energy**0.5 + 1e-4) * self._momentum
