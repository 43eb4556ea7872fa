"""The duality gap and the residual, closing over the Newton iterations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .canvas import BLUE, RED, legend, prepared
from .reading import Unsuitable, check_solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ...modeling.solution import Solution

FLOOR = 1e-16  # a logarithmic axis has no zero, and below this all is rounding


def convergence(solution: Solution, ax: Axes | None = None) -> Axes:
    """The gap from ψ up to the primal optimum, and the worst residual, at each iteration.

    On the conic route these are the Newton steps that refined the solver's duals.

    Examples
    --------
    >>> from maxent_cvx import E, Problem
    >>> ax = convergence(Problem(range(1, 7), [E(lambda k: k) == 4.5]).solve("newton"))
    >>> bool(ax.lines[0].get_ydata()[-1] < 1e-9)
    True
    """
    check_solution(solution, "convergence")
    history = solution.history
    if history.empty:
        raise Unsuitable(
            f'{solution.solver} found this answer with no Newton steps. Try solve("newton").'
        )
    title = "Convergence of the dual route"
    if solution.solver != "newton":
        title = f"Newton steps from the duals that {solution.solver} found"
    ax = prepared(ax, title, "iteration", f"size (drawn no lower than {FLOOR:g})")
    entries = []
    # An early iterate is not feasible, so its own primal value bounds nothing: the last one's does.
    gap = history["primal"].iloc[-1] - history["dual"]
    for column, style, colour, text in [
        (gap, "o-", BLUE, "primal optimum − ψ(w), nats"),
        (history["residual"], "s--", RED, "worst residual, standard deviations"),
    ]:
        size = np.maximum(column.abs().to_numpy(), FLOOR)
        marks = {"markersize": 5, "markevery": len(size) // 40 + 1}
        entries.append((ax.semilogy(history.index, size, style, color=colour, **marks)[0], text))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.grid(axis="y", alpha=0.3)
    legend(ax, entries)
    return ax
