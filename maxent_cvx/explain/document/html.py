"""A document as HTML, with MathML, which browsers set without a script or a network."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from latex2mathml.converter import convert

from .blocks import Block, Formula, Grid, Section, inline

# The converter leaves out spacing that TeX supplies by rule.
_SPACING = [
    ("<mi>log</mi>", '<mo lspace="0.17em" rspace="0.17em">log</mo>'),
    ("<mo>(&#x0221E;)</mo>", r"<mi>\1</mi>"),
    ("(&#x0003D;|&#x0226[45];|&#x0002C;)</mo><mo>&#x02212;", r'\1</mo><mo form="prefix">&#x02212;'),
]


def _mathml(latex: str, display: str = "inline") -> str:
    markup = convert(latex, display=display)
    for pattern, replacement in _SPACING:
        markup = re.sub(pattern, replacement, markup)
    return markup


def _line(pieces: Iterable[str]) -> str:
    return inline(pieces, escape, _mathml, escape)


def _cell(latex: str, side: str) -> str:
    """The contents of the ``math`` element, in a cell. Chromium aligns cells only by style."""
    # The empty group gives a leading = or + something to be spaced from.
    inner = _mathml("{}" + latex, "block").partition(">")[2].removesuffix("</math>")
    return f'<mtd style="text-align:{side};text-align:-webkit-{side};padding:.2em 0">{inner}</mtd>'


def _block(block: Block) -> str:
    if isinstance(block, Formula):
        pairs = (row.split("&") for row in block.rows)
        rows = "".join(f"<mtr>{_cell(a, 'right')}{_cell(b, 'left')}</mtr>" for a, b in pairs)
        return f'<math display="block"><mtable displaystyle="true">{rows}</mtable></math>'
    if isinstance(block, Grid):
        header, *body = (
            "".join(f"<{tag}>{_line([cell])}</{tag}>" for cell in row)
            for tag, row in zip(["th", *["td"] * len(block.rows)], block.rows, strict=False)
        )
        if block.footer:
            body.append(f'<td colspan="{len(block.rows[0])}">… {block.footer}</td>')
        rows = "".join(f"<tr>{row}</tr>" for row in body)
        return f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
    return f"<p>{_line(block.pieces)}</p>"


def render(sections: Sequence[Section]) -> str:
    return "\n".join(
        part
        for section in sections
        for part in (f"<h3>{escape(section.heading)}</h3>", *map(_block, section.blocks))
    )
