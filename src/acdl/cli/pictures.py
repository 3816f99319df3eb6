"""Showing atoms as pictures: their nearest images, or their own pixels."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from acdl._numerics.linalg import squared_distances
from acdl._utils.files import atomic
from acdl._utils.types import Array

MARK = "acdl inspect"
MOST_DRAWN = 120
_N_NEAREST = 3
_PANELS_ACROSS = 12


def nearest_pictures(model: Any, rows: Array) -> Array:
    """For each atom, the positions of the samples whose features lie nearest to it."""
    atoms = model.components_.astype(rows.dtype)
    return np.array([squared_distances(one[None], rows)[0].argsort()[:_N_NEAREST] for one in atoms])


def draw_atoms(titles: list[str], pictures: list[list[Array]], path: Path) -> None:
    """Each atom's 8-bit pictures side by side, under its title."""
    from matplotlib.figure import Figure

    n_each = max(map(len, pictures))
    n_across = min(len(titles), _PANELS_ACROSS // max(n_each, 1))
    n_down = math.ceil(len(titles) / n_across)
    figure = Figure((max(n_each, 1.3) * n_across, 1.5 * n_down), layout="constrained")
    for place, (title, group) in enumerate(zip(titles, pictures, strict=True), 1):
        axes = figure.add_subplot(n_down, n_across, place)
        axes.imshow(np.hstack(group), cmap="gray", vmin=0, vmax=255)
        axes.set_title(title, fontsize=8, parse_math=False)
        axes.set_axis_off()
    with atomic(path) as scratch:
        figure.savefig(scratch, format="png", dpi=120, metadata={"Software": MARK})
