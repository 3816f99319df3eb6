"""Confusion matrices, and atoms as images."""

import re

import numpy as np
from matplotlib.figure import Figure

from acdl._utils.types import Array
from acdl.experiment.reporting.canvas import Canvas, house_style


@house_style()
def confusion_figure(
    truth: list[Array], predicted: list[Array], classes: list[str], title: str
) -> Figure:
    """From each split's test labels and predictions, as positions in `classes`."""
    pairs = np.stack([np.concatenate(truth), np.concatenate(predicted)])
    counts = np.zeros((len(classes),) * 2, int)
    np.add.at(counts, tuple(pairs[:, pairs[1] >= 0]), 1)
    present = np.flatnonzero(counts.any(0) | counts.any(1))
    order = sorted(present, key=lambda c: _natural(classes[c]))
    names, counts = [classes[c] for c in order], counts[np.ix_(order, order)]
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = float(np.clip(1.5 + 0.22 * len(names), 3, 10))
    figure = Canvas(side + 0.8, side)
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, shrink=0.7, label="% of the true class")
    axes.set_title(f"{title}\nTest samples, summed over the splits")
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(names) <= 120:
        shown = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
        size, turn = 8 if len(names) <= 40 else 4.5, 90 if max(map(len, shown)) > 2 else 0
        axes.set_xticks(range(len(names)), shown, rotation=turn, size=size)
        axes.set_yticks(range(len(names)), shown, size=size)
    for row, column in np.argwhere(counts) if len(names) <= 25 else ():
        colour = "white" if shares[row, column] > 50 else "black"
        text = axes.text(column, row, counts[row, column], ha="center", va="center", size=6)
        text.set(color=colour, in_layout=False)
    return figure


def _natural(name: str) -> list[object]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,18})", name))]


@house_style()
def atoms_figure(atoms: Array, title: str) -> Figure:
    shape = atoms.shape[1:]
    n_columns = min(len(atoms), max(10, round((2 * len(atoms)) ** 0.5)))
    n_rows = -(-len(atoms) // n_columns)
    tiles = np.full((n_rows * n_columns, shape[0] + 1, shape[1] + 1), np.nan)
    tiles[: len(atoms), :-1, :-1] = atoms
    sheet = np.block([list(row) for row in tiles.reshape(n_rows, n_columns, *tiles.shape[1:])])
    figure = Canvas(7, 0.5 + 7 * n_rows / n_columns)
    axes = figure.subplots()
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set_title(f"{title}: the first split's {len(atoms)} atoms, by class")
    axes.set_axis_off()
    return figure
