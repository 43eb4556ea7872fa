"""A document as LaTeX. It needs only amsmath, and no sectioning, so it also fits in beamer."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from .blocks import Block, Formula, Grid, Section, inline
from .text import SYMBOLS

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
# pdfLaTeX has no text glyph for these, and they are common in the names of constraints.
_MATHS = (
    {symbol: command for command, symbol in SYMBOLS.items() if not symbol.isascii()}
    | {chr(ord("α") + k): command for k, command in enumerate(_GREEK.split())}
    | dict(zip("ΓΔΘΛΞΠΣΦΨΩ", _CAPITALS.split(), strict=True))
    | {"√": "surd", "∩": "cap", "∪": "cup", "∧": "wedge", "∨": "vee", "∉": "notin"}
)
_ESCAPES = (
    {symbol: rf"\ensuremath{{\{command}}}" for symbol, command in _MATHS.items()}
    | {digit: rf"\textsubscript{{{k}}}" for k, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {digit: rf"\textsuperscript{{{k}}}" for k, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {character: "\\" + character for character in "&%$#_{}"}
    # Bare, these would be read as options of the ``\\`` that ends the row before.
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "−": r"\ensuremath{-}",
        "…": r"\dots{}",
        "–": r"\textendash{}",
        "—": r"\textemdash{}",
        "€": r"\texteuro{}",
        "‘": r"\textquoteleft{}",
        "’": r"\textquoteright{}",
        "“": r"\textquotedblleft{}",
        "”": r"\textquotedblright{}",
    }
)

_LATIN_FONTS = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern}"""
_UNICODE_FONTS = r"""\usepackage{xeCJK}
\IfFontExistsTF{Noto Serif CJK SC}{\setCJKmainfont{Noto Serif CJK SC}}{}
\IfFontExistsTF{DejaVu Sans}{\setmainfont{DejaVu Sans}[Scale=0.88]}{}
\tracinglostchars=3 % a letter that the fonts lack is an error, not a blank"""


def _name(text: str) -> str:
    escaped = "".join(_ESCAPES.get(c, c) for c in unicodedata.normalize("NFC", text))
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # no ligatures


def _line(pieces: Iterable[str]) -> str:
    def prose(text: str) -> str:
        return text.replace("“", "``").replace("”", "''").replace("_", r"\_")

    return inline(pieces, _name, "${}$".format, prose)


def _block(block: Block) -> str:
    if isinstance(block, Formula):
        return f"\\[\n{block.latex()}\n\\]"
    if isinstance(block, Grid):
        header, *body = (" & ".join(_line([cell]) for cell in row) + r" \\" for row in block.rows)
        width = len(block.rows[0])
        footer = rf"\multicolumn{{{width}}}{{l}}{{\dots{{}} {block.footer}}} \\"
        return "\n".join(
            [
                r"\begin{center}\small\renewcommand{\arraystretch}{1.2}\setlength{\tabcolsep}{4pt}",
                # A table that is too wide then takes from both margins.
                rf"\makebox[\linewidth]{{\begin{{tabular}}{{l{'r' * (width - 1)}}}",
                *(r"\hline", header, r"\hline", *body, *[footer] * bool(block.footer), r"\hline"),
                r"\end{tabular}}\end{center}",
            ]
        )
    # A display or table continues the paragraph before it, so only prose starts a new one.
    return "\n\\smallskip\\noindent " + _line(block.pieces)


def render(title: str, sections: Sequence[Section]) -> str:
    parts = [rf"\noindent\textbf{{\large {title}}}\par"] if title else []
    for section in sections:
        heading = rf"\bigskip\noindent\textbf{{{section.heading}}}\par\nopagebreak"
        parts += ["", heading, *map(_block, section.blocks)]
    return "\n".join(parts).lstrip() + "\n"


def whole(fragment: str) -> str:
    """A file for pdfLaTeX or, if a name has letters beyond the Latin ones, for XeLaTeX."""
    is_latin = max(fragment) <= "ž" and set(fragment).isdisjoint("ĦħĸĿŀŉŦŧ")  # what T1 can set
    lines = [
        f"% !TeX program = {'pdflatex' if is_latin else 'xelatex'}",
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{amsmath}",
        _LATIN_FONTS if is_latin else _UNICODE_FONTS,
        r"\begin{document}",
        fragment + r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
