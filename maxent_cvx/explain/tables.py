"""Short summaries made of sentences and tables, as aligned text or as HTML."""

from collections.abc import Sequence
from html import escape
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from wcwidth import wcswidth

MOST_ROWS = 12
MOST_CHARACTERS = 44


def number(value: float, digits: int = 6) -> str:
    return f"{value + 0.0:.{digits}g}"


def label(name: Any) -> str:
    """A user's name or outcome on one line."""
    if isinstance(name, tuple):
        return f"({', '.join(map(label, name))})"
    text = number(float(name), 10) if isinstance(name, float | np.floating) else str(name)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def count(amount: float, noun: str) -> str:
    return f"{amount:,.10g} {noun}{'' if amount == 1 else 's'}"


def _cell(value: Any) -> str:
    text = number(float(value)) if isinstance(value, float | np.floating) else label(value)
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    footer: str = ""

    @staticmethod
    def of(frame: pd.DataFrame, heading: str, total: int | None = None, how: str = "") -> "Table":
        """The first rows of a frame that stands for ``total``; ``how`` describes the rest."""
        head = frame.head(MOST_ROWS)
        rows = [
            [_cell(label(name)), *map(_cell, values)]
            for name, values in zip(head.index, head.to_numpy(object), strict=True)
        ]
        rest = (len(frame) if total is None else total) - len(rows)
        footer = f"… and {rest:,} more{how}" if rest else ""
        return Table([heading, *(_cell(label(name)) for name in frame.columns)], rows, footer)

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(wcswidth, column)) for column in zip(*lines, strict=True)]

        def line(cells: list[str]) -> str:
            gaps = [" " * (width - wcswidth(c)) for c, width in zip(cells, widths, strict=True)]
            rest = (gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True))
            return "  ".join(["", cells[0] + gaps[0], *rest]).rstrip()

        return "\n".join([*map(line, lines), *[f"  {self.footer}"] * bool(self.footer)])

    def html(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            sides = ["left", *["right"] * (len(cells) - 1)]
            inner = "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{inner}</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        if self.footer:
            body += f'<tr><td colspan="{len(self.header)}">{escape(self.footer)}</td></tr>'
        return f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"


class Summary(NamedTuple):
    title: str
    parts: Sequence[str | Table]

    def text(self) -> str:
        lines = [fill(self.title, 96)]
        for before, part in zip([self.title, *self.parts], self.parts, strict=False):
            if isinstance(part, Table) or isinstance(before, Table):
                lines.append("")
            lines.append(part.text() if isinstance(part, Table) else fill(part, 96))
        return "\n".join(lines)

    def html(self) -> str:
        parts = (p.html() if isinstance(p, Table) else f"<p>{escape(p)}</p>" for p in self.parts)
        # The classes keep a notebook from reading a user's dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self.title)}</strong></p>{''.join(parts)}</div>"
        )
