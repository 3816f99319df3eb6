"""Descent on the classification loss, for the projection, the atoms and the votes together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from acdl._types import Array
from acdl.models.plus.batches import Lesson
from acdl.models.plus.dictionary import Dictionary
from acdl.models.plus.gradients import gradients

_AXIS_RATE = 0.03
_GAIN_RATE = 0.04
_FADING = 0.002
_ATOM_RATE = 0.06
_VOTE_RATE = 1.2
_NOISE_BATCHES = 40


@dataclass(frozen=True)
class Tuner:
    lesson: Lesson
    batch_size: int
    moves_axes: bool
    seed: int

    def __call__(self, start: Dictionary, n_steps: int, pace: float = 1.0) -> Dictionary:
        """Columns that `start` does not use stay unused, and its zero votes stay zero."""
        rng = np.random.default_rng([self.seed, n_steps, len(start.atoms)])
        n_atoms, n_classes = start.votes.shape
        scale = math.sqrt(n_atoms)
        axes = _Adam(start.axes, _AXIS_RATE * float(np.linalg.norm(start.axes)))
        # A gain on each column lets a useless one fade, which the axes alone do slowly.
        log_gains = _Adam(np.zeros((len(start.axes), 1)), _GAIN_RATE, each=True)
        atoms = _Adam(start.atoms, _ATOM_RATE * scale * max(1.0, math.sqrt(n_atoms / 50)))
        votes = _Adam(start.votes, _VOTE_RATE * scale * max(1.0, math.log10(n_classes)))
        used, free = start.axes.any(axis=1, keepdims=True), start.votes != 0
        noise = rng.standard_normal(
            (_NOISE_BATCHES * self.batch_size, start.axes.shape[1]), np.float32
        )

        for step in range(1, n_steps + 1):
            rows, targets = self.lesson.draw(self.batch_size, rng)
            gains = used * np.exp(log_gains.value)
            projection = axes.value * gains
            points = rows @ projection
            if self.lesson.noise:
                level = self.lesson.noise * math.sqrt(np.vdot(points, points) / points.size)
                points += level * noise[rng.integers(len(noise) - len(rows)) :][: len(rows)]
            by_points, by_atoms, by_votes = gradients(points, atoms.value, votes.value, targets)
            rate = pace * (1 + math.cos(math.pi * step / (n_steps + 1))) / 2 * min(step / 10, 1)
            atoms.descend(by_atoms, step, rate)
            votes.descend(by_votes * free, step, rate)
            if self.moves_axes:
                slope = rows.T @ by_points
                log_gains.descend(np.einsum("ij,ij->i", slope, projection)[:, None], step, rate)
                log_gains.value -= _FADING * rate
                axes.descend(slope * gains, step, rate)
        projection = axes.value * used * np.exp(log_gains.value)
        return replace(start, axes=projection, atoms=atoms.value, votes=votes.value)


class _Adam:
    """With one second moment for the whole array, a step does not depend on the choice of axes."""

    def __init__(self, value: Array, rate: float, each: bool = False) -> None:
        self.value = np.array(value, np.float32, order="C")
        self._rate, self._each = rate, each
        self._momentum = np.zeros_like(self.value)
        self._energy: Array | float = 0.0

    def descend(self, slope: Array, step: int, pace: float) -> None:
        self._momentum *= 0.9
        self._momentum += slope
        energy = slope * slope if self._each else float(np.vdot(slope, slope))
        self._energy = 0.99 * self._energy + 0.01 * energy
        rate = 0.1 * self._rate * pace * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        self.value -= rate / (self._energy**0.5 + 1e-4) * self._momentum
