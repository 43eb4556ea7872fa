"""The drawing code: the only part of the package that imports matplotlib."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from ..tables import label
from .canvas import SIZE, Figure
from .duality import dual
from .iterations import convergence
from .prices import sensitivity
from .probabilities import distribution
from .reading import SMALL, Unsuitable, influence, work
from .rows import balance, weights
from .triangle import simplex

if TYPE_CHECKING:
    from ...modeling.solution import Solution

__all__ = [
    "balance", "convergence", "distribution", "dual", "sensitivity", "simplex", "suitable",
    "weights",
]  # fmt: skip


def suitable(solution: Solution) -> Iterator[tuple[str, Figure]]:
    """A caption and a figure for each plot that suits a solution and is quick at its size.

    The figures are not known to pyplot, so none opens a window or needs closing.
    """
    for caption, draw in _candidates(solution):
        figure = Figure(SIZE, layout="constrained")
        try:
            draw(ax=figure.add_subplot())
        except Unsuitable:
            continue
        yield caption, figure


def _candidates(solution: Solution) -> Iterator[tuple[str, Callable[..., Any]]]:
    names = solution.weights.index
    size = work(solution.problem)
    if size <= 50 * SMALL * max(len(names), 1):
        yield "The probabilities that solve the problem.", partial(distribution, solution)
    yield "Every distribution on the three outcomes, and the optimum.", partial(simplex, solution)
    level = 0.95 if size * len(names) <= 20_000 * SMALL else None
    yield "The weight of each constraint.", partial(weights, solution, level=level)
    if len(names) and size <= 2 * SMALL:
        # Contours take hundreds of values of ψ, and for a density each is a quadrature.
        along = None if len(names) <= 2 and size <= SMALL else names[influence(solution).argmax()]
        yield (
            "No value of the dual function is above the primal optimum.",
            partial(dual, solution, along=along),
        )
    # Each of its points is a solve, and those on the boundary are the slow ones.
    if 0 < len(names) <= 10 and size <= SMALL / 20 and solution.problem.kind == "distribution":
        name = names[influence(solution).argmax()]
        yield (
            f"The optimum as the target of “{label(name)}” moves, and its tangent.",
            partial(sensitivity, solution, name),
        )
    if len(solution.history) > 1:
        yield "The duality gap and the residual at each step.", partial(convergence, solution)
