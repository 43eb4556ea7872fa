"""A document as Markdown, with pipe tables and mathematics between dollar signs."""

import re
from collections.abc import Iterable, Sequence

from .blocks import Block, Formula, Grid, Section, inline

_SPECIAL = re.compile(r"[$\\|`*_<>&~^@]|(?<=\])[(\[{]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def _escaped(match: re.Match[str]) -> str:
    character = match[0]
    if character in "$\\":
        # MathJax reads the page after Markdown has, and only an element boundary stops it.
        return f"<span>&#{ord(character)};</span>"
    # Behind a backslash, a bracket would open a formula; a pipe or backtick is read too early.
    return f"&#{ord(character)};" if character in "([{|`" else f"\\{character}"


def _line(pieces: Iterable[str]) -> str:
    return inline(pieces, lambda name: _SPECIAL.sub(_escaped, name), "${}$".format)


def _block(block: Block) -> str:
    if isinstance(block, Formula):
        return f"$$\n{block.latex()}\n$$"
    if isinstance(block, Grid):
        header, *body = ([_line([cell]) for cell in row] for row in block.rows)
        rest = len(header) - 1
        footer = [[f"… {block.footer}", *[""] * rest]] if block.footer else []
        rows = [header, [":--", *["--:"] * rest], *body, *footer]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return _line(block.pieces)


def render(title: str, sections: Sequence[Section]) -> str:
    parts = [f"## {title}"] if title else []
    for section in sections:
        parts += [f"### {section.heading}", *map(_block, section.blocks)]
    return "\n\n".join(parts) + "\n"
