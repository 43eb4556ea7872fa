"""The dual function ψ, in one or two weights, rising to meet the primal optimum."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag

from ...core.arrays import Array
from ..tables import count
from .canvas import BLUE, INK, PALE, RED, STAR, figure, legend, legend_below, prepared, short
from .reading import (
    SMALL,
    Unsuitable,
    position,
    primal_value,
    problem_of,
    reach,
    scales,
    solved,
    tidy_weights,
    work,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ...modeling.base import BaseProblem
    from ...modeling.solution import Solution

UNBOUNDED = "Infeasible: the dual function has no upper bound"


@dataclass(frozen=True)
class Section:
    """ψ over the chosen weights, with the others held."""

    psi: Callable[[Any], float]
    names: list[str]
    best: Array | None  # the optimal weights, ±inf on the boundary; None if infeasible
    primal: float
    allowed: Array  # by weight, the least and greatest value at which ψ can be finite
    kinked: Array  # a weight changes the side of its bound at zero
    title: str
    is_large: bool


def dual(
    problem: BaseProblem | Solution, ax: Axes | None = None, *, along: Hashable | list[Any] = None
) -> Axes:
    """The dual function: a curve under the primal optimum, or contours for two weights.

    Parameters
    ----------
    along
        The name of a weight to vary, or a list of two. The others stay at their optimal values.

    Raises
    ------
    ValueError
        There is no weight, or there are more than two and ``along`` does not choose.

    Examples
    --------
    >>> from maxent_cvx import E, Problem
    >>> ax = dual(Problem(range(1, 7), {"mean": E(lambda k: k) == 4.5}))
    >>> print(ax.lines[0].get_ydata().max().round(6))  # minus the greatest entropy
    -1.613581
    """
    declared = problem_of(problem, "dual")
    chosen = _chosen(declared, along)
    section = _section(declared, solved(problem, "dual"), chosen)
    window = _window(section, 1 / scales(declared)[chosen])
    return (_curve if len(chosen) == 1 else _contours)(section, window, ax)


def _chosen(problem: Any, along: Any) -> list[int]:
    total = len(problem.constraints)
    if not total:
        raise Unsuitable("The problem has no constraints, so the dual function has no weights.")
    if along is None:
        if total > 2:
            raise Unsuitable(
                f"The dual function can be drawn in one or two weights, and this has {total:,}. "
                "Choose with along=name or along=[name, name]."
            )
        return list(range(total))
    chosen = [position(problem, name) for name in (along if isinstance(along, list) else [along])]
    if len(chosen) not in (1, 2) or len(set(chosen)) < len(chosen):
        raise ValueError(f"along: expected one name, or a list of two different ones; got {along}.")
    return chosen


def _section(problem: Any, solution: Any, chosen: list[int]) -> Section:
    constraints = problem.constraints
    others = len(constraints) - len(chosen)
    held = np.zeros(len(constraints)) if solution is None else tidy_weights(solution)
    if others and solution is None:
        raise Unsuitable("The problem is infeasible, so the other weights have no optimal values.")
    if 0 < np.isinf(held[chosen]).sum() < np.isinf(held).sum():
        raise Unsuitable(
            "The optimum is on the boundary, and its infinite weights cannot move one at a time. "
            "Choose finite weights, or all the infinite ones."
        )

    def psi(values: Any) -> float:
        w = held.copy()
        w[chosen] = values
        return problem.dual_function(w)

    lower, upper = constraints.iloc[chosen][["lower", "upper"]].to_numpy().T
    allowed = np.where(np.isfinite([upper, lower]).T, [-np.inf, np.inf], 0.0)
    names = [short(name) for name in constraints.index[chosen]]
    for name, (least, greatest) in zip(names, allowed, strict=True):
        if least == greatest:
            raise Unsuitable(f'"{name}" has no finite bound, so its weight can only be zero.')
    title, best, primal = UNBOUNDED, None, np.inf
    if solution is not None:
        best, primal = held[chosen], primal_value(solution)
        verb = "touches" if np.isfinite(best).all() else "only approaches"
        title = f"The dual function {verb} the primal optimum"
        title += f"\n({count(others, 'other weight')} held at the optimum)" if others else ""
    return Section(psi, names, best, primal, allowed, lower < upper, title, work(problem) > SMALL)


def _window(section: Section, units: Array) -> Array:
    """By weight, the range to draw: far enough for ψ to fall visibly, in the weight's own units."""
    best = section.best
    if best is None:
        window = np.outer(units, [-6.0, 6.0])
    elif np.isinf(best).any():
        spans = {-np.inf: [-12.0, 1.0], np.inf: [-1.0, 12.0]}
        window = np.array(
            [
                unit * np.array(spans.get(w, [-4.0, 4.0])) + (0 if w in spans else w)
                for w, unit in zip(best, units, strict=True)
            ]
        )
    else:
        ends = np.array([_chord(section, best, step) for step in np.diag(units)]) * units[:, None]
        if len(best) == 2:
            ends *= _ridge(section, best, np.diag(ends.min(axis=1) / 8))
        window = best[:, None] + ends * [-1, 1]
    return np.clip(window, section.allowed[:, :1], section.allowed[:, 1:])


def _chord(section: Section, best: Array, step: Array) -> Array:
    """How many steps back, and how many forward, until ψ is 0.4 below its top."""

    def distance(step: Array) -> float:
        return reach(lambda d: section.primal - section.psi(best + d * step), 0.4, 1.0, 3)

    ends = np.array([distance(-step), distance(step)])
    nearer = min(ends[(ends > 0) & (ends < np.inf)], default=1.0)
    return np.clip(ends, nearer, 3 * nearer)


def _ridge(section: Section, best: Array, steps: Array) -> float:
    """How much longer the contours are than their chords along the axes, if features correlate."""
    a, b = steps * np.where(best != 0, np.sign(best), np.sign(section.allowed[:, 1] - 0.5))[:, None]
    psi = [[section.psi(best + i * a + j * b) for j in range(3 - i)] for i in range(3)]
    with np.errstate(all="ignore"):
        mixed = np.float64(psi[1][1]) - psi[1][0] - psi[0][1] + psi[0][0]
        squared = mixed**2 / (np.diff([row[0] for row in psi], 2) * np.diff(psi[0], 2)).item()
    return 1 / np.sqrt(1 - np.clip(np.nan_to_num(squared), 0, 0.96))


def _shade_forbidden(ax: Axes, section: Section, window: Array) -> list[tuple[Any, str]]:
    """Widens the view to show that a one-sided bound allows its weight only one sign."""
    entries = []
    tools: list[Any] = [(ax.axvspan, ax.set_xlim), (ax.axhspan, ax.set_ylim)]
    for (span, limit), ends, allowed in zip(tools, window, section.allowed, strict=False):
        wider = ends + (ends == allowed) * np.ptp(ends) * [-0.15, 0.15]
        for edge in wider[wider != ends]:
            shade = span(0, edge, facecolor="none", edgecolor=PALE, hatch="///", linewidth=0)
            entries = [(shade, "wrong sign: ψ = −∞")]
        limit(*wider)
    return entries


def _optimum_text(best: Array) -> str:
    values = ", ".join(map(figure, best))
    return f"w* = ({values})" if len(best) > 1 else f"w* = {values}"


def _curve(section: Section, window: Array, ax: Axes | None) -> Axes:
    (low, high), best = window[0], section.best
    special = [w for w in (0.0, *([] if best is None else best)) if low <= w <= high]
    w = np.union1d(np.linspace(low, high, 49 if section.is_large else 161), special)
    values = np.array([section.psi(value) for value in w])
    ax = prepared(ax, section.title, f"weight w of “{section.names[0]}”", "nats")
    entries: list[tuple[Any, str]] = [
        (ax.plot(w, values, color=BLUE, linewidth=2.2, zorder=3)[0], "dual function ψ(w)")
    ]
    if best is not None:
        line = ax.axhline(section.primal, color=RED, linestyle="--", linewidth=1.3)
        ax.fill_between(w, values, section.primal, color=RED, alpha=0.07, linewidth=0)
        entries.append((line, f"primal optimum {figure(section.primal, 5)}"))
        if np.isfinite(best[0]):
            mark = ax.plot(best, section.psi(best), **STAR)
        else:
            arrow = {**STAR, "marker": ">" if best[0] > 0 else "<", "markersize": 11}
            mark = ax.plot(high if best[0] > 0 else low, section.primal, **arrow)
        entries.append((mark[0], _optimum_text(best)))
    ax.margins(y=0.08)
    legend(ax, entries + _shade_forbidden(ax, section, window))
    return ax


def _mesh(ends: Array, kinked: bool, nodes: int) -> tuple[Array, Array, Array]:
    """Where to evaluate, where to draw, and the cubic splines from the one to the other."""
    breaks = [ends[0], 0.0, ends[1]] if kinked and ends[0] < 0 < ends[1] else ends
    coarse, fine, splines = [], [], []
    for low, high in pairwise(breaks):
        size = max(round(nodes * (high - low) / np.ptp(ends)), 4)
        coarse.append(np.linspace(low, high, size))
        fine.append(np.linspace(low, high, 6 * size))
        splines.append(CubicSpline(coarse[-1], np.eye(size))(fine[-1]))
    return np.concatenate(coarse), np.concatenate(fine), block_diag(*splines)


def _surface(section: Section, window: Array) -> tuple[Array, Array, Array]:
    """The values of each weight, and ψ on their grid with the second weight by row."""
    nodes = 13 if section.is_large else 29
    (x, fine_x, spline_x), (y, fine_y, spline_y) = (
        _mesh(ends, kinked, nodes) for ends, kinked in zip(window, section.kinked, strict=True)
    )
    values = np.reshape([section.psi(w) for w in product(x, y)], (len(x), len(y))).T
    finite = np.isfinite(values)
    if finite.all():
        return fine_x, fine_y, spline_y @ values @ spline_x.T
    # A density's Z can be infinite. Splines cannot cross that edge, so draw inside it if possible.
    rows, columns = finite.any(axis=1), finite.any(axis=0)
    if min(rows.sum(), columns.sum()) > 1 and finite[np.ix_(rows, columns)].all():
        return _surface(section, np.array([x[columns][[0, -1]], y[rows][[0, -1]]]))
    return x, y, values


def _contours(section: Section, window: Array, ax: Axes | None) -> Axes:
    (x, y, values), best = _surface(section, window), section.best
    window = np.array([x[[0, -1]], y[[0, -1]]])
    ax = prepared(ax, section.title, *(f"weight of “{name}”" for name in section.names))
    levels: Any = 10
    if best is not None:
        levels = section.primal - np.array([3.2, 1.6, 0.8, 0.4, 0.2, 0.1, 0.03])
        ax.contourf(x, y, values, [*levels, section.primal + 0.03], colors=_blues(len(levels)))
    lines = ax.contour(x, y, values, levels, colors=BLUE, linewidths=0.9, linestyles="-")
    ax.clabel(
        lines, fmt=lambda level: f"{level:.2f}".replace("-", "−"), fontsize="x-small", colors=INK
    )
    entries: list[tuple[Any, str]] = [(ax.plot([], [], color=BLUE)[0], "contours of ψ(w)")]
    if best is not None:
        text = f"{_optimum_text(best)}: ψ = primal optimum = {figure(section.primal, 5)}"
        if np.isfinite(best).all():
            mark = ax.plot(*best, **STAR)
        else:  # the limit lies beyond the frame
            mark, text = ax.plot([], [], " "), text.replace("ψ =", "ψ →")
        entries.append((mark[0], text))
    legend_below(ax, entries + _shade_forbidden(ax, section, window), 2)
    return ax


def _blues(shades: int) -> list[tuple[str, float]]:
    return [(BLUE, float(alpha)) for alpha in np.linspace(0.03, 0.4, shades)]
