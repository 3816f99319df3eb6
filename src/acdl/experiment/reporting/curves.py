"""Accuracy against size, in atoms or in stored numbers, at the width of a paper's column."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.canvas import (
    COLUMN,
    PAGE,
    SMALLEST,
    Canvas,
    as_typed,
    folded,
    house_style,
    text_width,
)
from acdl.experiment.reporting.ranking import Ranking, study_methods

SIZE_NAMES = {"size": "Dictionary size (atoms)", "numbers": "Numbers stored to predict"}
MOST_CURVES = 8

_CONTROLS = 2
_STAR = {"marker": "*", "ms": 11, "fillstyle": "full", "mec": "white", "mew": 0.5, "zorder": 5}
# Okabe and Ito's colours without the yellow, and Tol's indigo and wine. Only the rest come again.
_FIRST_COLOURS = ["#d55e00", "#000000"]
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#332288", "#882255"]
_MARKERS = "os^DvPX<>"
_DASHES: list[Any] = ["--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2))]
_FILLS = ["full", "none", "left", "bottom", "right", "top"]
_HANDLE = 0.45  # inches of a legend's entry that are not its text


def leading(ranking: Ranking) -> list[str]:
    """The highlighted methods, and the others and two controls that validated best."""
    merits = ranking.means("validation").fillna(0).mean()
    done = {name for results in ranking.results for name in results.selected.index}
    scored = [n for n in merits.sort_values(ascending=False, kind="stable").index if n in done]
    roles = {name: ranking.methods[name].role for name in scored}
    controls = [name for name in scored if roles[name] == "control"]
    others = [name for name in scored if roles[name] not in ("control", "ablation")]
    order = [*ranking.highlight, *controls[:_CONTROLS], *others, *controls, *scored]
    return list(dict.fromkeys(order))[: max(MOST_CURVES, len(ranking.highlight))]


def styles_of(ranking: Ranking, names: Sequence[str]) -> dict[str, Settings]:
    """By each method's place in the study, whichever others are drawn.

    The marker's shape and fill tell methods apart without colour. Highlighting changes the line.
    """
    places, strong = study_methods(ranking.results), ranking.highlight
    order = sorted(names, key=lambda name: (name not in strong, places.index(name)))
    styles = {}
    for name, title in zip(order, ranking.titles(order), strict=True):
        place, is_control = places.index(name), ranking.methods[name].role == "control"
        colour = (_FIRST_COLOURS + _COLOURS * place)[place]
        styles[name] = {
            "color": "0.45" if is_control else colour,
            "marker": _MARKERS[place % len(_MARKERS)],
            "fillstyle": _FILLS[place // len(_MARKERS) % len(_FILLS)],
            "ms": 4.5,
            "mew": 0.7,
            "ls": "-" if name in strong else _DASHES[place % len(_DASHES)],
            "lw": 1.7 if name in strong else 1.0,
            "zorder": 4 if name in strong else 2,
            "label": title,
        }
    return styles


@house_style()
def curves_figure(
    ranking: Ranking, names: Sequence[str], size: str = "size", ax: Any = None, bands: bool = True
) -> Figure:
    """A panel per data set. Bands and bars are one standard deviation over the splits."""
    n_panels, styles = len(ranking.results), styles_of(ranking, names)
    n_columns = min(n_panels, 2 if n_panels < 5 else 3)
    if ax is None:
        n_rows, width = math.ceil(n_panels / n_columns), COLUMN if n_panels == 1 else PAGE
        figure: Any = Canvas(width, (2.4 if n_columns < 3 else 2) * n_rows)
        panels = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]
    elif len(panels := list(np.ravel(ax))) == n_panels:
        figure = panels[0].figure
    else:
        raise UsageError(
            f"ax needs one Axes for each of the {n_panels} data sets. `select` picks fewer."
        )
    handles = {}
    for axes, results in zip(panels, ranking.results, strict=True):
        for name in (name for name in styles if name in results.selected.index):
            handles[name] = _draw(axes, results, name, size, styles[name], bands)
        room = axes.get_position().width * figure.bbox.width / figure.dpi
        as_typed(axes.set_title(folded(results.dataset.title, room, 8)))
        frame(axes, size, f"Test {ranking.metric} (%)")
    legend(figure if ax is None else panels[0], [handles[n] for n in styles if n in handles])
    return figure


def _draw(axes: Any, results: Results, name: str, size: str, style: Settings, bands: bool) -> Any:
    points, own = results.curve(name, size), results.selected.loc[name]
    if points.empty:  # it has no atoms
        return axes.axhline(100 * own[results.score], **style, clip_on=False)
    sizes, means = points[size].to_numpy(), 100 * points[results.score].to_numpy()
    spreads = 100 * points[f"{results.score}_sd"].fillna(0).to_numpy()
    low, high = np.maximum(means - spreads, 0), np.minimum(means + spreads, 100)
    if len(points) == 1:
        if bands:
            axes.vlines(sizes, low, high, lw=0.8, color=style["color"])
        return axes.plot(sizes, means, **style | {"ls": "", "ms": 5})[0]
    if bands:
        axes.fill_between(sizes, low, high, alpha=0.1, lw=0, color=style["color"])
    if points.on_path.any():
        axes.plot(own[size], 100 * own[results.score], **style | _STAR | {"label": None})
    return axes.plot(sizes, means, **style)[0]


def frame(axes: Axes, size: str, score: str) -> None:
    axes.set(xscale="log", xlabel=SIZE_NAMES[size], ylabel=score)
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    axes.set_ylim(max(low, 0), min(high, 100 + 0.02 * (100 - low) + 0.01))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right < 400 * left else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(color="0.92", lw=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def legend(owner: Figure | Axes, lines: list[Any]) -> None:
    """Under a figure of ours, which grows to hold it, or within the user's axes."""
    if not lines:
        return
    labels = [line.get_label() for line in lines]
    place: Settings = {}
    if isinstance(owner, Figure):
        width = owner.get_figwidth()
        labels = [folded(label, COLUMN / 2 - _HANDLE) for label in labels]
        widest = max(text_width(line) for label in labels for line in label.split("\n"))
        n_columns = min(max(int(width / (widest + _HANDLE)), 2), len(labels))
        heights = [(1.2 * label.count("\n") + 1.5) * SMALLEST / 72 for label in labels]
        tallest = max(map(sum, np.array_split(heights, n_columns)))
        owner.set_figheight(owner.get_figheight() + tallest)
        place = {"loc": "outside lower center", "ncols": n_columns, "columnspacing": 1}
    box = owner.legend(lines, labels, frameon=False, handlelength=2.8, handletextpad=0.4, **place)
    as_typed(*box.get_texts())
