"""A document as plain text. Only the LaTeX that our own formulas use is understood."""

import re
from collections.abc import Iterable, Sequence
from textwrap import fill

from wcwidth import wcswidth

from ..tables import Table
from .blocks import Block, Formula, Grid, Section, inline

SYMBOLS = {
    "sum": "Σ", "int": "∫", "partial": "∂", "infty": "∞", "in": "∈", "to": "→", "le": "≤",
    "ge": "≥", "ne": "≠", "approx": "≈", "cdot": "·", "times": "×", "cdots": "⋯", "vdots": "⋮",
    "Vert": "‖", "star": "*", "ell": "ℓ", "alpha": "α", "beta": "β", "lambda": "λ", "nu": "ν",
    "sigma": "σ", "psi": "ψ",
}  # fmt: skip
_SPACING = {"quad": " ", "qquad": "  ", "left": "", "right": ""}
_UNBROKEN = "\N{NO-BREAK SPACE}"

# In order. Each is applied until it finds nothing, so that groups resolve from the inside.
_REWRITES = [
    (r" \\times 10\^\{(-?\d+)\}", r"e\1"),
    (r"\\quad(?=\\text)", "  "),
    (r"\\text\{([^{}]*) \} ", r"\1 "),
    (r"\\tilde\{(\w)\}", "\\1\N{COMBINING TILDE}"),
    (r"\\(?:text|mathrm)\{([^{}]*)\}", r"\1"),
    (r"\^\\star", "*"),
    (r"\^2(?!\d)", "²"),
    (r" \\mid ", "|"),
    (r" \\cdot ", "·"),
    (r"\\Vert w \\Vert", "‖w‖"),
    (r"\\partial ", "∂"),
    (r"\\,", " "),
    (r"_\{(\d+|P\W)\}", r"_\1"),
    (r"\^\{([^{}]*)\}", r"^(\1)"),
]


def _rewritten(pattern: str, replacement: str, text: str) -> str:
    changed = re.sub(pattern, replacement, text)
    return text if changed == text else _rewritten(pattern, replacement, changed)


def _operand(text: str, looser: str) -> str:
    """In brackets if, outside any that it has, it holds something that binds more loosely."""
    return f"({text})" if re.search(looser, _rewritten(r"\([^()]*\)", "", text)) else text


def _fraction(match: re.Match[str]) -> str:
    after_log, top, bottom = match.groups()
    quotient = f"{_operand(top, ' [-+] ')} / {_operand(bottom, ' ')}"
    return f"log({quotient})" if after_log else quotient


def plain(latex: str) -> str:
    r"""A formula on one line.

    >>> plain(r"P_w(y \mid x) = \frac{1}{1 + e^{-z}}")
    'P_w(y|x) = 1 / (1 + e^(−z))'
    """
    for pattern, replacement in _REWRITES:
        latex = _rewritten(pattern, replacement, latex)
    latex = re.sub(r"(\\log )?\\frac\{([^{}]*)\}\{([^{}]*)\}", _fraction, latex)
    latex = re.sub(r"\\([a-zA-Z]+)", lambda m: (SYMBOLS | _SPACING).get(m[1], m[1]), latex)
    return re.sub(r"(?<!\de)-", "−", latex)


def _line(pieces: Iterable[str]) -> str:
    return inline(pieces, str, plain)


def _block(block: Block) -> str:
    if isinstance(block, Formula):
        rows = [plain(row).split("&") for row in block.rows]
        width = max(wcswidth(left) for left, _ in rows)
        return "\n".join(" " * (4 + width - wcswidth(left)) + left + right for left, right in rows)
    if isinstance(block, Grid):
        header, *body = ([_line([cell]) for cell in row] for row in block.rows)
        return Table(header, body, block.footer and f"… {block.footer}").text()
    joined = inline(
        block.pieces,
        lambda name: name.replace(" ", _UNBROKEN),
        lambda maths: plain(maths).replace(" ", _UNBROKEN),
    )
    return fill(joined, 96, break_on_hyphens=False).replace(_UNBROKEN, " ")


def render(title: str, sections: Sequence[Section]) -> str:
    parts = [f"{title}\n{'=' * len(title)}"] if title else []
    for section in sections:
        parts += [f"{section.heading}\n{'-' * len(section.heading)}", *map(_block, section.blocks)]
    return "\n\n".join(parts)
