"""Redraw the pictures of the README, the page on plots and the course.

A page's picture is the figure that the code above it leaves open, so the two cannot drift apart.
Usage: python docs/pictures/draw.py [folder]
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import maxent_cvx as mx
from maxent_cvx import P, plot

HERE = Path(__file__).parent
PAGES = [HERE.parent / "plots.md", *sorted(HERE.parent.glob("course/0*.md"))]
CODE_OR_PICTURE = re.compile(r"^```python\n(.*?)^```$|^!\[[^\n]*pictures/([\w.-]+)\)$", re.M | re.S)


def save(path, dpi=90):
    plt.savefig(path, dpi=dpi, metadata={"Software": None})
    plt.close()


def draw_die(folder):
    solution = mx.Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2}).solve()
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 2.9), layout="constrained")
    plot.distribution(solution, ax=left)
    left.set(title="Primal: the most even die with P(3) + P(6) = 1/2", xlabel="face")
    plot.dual(solution, ax=right)
    right.set(title="Dual: the bound is exact at the weight log 2", xlabel="weight w")
    save(folder / "die.png", dpi=160)


def draw_page(page, folder):
    """Returns the names that the page's code defined."""
    names = {}
    for code, picture in CODE_OR_PICTURE.findall(page.read_text(encoding="utf-8")):
        if picture:
            save(folder / picture)
        else:
            with contextlib.redirect_stdout(io.StringIO()):
                exec(code, names)
    return names


if __name__ == "__main__":
    plt.switch_backend("agg")
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE
    draw_die(target)
    for each in PAGES:
        draw_page(each, target)
