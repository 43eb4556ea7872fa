"""Every distribution on three outcomes is a point of a triangle; each constraint cuts it down."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from ...core.arrays import Array
from ..summary import requirement, subject
from .canvas import BLUE, COLOURS, GREY, INK, PALE, STAR, figure, legend, plain, prepared, short
from .reading import Unsuitable, problem_of, solved

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ...modeling.base import BaseProblem
    from ...modeling.solution import Solution

CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(0.75)]])
MOST_NAMED = 6
RULED_OUT: dict[str, Any] = {"facecolor": "#EDEDED", "linewidth": 0, "zorder": 0}


class Cut(NamedTuple):
    text: str
    sides: list[Array]  # each s stands for s·p ≥ 0
    is_equality: bool = False
    is_soft: bool = False


def simplex(problem: BaseProblem | Solution, ax: Axes | None = None) -> Axes:
    """The probability triangle: entropy contours, each constraint's cut, and the optimum.

    Raises
    ------
    ValueError
        The problem is not a distribution on three outcomes.

    Examples
    --------
    >>> from maxent_cvx import E, Problem
    >>> simplex(Problem([1, 2, 3], {"mean": E(lambda k: k) >= 2.4})).get_title()
    'The probability triangle and its entropy contours'
    """
    declared = problem_of(problem, "simplex")
    if declared.kind != "distribution" or len(declared.index) != 3:
        found = "density" if declared.kind == "density" else subject(declared)
        raise Unsuitable(f"The triangle shows distributions on three outcomes; this is a {found}.")
    solution = solved(problem, "simplex")
    prior = np.exp(np.asarray(declared.log_prior)) if declared.has_prior else None
    measure = "entropy" if prior is None else "relative entropy"
    ax = prepared(ax, f"The probability triangle and its {measure} contours")
    _frame(ax, declared.index)
    entries = []
    if prior is None or prior.all():  # otherwise the relative entropy is infinite inside
        _contours(ax, prior, None if solution is None else solution.probabilities.to_numpy())
    cuts, feasible = list(_cuts(declared, prior)), np.eye(3)
    for cut, colour, dashes in zip(cuts, cycle(COLOURS[1:5]), cycle(["-", "--", "-."])):
        entries.append((_draw_cut(ax, cut, colour, ":" if cut.is_soft else dashes), cut.text))
        for side in [] if cut.is_soft else cut.sides:
            feasible = _clipped(feasible, side)
    if len(entries) > MOST_NAMED:
        rest = f"and {len(entries) - MOST_NAMED:,} more"
        entries[MOST_NAMED:] = [(ax.plot([], [], " ")[0], rest)]
    if any(not cut.is_equality and not cut.is_soft for cut in cuts):
        entries.append((ax.fill([0], [0], **RULED_OUT)[0], "beyond a bound"))
    if solution is None:
        ax.set_title("Infeasible: no point of the triangle meets every constraint")
    else:
        if not all(cut.is_soft for cut in cuts):
            outline: dict[str, Any] = {
                "edgecolor": (BLUE, 0.45),
                "linewidth": 6,
                "joinstyle": "round",
            }
            (region,) = ax.fill(*(feasible @ CORNERS).T, facecolor=(BLUE, 0.2), **outline)
            entries.append((region, "feasible"))
        p = solution.probabilities.to_numpy()
        optimum = f"optimum ({', '.join(figure(v, 3) for v in p)})"
        entries.append((ax.plot(*p @ CORNERS, **STAR)[0], optimum))
    centre = np.full(3, 1 / 3) if prior is None else prior
    (dot,) = ax.plot(*centre @ CORNERS, "o", color=INK, markersize=4, zorder=6)
    entries.append((dot, "uniform" if prior is None else "prior"))
    legend(ax, entries, loc="upper left", bbox_to_anchor=(0.56, 0.98), frameon=False)
    return ax


def _frame(ax: Axes, outcomes: Any) -> None:
    ax.fill(*CORNERS.T, fill=False, edgecolor=INK, linewidth=1, zorder=2)
    for outcome, (x, y) in zip(outcomes, CORNERS, strict=True):
        text = f"P({short(outcome, 20)}) = 1"
        ax.text(x, y + (0.04 if y else -0.07), text, ha="center", **plain([text]))
    ax.set(aspect="equal", xlim=(-0.12, 1.55), ylim=(-0.1, 0.98))
    ax.set_axis_off()


def _contours(ax: Axes, prior: Array | None, optimum: Array | None) -> None:
    def height(p: Array) -> Array:
        return -rel_entr(p, 1).sum(axis=-1) if prior is None else rel_entr(p, prior).sum(axis=-1)

    u, v = np.meshgrid(*[np.linspace(0, 1, 121)] * 2)
    p = np.stack([(1 - u) * (1 - v), u * (1 - v), v], axis=-1)
    grid = (*np.moveaxis(p @ CORNERS, -1, 0), height(p))
    lines = ax.contour(*grid, 8, colors=PALE, linewidths=0.8, zorder=1)
    ax.clabel(lines, fontsize="x-small", colors=GREY)
    if optimum is not None:  # the contour that the feasible set just touches
        ax.contour(*grid, [height(optimum)], colors=GREY, linewidths=1.1, zorder=1)


def _cuts(problem: Any, prior: Array | None) -> Iterator[Cut]:
    table = problem.feature_table()
    owners = table.columns.to_flat_index().factorize()[0]
    for j, (name, row) in enumerate(problem.constraints.iterrows()):
        lower, upper, features = row["lower"], row["upper"], table.to_numpy(float).T[owners == j]
        # A conditional view's bounds are already inside its features, one for each side.
        low, high = (0.0, 0.0) if row["conditional"] else (lower, upper)
        sides = [features[0] - low] if np.isfinite(lower) else []
        sides += [high - features[-1]] if np.isfinite(upper) else []
        text = f"{short(name, 20)} {requirement(lower, upper, row['sd'])}"
        yield Cut(text, sides, lower == upper, row["sd"] > 0)
    if prior is not None and not prior.all():
        yield Cut("zeros of the prior", list(-np.eye(3)[prior == 0]))
    if problem.ratio_bounds and prior is not None:
        low, high = problem.ratio_bounds
        sides = [*(np.eye(3) - low * prior[:, None])] if low else []
        sides += [*(high * prior[:, None] - np.eye(3))] if np.isfinite(high) else []
        yield Cut(f"ratio to the prior {requirement(low, high)}", sides)


def _clipped(polygon: Array, side: Array) -> Array:
    """The part of a convex polygon, which may be a segment or a point, where ``side·p ≥ 0``."""
    heights = polygon @ side
    heights[abs(heights) <= 1e-9 * abs(side).max()] = 0
    kept = []
    for k, (point, height) in enumerate(zip(polygon, heights, strict=True)):
        before = heights[k - 1]
        if np.sign(before) * np.sign(height) < 0:
            kept.append((before * point - height * polygon[k - 1]) / (before - height))
        if height >= 0:
            kept.append(point)
    return np.reshape(kept, (-1, 3))


def _draw_cut(ax: Axes, cut: Cut, colour: str, dashes: str) -> Any:
    """Draws where the constraint is tight and shades what it rules out. Returns a legend key."""
    style: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 2, "zorder": 3}
    for side in cut.sides[: 1 if cut.is_equality else None]:
        if not side.any():  # it holds everywhere
            continue
        outside = _clipped(np.eye(3), -side)
        ax.plot(*np.unique((_clipped(outside, side) @ CORNERS).round(12), axis=0).T, **style)
        if not cut.is_equality and not cut.is_soft:
            ax.fill(*(outside @ CORNERS).T, **RULED_OUT)
    return ax.plot([], [], **style)[0]
