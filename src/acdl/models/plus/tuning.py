"""Task-driven tuning (Mairal, Bach and Ponce 2012): descend on the classification loss of the
label-free codes, through the coder."""

import math
from dataclasses import dataclass

import numpy as np
from numba import intp

from acdl._numerics.jit import kernel
from acdl._numerics.kmeans import nearest_centre
from acdl._types import Array
from acdl.coding.cholesky import accept_row, back_substitute, project_row
from acdl.models.plus.dictionary import LOCALITY, Dictionary, LocalCoder, Sample

_ATOM_RATE = 0.06
_MOST_STEPS = 2000
_FEW_ROWS = 10_000


@dataclass(frozen=True)
class Regime:
    effort: float  # a factor on the number of steps
    vote_rate: float
    jitter: float  # each row moves by about this multiple of another's offset from its atom


FIRM = Regime(effort=1.5, vote_rate=0.07, jitter=0.0)
GENTLE = Regime(effort=1.0, vote_rate=0.03, jitter=0.8)


def regimes(n_rows: int) -> list[Regime]:
    """Jitter guards against overfitting, which many rows do by themselves."""
    return [GENTLE, FIRM] if n_rows < _FEW_ROWS else [FIRM]


def tune(start: Dictionary, data: Sample, regime: Regime | None, seed: int) -> Dictionary:
    """Adam with one second moment per matrix, which keeps the step independent of the axes."""
    if regime is None:
        return start
    rows, labels, weights = data.rows, data.labels, data.weights
    n_atoms, n_classes = start.votes.shape
    batch_size = min(len(rows), 128 if len(rows) < 4000 else 256 if len(rows) < 20_000 else 512)
    n_steps = min(int(regime.effort * max(20 * len(rows) / batch_size, 150)), _MOST_STEPS)
    sharpness = 4 * max(1.0, math.log10(n_classes))
    parameters = [start.atoms.copy(), sharpness * start.votes]
    rates = [_ATOM_RATE * max(1.0, math.sqrt(n_atoms / 50)), regime.vote_rate * sharpness]
    momenta = [np.zeros_like(parameter) for parameter in parameters]
    energies = [0.0, 0.0]
    generator = np.random.default_rng(seed)
    offsets = rows - start.atoms[nearest_centre(rows, start.atoms)] if regime.jitter else rows

    for step in range(1, n_steps + 1):
        batch, others = generator.integers(len(rows), size=(2, batch_size))
        inputs = rows[batch]
        if regime.jitter:
            amounts = regime.jitter * generator.standard_normal((batch_size, 1), np.float32)
            inputs += amounts * offsets[others]
        atoms, votes = parameters
        _, *slopes = loss_and_gradients(atoms, votes, inputs, labels[batch], weights[batch])
        schedule = (1 + math.cos(math.pi * step / (n_steps + 1))) / 2 * min(step / 10, 1)
        for i, slope in enumerate(slopes):
            momenta[i] += 0.1 * (slope - momenta[i])
            energies[i] += 0.01 * (float(np.vdot(slope, slope)) / n_atoms - energies[i])
            size = math.sqrt(energies[i] / (1 - 0.99**step)) * (1 - 0.9**step) + 1e-12
            parameters[i] -= rates[i] * schedule / size * momenta[i]
    return Dictionary(*parameters)


def loss_and_gradients(
    atoms: Array, votes: Array, rows: Array, labels: Array, weights: Array
) -> tuple[float, Array, Array]:
    """The weighted mean cross-entropy of softmax(codes @ votes), and its two gradients."""
    coder = LocalCoder(atoms @ atoms.T)
    codes = coder(rows @ atoms.T)
    errors = codes @ votes
    errors -= errors.max(axis=1, keepdims=True)
    np.exp(errors, out=errors)
    errors /= errors.sum(axis=1, keepdims=True)
    truth = np.arange(len(rows)), labels
    loss = -float(weights @ np.log(errors[truth] + 1e-30)) / len(rows)
    errors[truth] -= 1
    errors *= weights[:, None] / len(rows)

    adjoints = _adjoints(coder.solver.gram, codes, errors @ votes.T)
    coupling = adjoints.T @ codes
    coupling += coupling.T
    coupling.flat[:: len(atoms) + 1] += LOCALITY * adjoints.sum(axis=0)
    return loss, ((1 + LOCALITY) * adjoints).T @ rows - coupling @ atoms, codes.T @ errors


@kernel
def _adjoints(gram: Array, codes: Array, slopes: Array) -> Array:
    """On each code's support, solve Kβ + μ1 = slope with Σβ = 0."""
    n_atoms = len(gram)
    adjoints = np.zeros_like(codes)
    factor, solved = np.empty((n_atoms, n_atoms)), np.empty((2, n_atoms))
    support = np.empty(n_atoms, np.uint32)
    for row in range(len(codes)):
        size, cross, norm = intp(0), 0.0, 0.0
        for atom in range(n_atoms):
            if codes[row, atom] > 0:
                support[size], solved[0, size], solved[1, size] = atom, slopes[row, atom], 1.0
                for i in range(size):
                    factor[size, i] = gram[atom, support[i]]
                accept_row(factor, size, project_row(factor, size, gram[atom, atom]), solved)
                cross += solved[0, size] * solved[1, size]
                norm += solved[1, size] ** 2
                size += 1
        for i in range(size):
            solved[0, i] -= cross / norm * solved[1, i]
        back_substitute(factor, size, solved[0])
        for i in range(size):
            adjoints[row, support[i]] = solved[0, i]
    return adjoints
