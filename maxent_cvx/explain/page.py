"""One HTML page on a solution, which needs no other file, no script and no network."""

from __future__ import annotations

from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..modeling.solution import Solution

_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
h3 { margin-top: 2rem }
nav a { margin-right: 1.2em; color: #0060a0; display: inline-block }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0;
        font-variant-numeric: tabular-nums }
th, td { padding: .2em .7em; text-align: right; white-space: pre }
th:first-child, td:first-child { text-align: left }
td:first-child { white-space: pre-wrap }
th { border-bottom: 1px solid #888 }
tbody tr:nth-child(even) { background: #f4f4f4 }
math { font-size: 1.1em }
math[display=block] { margin: .8rem 0; padding: .2rem 0; overflow: auto hidden }
figure { margin: 1.5rem 0; break-inside: avoid }
img { display: block; max-width: min(100%, 40rem) }
figcaption { color: #555 }
"""


def _plots(solution: Solution) -> str:
    try:
        from .figures import suitable
    except ImportError:
        return (
            "<p>There are no plots, because matplotlib is not installed. "
            '<code>pip install "maxent_cvx[plot]"</code> adds it.</p>'
        )
    parts = []
    for caption, figure in suitable(solution):
        picture = BytesIO()
        # Pixels, so that the size is bounded whatever was drawn. No metadata: it holds an address.
        figure.savefig(picture, format="png", dpi=160, metadata={"Software": None})
        source = f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
        words = escape(caption)
        parts.append(
            f'<figure><img alt="{words}" src="{source}"><figcaption>{words}</figcaption></figure>'
        )
    return "\n".join(parts) or "<p>No plot suits this problem.</p>"


def write_page(solution: Solution, path: Path) -> Path:
    """The file is touched only once the whole page is ready."""
    sections = {
        "Problem": solution.problem._repr_html_(),
        "Answer": solution._repr_html_(),
        "Checks": solution.verify()._repr_html_(),
        "Plots": _plots(solution),
        "Derivation": solution.derivation().html(),
    }
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Maximum-entropy report</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
        "<h1>Maximum-entropy report</h1>\n<nav>",
        *(f'<a href="#{name.lower()}">{name}</a>' for name in sections),
        "</nav>",
        *(
            f'<section id="{name.lower()}">\n<h2>{name}</h2>\n{body}\n</section>'
            for name, body in sections.items()
        ),
        "</body>\n</html>\n",
    ]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
