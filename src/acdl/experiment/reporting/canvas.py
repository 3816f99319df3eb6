"""Figures that leave Matplotlib's global settings alone."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from acdl._files import atomic


@contextmanager
def house_style() -> Iterator[None]:
    """Titles and class names are drawn as typed, never as TeX."""
    style: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "pdf.fonttype": 42,
        "font.size": 9,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


class Canvas(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with house_style():
            self.savefig(picture, format="png", dpi=100)
        return picture.getvalue()


@house_style()
def save_figure(figure: Figure, *paths: Path) -> None:
    for path in paths:
        undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with atomic(path) as scratch:
            figure.savefig(scratch, dpi=150, metadata=undated)
        figure.set_layout_engine("none")  # once is enough, and it is most of the time


@house_style()
def save_pages(figures: list[Figure], path: Path) -> None:
    with atomic(path) as scratch, PdfPages(scratch, metadata={"CreationDate": None}) as pages:
        for figure in figures:
            pages.savefig(figure)
