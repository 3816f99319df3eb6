"""The figures of a report. Titles and class names are drawn as typed, never as TeX."""

import itertools
import re
import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from acdl._files import atomic
from acdl._types import Array, Settings
from acdl.experiment.reporting.summary import Entry, curve

matplotlib.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9})

_OURS = {"acdl_plus": "#c1121f", "acdl": "#000000"}
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c564b", "#7b3fbf", "#9a9a00"]
_MARKERS = "osv^Dp<>hX"
_DASHES = ["--", ":", "-."]
_SHOWN_POINTS = 25  # of accuracy, below the best
_LEAST_POINTS = 2


def save_figure(figure: Figure, *paths: Path) -> None:
    for path in paths:
        undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with atomic(path) as scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure.savefig(scratch, dpi=150, metadata=undated)


def accuracy_figure(found: dict[str, list[Entry]], plan: Settings) -> Figure:
    """Curves with a band of one standard deviation. Controls are grey."""
    figure = Figure(figsize=(8.5, 4.8), layout="constrained")
    axes = figure.subplots()
    colours, markers, dashes = map(itertools.cycle, (_COLOURS, _MARKERS, _DASHES))
    levels, tops = [], []
    for name, entries in found.items():
        about = plan["methods"][name]
        own = next((entry for entry in entries if entry.is_headline), None)
        if own is None:
            continue
        accuracy, label = 100 * (own.mean("accuracy") or 0), about["title"]
        if not curve(entries):
            axes.axhline(accuracy, color="0.45", linestyle=next(dashes), linewidth=1, label=label)
            levels.append(accuracy)
            continue
        sizes, means, spreads = (np.array(curve(entries)) * [1, 100, 100]).T
        levels += list(means)
        tops += list(means + spreads)
        is_ours, is_control = name in _OURS, about["role"] == "control"
        colour = _OURS.get(name) or ("0.45" if is_control else next(colours))
        style: Settings = {"color": colour, "zorder": 4 if is_ours else 2}
        marker = next(markers)
        hollow: Settings = {"mfc": "white"} if about["role"] == "ablation" else {}
        if len(sizes) == 1:
            size = 8 if is_ours else 6
            axes.errorbar(
                sizes, means, spreads, fmt=marker, ms=size, label=label, **style, **hollow
            )
            continue
        axes.plot(
            sizes, means, marker=marker, ms=3.5, lw=2.2 if is_ours else 1.1, label=label, **style
        )
        axes.fill_between(sizes, means - spreads, means + spreads, alpha=0.1, lw=0, **style)
        if own.asked is None:
            chosen = f"{label}, size chosen"
            axes.plot(
                own.mean("size") or 0, accuracy, "*", ms=15, mec="white", label=chosen, **style
            )
    _frame(axes, levels, min(max(levels + tops, default=100), 100))
    axes.set_title(plan["title"])
    if levels:
        figure.legend(loc="outside right center", frameon=False)
    return figure


def _frame(axes: Axes, levels: list[float], top: float) -> None:
    axes.set(xscale="log", xlabel="Dictionary size (atoms)", ylabel="Test accuracy (%)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    if not levels:
        return
    # A few collapses must not flatten the differences among the rest.
    best = max(levels)
    floor = max(min(levels), best - max(4 * (best - float(np.median(levels))), 2))
    floor = max(floor, min(best - _SHOWN_POINTS, float(np.quantile(levels, 0.25))))
    top = min(top, best + max(best - floor, _LEAST_POINTS) / 2)
    floor = min(floor, best - 2 * (top - best), top - _LEAST_POINTS)
    margin = 0.06 * (top - floor)
    axes.set_ylim(floor - margin, top + margin)
    if hidden := sum(level < floor - margin for level in levels):
        text = f"{hidden} lower point(s) are off the scale; see the table"
        axes.text(0.99, 0.01, text, transform=axes.transAxes, ha="right", va="bottom", size=7)


def confusion_figure(cells: list[tuple[str, str, int]], title: str) -> Figure:
    names = sorted({name for cell in cells for name in cell[:2]}, key=_natural)
    places = {name: place for place, name in enumerate(names)}
    shares = np.zeros((len(names),) * 2)
    for truth, predicted, count in cells:
        shares[places[truth], places[predicted]] = count
    shares *= 100 / np.maximum(shares.sum(axis=1, keepdims=True), 1)
    side = float(np.clip(2.5 + 0.25 * len(names), 4.5, 10))
    figure = Figure(figsize=(side + 0.8, side), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, shrink=0.7, label="% of the true class")
    axes.set(title=title, xlabel="Predicted class", ylabel="True class")
    if len(names) <= 120:
        shown = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
        size, turn = 8 if len(names) <= 40 else 4.5, 90 * (max(map(len, shown)) > 2)
        axes.set_xticks(range(len(names)), shown, rotation=turn, size=size)
        axes.set_yticks(range(len(names)), shown, size=size)
    for row, column in np.argwhere(shares >= 0.5) if len(names) <= 25 else ():
        share = shares[row, column]
        colour = "white" if share > 50 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=7, color=colour)
    return figure


def _natural(name: str) -> list[object]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,18})", name))]


def atoms_figure(atoms: Array, shape: list[int], title: str) -> Figure:
    n_columns = min(len(atoms), max(10, round((2 * len(atoms)) ** 0.5)))
    n_rows = -(-len(atoms) // n_columns)
    tiles = np.full((n_rows * n_columns, shape[0] + 1, shape[1] + 1), np.nan)
    tiles[: len(atoms), :-1, :-1] = atoms.reshape(-1, *shape)
    sheet = np.block([list(row) for row in tiles.reshape(n_rows, n_columns, *tiles.shape[1:])])
    figure = Figure(figsize=(7, 0.5 + 7 * n_rows / n_columns), layout="constrained")
    axes = figure.subplots()
    low, high = np.quantile(atoms, [0.01, 0.99])
    axes.imshow(sheet, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()
    return figure
