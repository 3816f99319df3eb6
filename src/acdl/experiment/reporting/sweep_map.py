"""Validation score, test accuracy and size over the two keys of a sweep."""

import numpy as np
from matplotlib.figure import Figure

from acdl.experiment.reporting.canvas import Canvas, house_style
from acdl.experiment.reporting.summary import Entry

_PANELS = [
    ("validation", "Validation (%)", 100, ".1f"),
    ("accuracy", "Test accuracy (%)", 100, ".1f"),
    ("size", "Atoms", 1, ".0f"),
]


@house_style()
def map_figure(cells: dict[tuple[str, ...], Entry | None], keys: list[str]) -> Figure:
    across, down = (list(dict.fromkeys(values)) for values in zip(*cells, strict=True))
    figure = Canvas(4.5 + 1.6 * len(across), 1.3 + 0.5 * len(down))
    for axes, (measure, title, scale, style) in zip(figure.subplots(1, 3), _PANELS, strict=True):
        values = np.full((len(down), len(across)), np.nan)
        for (first, second), entry in cells.items():
            if entry is not None and (value := entry.mean(measure)) is not None:
                row, column = down.index(second), across.index(first)
                values[row, column] = scale * value
                axes.text(column, row, format(scale * value, style), ha="center", va="center")
        axes.imshow(values, cmap="YlGn", alpha=0.6, aspect="auto")
        axes.set(title=title, xlabel=keys[0], ylabel=keys[1])
        axes.set_xticks(range(len(across)), across)
        axes.set_yticks(range(len(down)), down)
    return figure
