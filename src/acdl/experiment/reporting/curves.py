"""Accuracy against size, in atoms or in stored numbers, at the width of a paper's column."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.experiment.reporting.canvas import COLUMN, Canvas, as_typed, house_style
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.results import Results

SIZE_NAMES = {"size": "Dictionary size (atoms)", "numbers": "Numbers stored to predict"}
MOST_CURVES = 8

_CONTROLS = 2
_STRONG = ["#c1121f", "#000000", "#003f88", "#1b5e20"]
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c564b", "#7b3fbf", "#9a9a00"]
_STAR = {"marker": "*", "ms": 11, "mec": "white", "mew": 0.5, "zorder": 5, "label": None}
_MARKERS = "os^Dv<>pXhP"
_DASHES: list[Any] = ["--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)), (0, (2, 3))]


def leading(ranking: Ranking) -> list[str]:
    """The highlighted methods, and the others and two controls that validated best."""
    merits = ranking.means("validation").fillna(0).mean()
    done = {name for one in ranking.results for name in one.selected.index}
    scored = [n for n in merits.sort_values(ascending=False, kind="stable").index if n in done]
    roles = {name: ranking.methods[name].role for name in scored}
    controls = [name for name in scored if roles[name] == "control"]
    others = [name for name in scored if roles[name] not in ("control", "ablation")]
    order = [*ranking.highlight, *controls[:_CONTROLS], *others, *controls, *scored]
    return list(dict.fromkeys(order))[: max(MOST_CURVES, len(ranking.highlight))]


def styles_of(ranking: Ranking, names: Sequence[str]) -> dict[str, Settings]:
    """Each has a marker and dashes of its own, so that grey print tells them apart."""
    colours, markers, dashes = map(itertools.cycle, (_COLOURS, _MARKERS, _DASHES))
    strong = dict(zip(ranking.highlight, itertools.cycle(_STRONG)))
    order = sorted(names, key=lambda n: (n not in strong, ranking.methods[n].role == "control"))
    styles = {}
    for name, title in zip(order, ranking.titles(order), strict=True):
        is_control = ranking.methods[name].role == "control"
        colour = strong.get(name) or ("0.4" if is_control else next(colours))
        styles[name] = {
            "color": colour,
            "marker": next(markers),
            "ms": 4 if name in strong else 3.5,
            "mfc": colour if name in strong else "white",
            "mew": 0.8,
            "ls": "-" if name in strong else next(dashes),
            "lw": 1.6 if name in strong else 1.0,
            "zorder": 4 if name in strong else 2,
            "label": title,
        }
    return styles


@house_style()
def curves_figure(
    ranking: Ranking, names: Sequence[str], size: str = "size", ax: Any = None
) -> Figure:
    """A panel per data set. Bands and bars are one standard deviation over the splits."""
    n_panels, styles = len(ranking.results), styles_of(ranking, names)
    n_columns = min(n_panels, 2 if n_panels < 5 else 3)
    if ax is None:
        n_rows, width = math.ceil(n_panels / n_columns), COLUMN if n_panels == 1 else 2.1 * COLUMN
        n_entries = math.ceil(len(styles) / (2 if n_panels == 1 else 4))
        figure: Any = Canvas(width, (2.5 if n_columns < 3 else 1.8) * n_rows + 0.16 * n_entries)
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
            handles[name] = _draw(axes, results, name, size, styles[name])
        as_typed(axes.set_title(results.dataset.title, wrap=True))
        frame(axes, size, f"Test {ranking.metric} (%)")
    entries = [handles[name] for name in styles if name in handles]
    legend(figure if ax is None else panels[0], entries, 2 if n_panels == 1 else 4)
    return figure


def _draw(axes: Any, results: Results, name: str, size: str, style: Settings) -> Any:
    points, own = results.curve(name, size), results.selected.loc[name]
    if points.empty:  # it has no atoms
        return axes.axhline(100 * own[results.score], **style | {"marker": ""})
    sizes, means = points[size].to_numpy(), 100 * points[results.score].to_numpy()
    spreads = 100 * points[f"{results.score}_sd"].fillna(0).to_numpy()
    low, high = np.maximum(means - spreads, 0), np.minimum(means + spreads, 100)
    if len(points) == 1:
        axes.vlines(sizes, low, high, lw=0.8, color=style["color"])
        return axes.plot(sizes, means, **style | {"ls": "", "ms": 5})[0]
    axes.fill_between(sizes, low, high, alpha=0.1, lw=0, color=style["color"])
    if points.on_path.any():
        axes.plot(own[size], 100 * own[results.score], **style | _STAR | {"mfc": style["color"]})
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


def legend(owner: Figure | Axes, lines: list[Any], n_columns: int) -> None:
    """Under a figure of ours, or within the user's axes."""
    under: Settings = {"loc": "outside lower center", "ncols": n_columns}
    place, labels = under if isinstance(owner, Figure) else {}, [one.get_label() for one in lines]
    if lines:
        as_typed(*owner.legend(lines, labels, frameon=False, handlelength=3, **place).get_texts())
