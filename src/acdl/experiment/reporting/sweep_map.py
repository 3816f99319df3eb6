"""Accuracy and size over the two keys of a sweep."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from acdl._types import Settings
from acdl.experiment.reporting.figures import save_figure
from acdl.experiment.reporting.summary import Entry

_PANELS = [("accuracy", "Test accuracy (%)", 100, ".1f"), ("size", "Atoms", 1, ".0f")]


def draw_map(runs: list[tuple[Settings, list[Entry]]], keys: list[str], target: Path) -> None:
    across, down = (list(dict.fromkeys(given[key] for given, _ in runs)) for key in keys)
    figure = Figure(figsize=(3 + 1.2 * len(across), 1.3 + 0.5 * len(down)), layout="constrained")
    for axes, (measure, title, scale, style) in zip(figure.subplots(1, 2), _PANELS, strict=True):
        values = np.full((len(down), len(across)), np.nan)
        for given, found in runs:
            row, column = down.index(given[keys[1]]), across.index(given[keys[0]])
            for entry in found:
                if entry.is_headline and (value := entry.mean(measure)) is not None:
                    values[row, column] = scale * value
                    axes.text(column, row, format(scale * value, style), ha="center", va="center")
        axes.imshow(values, cmap="YlGn", alpha=0.6, aspect="auto")
        axes.set(title=title, xlabel=keys[0], ylabel=keys[1])
        axes.set_xticks(range(len(across)), across)
        axes.set_yticks(range(len(down)), down)
    save_figure(figure, target)
