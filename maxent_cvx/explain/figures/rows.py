"""Plots with a row for each constraint: its weight, or its balance before and after."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...core.arrays import Array
from .canvas import BLUE, GREY, INK, PALE, RED, figure, legend_below, name_ticks, prepared
from .reading import Unsuitable, check_solution, influence, tidy_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ...modeling.solution import Solution


def weights(
    solution: Solution, ax: Axes | None = None, *, level: float | None = 0.95, most: int = 20
) -> Axes:
    """The weights, with confidence intervals where the solution has standard errors.

    Parameters
    ----------
    level
        The intervals' coverage, or None for no intervals.
    most
        How many weights to show. The largest are chosen, each times its feature's scale.

    Examples
    --------
    >>> from maxent_cvx import Problem
    >>> fitted = Problem(range(1, 7), {"mean": lambda k: k}, samples=[2, 4, 6, 6]).solve()
    >>> weights(fitted).get_title()
    'Weights, with 95% intervals'
    """
    check_solution(solution, "weights")
    if level is not None and not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1; got {level}.")
    named = solution.weights
    if named.empty:
        raise Unsuitable("The problem has no constraints, so there are no weights.")
    size = influence(solution)
    size[np.flatnonzero(np.isinf(size))[max(most // 2, 1) :]] = 0  # leave room for finite ones
    rows = _largest(size, most)
    w, half, title = tidy_weights(solution)[rows], None, "Weights"
    if level is not None and solution.problem.has_data:
        with suppress(ValueError):  # they mean nothing here, and standard_errors says why
            half = ndtri((1 + level) / 2) * solution.standard_errors.to_numpy()[rows]
            title += f", with {100 * level:g}% intervals"
    if len(rows) < len(named):
        title += f"\n({len(rows)} of {len(named):,}, the most influential)"
    ax = _table(ax, title, "weight", named.index[rows])
    y, finite = np.arange(len(w)), np.isfinite(w)
    ax.plot(w[finite], y[finite], "o", color=BLUE, markersize=5, zorder=3)
    if half is not None:
        ax.hlines(y, w - half, w + half, color=BLUE)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.margins(x=0.1)
    if half is None and not w[finite].any():  # nothing sets a scale
        ax.set(xlim=(-1, 1), xticks=[0])
    for sign, edge, marker in [(-1, 0.02, "<"), (1, 0.98, ">")]:
        if len(at := y[w == sign * np.inf]):
            ax.plot([edge] * len(at), at, marker, color=RED, transform=ax.get_yaxis_transform())
    # Weights have units of their own, so a small one may matter: each is written out too.
    values = ax.secondary_yaxis("right")
    values.set_ticks(y, [figure(value) for value in w], color=INK, fontsize="small")
    values.tick_params(length=0)
    values.spines["right"].set_visible(False)
    return ax


def balance(fit: Any, ax: Axes | None = None, *, most: int = 20) -> Axes:
    """Each standardised difference from the target, before and after `reweight` or `balance`.

    Parameters
    ----------
    most
        How many constraints to show. Those furthest from their targets are chosen.

    Examples
    --------
    >>> import pandas as pd, maxent_cvx as mx
    >>> ax = balance(mx.reweight(pd.DataFrame({"age": [20, 30, 70]}), means={"age": 45}))
    >>> bool(abs(ax.lines[1].get_xdata()[0]) < 1e-8)
    True
    """
    if not hasattr(fit, "row_weights"):
        raise TypeError(
            f"plot.balance takes what reweight or balance returns; got {type(fit).__name__}."
        )
    table = fit.table[["before_smd", "after_smd"]]
    if table.empty:
        raise Unsuitable("The fit has no targets, so there is no balance to show.")
    rows = _largest(table.abs().max(axis=1).to_numpy(), most)
    title = "Balance before and after weighting"
    if len(rows) < len(table):
        title += f"\n({len(rows)} of {len(table):,}, the furthest from their targets)"
    ax = _table(ax, title, "standardised difference from the target", table.index[rows])
    y, (before, after) = np.arange(len(rows)), table.to_numpy(float)[rows].T
    ax.hlines(y, before, after, color=PALE)
    entries = [
        (ax.plot(before, y, "o", color=RED, markerfacecolor="white")[0], "before"),
        (ax.plot(after, y, "D", color=BLUE, markersize=5, zorder=3)[0], "after"),
        (ax.axvspan(-0.1, 0.1, color=GREY, alpha=0.12, linewidth=0), "within 0.1"),
    ]
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.use_sticky_edges = False
    legend_below(ax, entries)
    return ax


def _largest(size: Array, most: int) -> Array:
    """Positions, in their own order."""
    if most < 1:
        raise ValueError(f"most must be at least 1; got {most}.")
    return np.sort(np.argsort(-size, kind="stable")[:most])


def _table(ax: Axes | None, title: str, across: str, names: pd.Index) -> Axes:
    drawn = prepared(ax, title, across)
    if ax is None:
        drawn.figure.set_figheight(2 + 0.2 * len(names))  # type: ignore[union-attr]
    name_ticks(drawn.yaxis, names, fontsize="small" if len(names) > 12 else "medium")
    drawn.set_ylim(len(names) - 0.4, -0.6)
    drawn.grid(axis="y", alpha=0.2)
    return drawn
