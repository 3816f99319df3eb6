"""The score against a cost or a swept key, at the width of a paper's column."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.experiment.metrics.sweeps import SIZE, swept_keys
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
from acdl.experiment.reporting.points import (
    COSTS,
    Curve,
    axis_title,
    curves_of,
    is_numeric,
    pareto_front,
)
from acdl.experiment.reporting.ranking import Ranking
from acdl.experiment.reporting.styles import style_at

_STAR = {"marker": "*", "ms": 11, "fillstyle": "full", "mec": "white", "mew": 0.5, "zorder": 5}
_FRONT = {"color": "0.88", "lw": 4, "zorder": 1, "drawstyle": "steps-post", "label": "Pareto front"}
_HANDLE = 0.45  # inches of a legend's entry that are not its text
_LOGARITHMIC_RATIO = 8  # of a swept key's largest value to its smallest
_MOST_TICKS = 8


@house_style()
def curves_figure(
    ranking: Ranking, names: Sequence[str], x: str = "atoms", ax: Any = None, bands: bool = True
) -> Figure:
    """A panel per data set. Bands and bars are one standard deviation over the splits."""
    curves, highlight = curves_of(ranking, names, x), ranking.results[0].dataset.highlight
    titles = {results.dataset.config_name: results.dataset.title for results in ranking.results}
    titles = {"": ""} if x == "dataset" else titles
    figure, panels = _panels(len(titles), ax)
    # In a sweep over one method, no curve is to stand out from the others.
    is_alike = len({curve.method for curve in curves}) == 1
    curves.sort(key=lambda curve: curve.method not in highlight)
    is_swept = x not in COSTS or (x == "atoms" and SIZE in swept_keys(ranking.results))
    handles: dict[str | None, Any] = {}
    for axes, (dataset, title) in zip(panels, titles.items(), strict=True):
        shown = [curve for curve in curves if curve.dataset == dataset]
        for curve in shown:
            style = style_at(curve.place, curve.label, is_alike or curve.method in highlight)
            handles[curve.name] = _draw(axes, curve, style, bands)
        values = pd.concat([pd.Series(dtype=object), *(curve.points.x for curve in shown)])
        has_rivals = ranking.are_independent and sum(len(curve.points) > 0 for curve in shown) > 1
        if x in COSTS and has_rivals:  # conditions do not compete
            front = pareto_front(shown)
            steps = [*front.x, values.max()], 100 * front["mean"].iloc[[*range(len(front)), -1]]
            handles[None] = axes.plot(*steps, **_FRONT, gid="front")[0]
        room = axes.get_position().width * figure.bbox.width / figure.dpi
        as_typed(axes.set_title(folded(title, room, 8)))
        frame(
            axes,
            axis_title(x, values),
            f"Test {ranking.metric} (%)",
            values if is_swept else None,
        )
    lines = [line for _, line in sorted(handles.items(), key=lambda item: item[0] is None)]
    legend(
        figure if ax is None else panels[0], [line for line in lines if line.get_label()[0] != "_"]
    )
    return figure


def _panels(n_panels: int, ax: Any) -> tuple[Any, list[Any]]:
    if ax is not None:
        if len(panels := list(np.ravel(ax))) != n_panels:
            raise UsageError(
                f"ax needs one Axes for each of the {n_panels} data sets. `select` picks fewer."
            )
        return panels[0].figure, panels
    n_columns = min(n_panels, 2 if n_panels < 5 else 3)
    n_rows, width = math.ceil(n_panels / n_columns), COLUMN if n_panels == 1 else PAGE
    figure = Canvas(width, (2.4 if n_columns < 3 else 2) * n_rows)
    return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]


def _draw(axes: Any, curve: Curve, style: Settings, bands: bool) -> Any:
    points = curve.points
    if points.empty:  # it has no atoms
        assert curve.selected is not None
        return axes.axhline(100 * curve.selected[1], **style | {"marker": ""})
    x, means = points.x.tolist(), 100 * points["mean"].to_numpy()
    spreads = 100 * points.sd.fillna(0).to_numpy()
    low, high = np.maximum(means - spreads, 0), np.minimum(means + spreads, 100)
    if len(points) == 1 or not is_numeric(points.x):
        if bands:
            axes.vlines(x, low, high, lw=0.8, color=style["color"])
        return axes.plot(x, means, **style | {"ls": "", "ms": 5})[0]
    if bands:
        axes.fill_between(x, low, high, alpha=0.1, lw=0, color=style["color"])
    if curve.chooses_size and curve.selected:
        cost, score = curve.selected
        axes.plot(cost, 100 * score, **style | _STAR | {"label": None})
    return axes.plot(x, means, **style)[0]


def frame(axes: Axes, x_title: str, y_title: str, swept: pd.Series | None = None) -> None:
    """Label the axes. A cost is logarithmic, and the values of a `swept` key are its ticks."""
    as_typed(axes.set_xlabel(x_title), axes.set_ylabel(y_title))
    is_number = swept is not None and len(swept) > 0 and is_numeric(swept)
    if swept is None or (is_number and swept.max() >= _LOGARITHMIC_RATIO * swept.min() > 0):
        axes.set_xscale("log")
        left, right = axes.get_xlim()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right < 400 * left else (1,)))
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if left >= 0.5 else "{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
    if swept is not None and is_number and len(ticks := sorted(set(swept))) <= _MOST_TICKS:
        axes.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 0), min(high, 100 + 0.02 * (100 - low) + 0.01))
    axes.set_axisbelow(True)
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
