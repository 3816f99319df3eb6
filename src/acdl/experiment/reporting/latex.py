"""Text and numbers as LaTeX. Whatever a name holds stays text, and compiles with pdfLaTeX."""

import re
import unicodedata
from collections.abc import Mapping

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_MATHEMATICS = {
    **dict(zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True)),
    "±": "pm",
    "ℓ": "ell",
    "×": "times",
    "≤": "leq",
    "≥": "geq",
    "≈": "approx",
    "∞": "infty",
}
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: rf"\ensuremath{{\{name}}}" for character, name in _MATHEMATICS.items()},
    # These would be taken for an argument of the line break before them.
    **{character: f"{{{character}}}" for character in "[*"},
    # LaTeX's default encoding lacks these.
    **{
        character: rf"{{\ifdefined\Umathchar\else\fontencoding{{T1}}\selectfont\fi {character}}}"
        for character in "ĄąĘęĮįŲųǪǫÐðÞþĐđŊŋ«»‹›‚„˛"
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "−": r"\ensuremath{-}",
    "–": "--",
    "²": r"\textsuperscript{2}",  # LaTeX's own may come from a bitmap font
}
_LIGATURES = {"--", "-–", "–-", "––", "''", "``", ",,", "!`", "?`"}
_LONGEST_WORD = 24

_CHARACTER = r"""% A letter that pdfLaTeX lacks shows its code point.
\providecommand{\acdlchar}[3]{\ifdefined\Umathchar#1\else\ifcsname u8:\detokenize{#1}\endcsname#1%
  \else\protect\GenericWarning{}{LaTeX Warning: No letter U+#2#3; try XeLaTeX or LuaLaTeX}%
  \protect\resizebox{.6em}{1.7ex}{\protect\shortstack{#2\protect\\#3}}\fi\fi}
"""
_MACROS = r"""% \acdlresult{DATA SET}{METHOD}{COLUMN} gives a figure of the tables.
\providecommand{\acdlprefix}{}
\providecommand{\acdlresult}[3]{\ifcsname acdl \detokenize{#1;#2;#3}\endcsname
  \csname acdl \detokenize{#1;#2;#3}\expandafter\endcsname
  \else\protect\PackageError{acdl}{No result \detokenize{{#1}{#2}{#3}}}{See macros.tex.}\fi}
\providecommand{\acdlset}[4]{\def\acdlnew{#4}%
  \edef\acdlkey{acdl \detokenize\expandafter{\acdlprefix#1;#2;#3}}%
  \ifcsname\acdlkey\endcsname\expandafter\ifx\csname\acdlkey\endcsname\acdlnew\else
  \PackageError{acdl}{Two reports differ on \acdlkey. Give one an \string\acdlprefix}{}\fi\fi
  \global\expandafter\let\csname\acdlkey\endcsname\acdlnew}
"""

Figures = Mapping[tuple[str, str], Mapping[str, str]]  # by data set and method, then by column


def latex_text(text: str) -> str:
    return " ".join(map(_word, unicodedata.normalize("NFC", text).split()))


def _word(word: str) -> str:
    letters = [
        ("{}" if word[i - 1 : i + 1] in _LIGATURES else "") + _letter(character)
        for i, character in enumerate(word)
    ]
    return (r"\allowbreak{}" if len(word) > _LONGEST_WORD else "").join(letters)


def _letter(character: str) -> str:
    if character in _ESCAPES or " " < character <= "~":
        return _ESCAPES.get(character, character)
    code = f"{ord(character):04X}"
    if unicodedata.category(character) in ("Cc", "Cs"):  # no engine reads these
        return f"U+{code}"
    return rf"\acdlchar{{{character}}}{{{code[:-2]}}}{{{code[-2:]}}}"


def self_contained(source: str) -> str:
    """With the definition that `latex_text` may have used."""
    return (_CHARACTER if r"\acdlchar" in source else "") + source


def as_macros(figures: Figures) -> str:
    lines = (
        rf"\acdlset{{{_key(dataset)}}}{{{_key(method)}}}{{{column}}}{{{latex_text(text)}}}" + "%\n"
        for (dataset, method), cells in figures.items()
        for column, text in cells.items()
        if text
    )
    return self_contained(_MACROS + "".join(lines))


def _key(name: str) -> str:
    """As typed, but for the characters that TeX would not read back."""
    return re.sub(r"[^\w .,:=+()/-]|(?<= ) ", lambda found: f"U+{ord(found[0]):04X}", name)
