"""Tables as CSV, Markdown, LaTeX and terminal text. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.]+([eE][+-]?\d+)?$)).", re.DOTALL)
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "ℓ": r"$\ell$",
}


def as_csv(rows: Iterable[Iterable[object]], guard: bool = True) -> str:
    """With `guard`, a cell that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [
            f"'{cell}" if guard and isinstance(cell, str) and _FORMULA.match(cell) else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue()


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def as_markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = ("| " + " | ".join(map(markdown_text, row)) + " |\n" for row in rows)
    return "".join([header, "|---" * len(rows[0]) + "|\n", *body])


def as_latex(rows: Sequence[Sequence[str]]) -> str:
    """A tabular for the booktabs package."""
    escapes = str.maketrans(_LATEX)
    header, *body = (
        " & ".join(" ".join(cell.split()).translate(escapes) for cell in row) + r" \\"
        for row in rows
    )
    start = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    lines = [start, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def as_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
