"""The parts of a document.

Our own prose may hold LaTeX between dollar signs. A user's text is always a `Verbatim`, and never
enters a formula, so no format has to escape anything inside mathematics.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from wcwidth import wcswidth, wcwidth

from ..tables import MOST_CHARACTERS, label


class Verbatim(str):
    """Text that is shown letter for letter."""


def verbatim(name: Any, width: int = MOST_CHARACTERS) -> Verbatim:
    """A user's name on one line. A long one keeps both ends, for either may tell it apart."""
    text = label(name)
    if wcswidth(text) <= width:
        return Verbatim(text)

    def fitting(characters: str) -> str:
        used = accumulate(map(wcwidth, characters))
        return characters[: sum(columns < width / 2 for columns in used)]

    return Verbatim(f"{fitting(text)}…{fitting(text[::-1])[::-1]}")


class Paragraph(NamedTuple):
    pieces: Sequence[str]


def say(*pieces: str) -> Paragraph:
    return Paragraph(pieces)


class Formula(NamedTuple):
    """Rows of LaTeX, each with one ``&`` to align on."""

    name: str
    rows: Sequence[str]

    def latex(self) -> str:
        if len(self.rows) == 1:
            return self.rows[0].replace("&", "")
        return "\\begin{aligned}\n" + " \\\\\n".join(self.rows) + "\n\\end{aligned}"


def formula(name: str, *rows: str) -> Formula:
    return Formula(name, rows)


class Grid(NamedTuple):
    """A table whose first row is its header and whose first column holds names."""

    rows: Sequence[Sequence[str]]
    footer: str = ""

    @staticmethod
    def of(columns: dict[str, Sequence[str]], total: int) -> "Grid":
        """From the columns of some rows out of ``total``."""
        rows = list(zip(*columns.values(), strict=True))
        rest = total - len(rows)
        return Grid([list(columns), *rows], f"and {rest:,} more" if rest else "")


Block: TypeAlias = Paragraph | Formula | Grid


class Section(NamedTuple):
    key: str
    heading: str
    blocks: Sequence[Block]


def inline(
    pieces: Iterable[str],
    name: Callable[[str], str],
    maths: Callable[[str], str],
    prose: Callable[[str], str] = str,
) -> str:
    """Running text, with each kind of piece set by its own function."""

    def one(piece: str) -> str:
        if isinstance(piece, Verbatim):
            return name(piece)
        return "".join((maths if k % 2 else prose)(run) for k, run in enumerate(piece.split("$")))

    return "".join(map(one, pieces))
