"""Descent on the classification loss, for the projection, the atoms and their class weights."""

import math
from dataclasses import dataclass, replace

import numpy as np

from acdl._utils.types import Array
from acdl.models.plus import plan as constants
from acdl.models.plus.batches import DistillationSet, NoisyRows
from acdl.models.plus.dictionary import Dictionary
from acdl.models.plus.gradients import gradients
from acdl.models.plus.plan import MEMORY, MOMENTUM, NOISE_BATCHES


@dataclass(frozen=True)
class Optimiser:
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
        self._momentum *= MOMENTUM
        self._momentum += gradient
        energy = gradient * gradient if self._each else float(np.vdot(gradient, gradient))
        self._energy = MEMORY * self._energy + (1 - MEMORY) * energy
        unbiasing = (1 - MOMENTUM) * math.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
        rate = self._rate * factor * unbiasing
        self.value -= rate / (self._energy**0.5 + 1e-4) * self._momentum
