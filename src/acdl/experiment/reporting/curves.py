"""Accuracy against size, in atoms or in stored numbers."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from acdl._types import Settings
from acdl.experiment.records import Outcome
from acdl.experiment.reporting.canvas import Canvas, house_style
from acdl.experiment.reporting.summary import METRIC_NAMES, curve, entries, headlines, score_column
from acdl.experiment.spec import Method

SIZE_NAMES = {"size": "Dictionary size (atoms)", "numbers": "Numbers stored to predict"}

_STRONG = ["#c1121f", "#000000", "#003f88", "#1b5e20"]
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c564b", "#7b3fbf", "#9a9a00"]
_MARKERS = "osv^Dp<>hXP"
_DASHES = ["--", ":", "-."]
_TICK_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20)


def styles_of(methods: dict[str, Method], highlight: Sequence[str]) -> dict[str, Settings]:
    """Highlighted methods are strong, controls are grey, and ablations are hollow."""
    colours, markers = itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)
    strong = dict(zip(highlight, itertools.cycle(_STRONG)))
    styles = {}
    for name, method in methods.items():
        colour = strong.get(name) or ("0.45" if method.role == "control" else next(colours))
        styles[name] = {
            "color": colour,
            "marker": next(markers),
            "mfc": "white" if method.role == "ablation" else colour,
            "lw": 2.2 if name in strong else 1.1,
            "zorder": 4 if name in strong else 2,
            "label": method.title,
        }
    return styles


@house_style()
def curves_figure(outcomes: Sequence[Outcome], size: str = "size") -> Figure:
    """A panel per data set. Bands and bars are one standard deviation over the splits."""
    n_columns = min(len(outcomes), 2 if len(outcomes) < 5 else 3)
    n_rows = math.ceil(len(outcomes) / n_columns)
    width, height = (6.3, 4.8) if len(outcomes) == 1 else (4.6, 3.6)
    figure = Canvas(2.2 + width * n_columns, height * n_rows)
    methods = {n: m for one in outcomes for n, m in one.experiment.methods.items()}
    styles = styles_of(methods, outcomes[0].experiment.highlight)
    handles: Settings = {}
    for number, outcome in enumerate(outcomes, 1):
        axes = figure.add_subplot(n_rows, n_columns, number)
        levels = _draw(axes, outcome, size, styles)
        metric = METRIC_NAMES[outcome.experiment.tuning.metric]
        axes.set(title=outcome.experiment.title, ylabel=f"Test {metric} (%)")
        frame(axes, size)
        _stretch_top(axes, levels)
        handles |= {
            label: one for one, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    if handles:
        figure.legend(handles.values(), list(handles), loc="outside right center", frameon=False)
    return figure


def _draw(axes: Axes, outcome: Outcome, size: str, styles: dict[str, Settings]) -> list[float]:
    column, dashes, levels = score_column(outcome), itertools.cycle(_DASHES), []
    for name, own in headlines(outcome).items():
        style, level = styles[name], 100 * (own.mean(column) or 0)
        points = curve(entries(name, outcome.results[name]), column, size)
        if not points:
            axes.axhline(level, ls=next(dashes), **style).set_marker("")
            levels.append(level)
            continue
        sizes, means, spreads = (np.array(points) * [1, 100, 100]).T
        levels += list(means)
        if len(sizes) == 1:
            axes.errorbar(sizes, means, spreads, ls="", ms=3 * style["lw"] + 2, **style)
            continue
        is_ablation = style["mfc"] == "white"
        axes.plot(sizes, means, ms=3.5, ls="--" if is_ablation else "-", **style)
        low, high = means - spreads, means + spreads
        axes.fill_between(sizes, low, high, alpha=0.07, lw=0, color=style["color"])
        if own.asked is None:
            star: Settings = style | {"marker": "*", "label": f"{style['label']}, size chosen"}
            star |= {} if is_ablation else {"mec": "white"}
            axes.plot(own.mean(size) or 0, level, ls="", ms=4 * style["lw"] + 6, **star)
    return levels


def frame(axes: Axes, size: str) -> None:
    axes.set(xscale="log", xlabel=SIZE_NAMES[size])
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def _stretch_top(axes: Axes, levels: list[float]) -> None:
    """A few collapses must not flatten the differences among the rest, nor be cut off."""
    if not levels:
        return
    usual = max(max(levels) - float(np.median(levels)), 0.5)
    if max(levels) - min(levels) < max(5 * usual, 10):
        return
    low, top = axes.dataLim.intervaly

    def forward(y: np.ndarray) -> np.ndarray:
        return np.arcsinh((y - top) / (2 * usual))

    def inverse(height: np.ndarray) -> np.ndarray:
        return top + 2 * usual * np.sinh(height)

    span = -float(forward(low))
    axes.set_yscale("function", functions=(forward, inverse))
    axes.set_ylim(*inverse(np.array([-1.03, 0.04]) * span))
    axes.set_yticks(_round_values(inverse(np.linspace(-span, 0, 9))))
    axes.set_ylabel(f"{axes.get_ylabel()}, stretched toward the top")


def _round_values(bounds: Iterable[float]) -> list[float]:
    """A round number in each interval."""
    ticks = []
    for low, high in itertools.pairwise(bounds):
        step = max((s for s in _TICK_STEPS if s <= 0.7 * (high - low)), default=_TICK_STEPS[0])
        ticks.append(step * round((low + high) / 2 / step))
    # The best methods lie in the last interval, and need a tick near them.
    ticks[-1] = step * math.floor(high / step)
    return [tick for tick in ticks if 0 <= tick <= 100]
