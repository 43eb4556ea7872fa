"""The least and greatest expectation over all distributions on an interval: a linear program.

Its variables are masses on points. The duals price every other point, and those that would gain
are added until none does. A feature that is unbounded at an end adds a column with no mass: the
limit of ever less mass ever closer to that end. The masses are scaled so that the condition, if
there is one, has mass one, which makes a conditional expectation linear in them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import linprog

from ...core.arrays import Array
from ...core.errors import SolveError
from ...core.integration.landmarks import peaks, recessions
from ...core.integration.panels import Function
from ...core.integration.quadrature import guarded
from .integrand import Integrand
from .rules import first_rule

_OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "time_limit": 10,
}


def extremes(
    integrand: Integrand, objective: Function, kept: Array, spots: Any = ()
) -> tuple[float, float] | None:
    """Under the ``kept`` constraints; None if no distribution meets them and the condition.

    ``objective`` gives the feature times the condition's indicator, and that indicator. ``spots``
    holds points at which it steps or turns.
    """
    layout, rule = integrand.layout, first_rule(integrand)
    kept = kept & rule.program.hard
    nodes = rule.declared.space.index.to_numpy()
    own = objective(nodes)
    own = own[np.isfinite(own[:, 0]) & (own[:, 1] > 0), 0]
    middle, unit = (float(np.median(own)), float(own.std())) if len(own) else (0.0, 0.0)
    unit = unit if unit > 1e-14 * abs(middle) else abs(middle) or 1.0
    lower, upper = kept & (layout.lower > -np.inf), kept & (layout.upper < np.inf)
    signs = np.r_[-np.ones(lower.sum()), np.ones(upper.sum())]
    bounds = np.r_[layout.lower[lower], layout.upper[upper]]
    sides = np.r_[np.flatnonzero(lower), np.flatnonzero(upper)]
    mixing, units = integrand.mixing[:, sides], signs * rule.program.scale[sides]

    def columns(at: Array) -> Array:
        """The objective, the condition, a one, and the constraints in the form ``E(·) ≤ 0``."""
        table, value = integrand.raw(at), objective(at)
        used = mixing.any(axis=1)
        with np.errstate(all="ignore"):
            rows = (table[:, :-1][:, used] @ mixing[used] - bounds) / units
            gain = (value[:, 0] - middle * value[:, 1]) / unit
        support = np.where(table[:, -1] == -np.inf, -np.inf, 0.0)
        return guarded(np.c_[gain, value[:, 1], np.ones(len(at)), rows, support])

    spots = np.r_[spots, rule.mesh.panels.anchor]
    x = np.r_[integrand.grid, nodes, spots, *np.nextafter(spots, [[-np.inf], [np.inf]])]
    x = np.unique(x[integrand.interval(x)])
    table, interval = _scaled(columns(x)), integrand.interval
    x, rows = x[table[:, -1] == 0], table[table[:, -1] == 0, :-1]
    rates = recessions(columns, interval.lower, interval.upper)
    costs = recessions(lambda at: _scaled(columns(at)), interval.lower, interval.upper)[:, 0]
    if not _solved(rows, np.zeros(len(x))):
        return None
    # Whether the constraints leave any mass near each end.
    outermost = [_solved(rows, np.arange(len(x)) == row, whole=2) for row in (0, len(x) - 1)]
    is_open = np.array([not result or -result.fun > 1e-9 for result in outermost])
    limits = _scaled(np.c_[rates, np.zeros(2)][is_open & rates[:, 1:].any(axis=1)])[:, :-1]
    ends = [
        np.inf if (sign * costs[is_open] > 0).any() else _greatest(columns, x, limits, sign)
        for sign in (-1.0, 1.0)
    ]
    values = rows[rows[:, 1] > 0, 0] / rows[rows[:, 1] > 0, 1]
    if not rates[:, 0].any():  # a condition's mass may fall below what the program can tell
        ends = [
            end if end < np.inf else (sign * values).max()
            for sign, end in zip((-1, 1), ends, strict=True)
        ]
    ends = [np.inf if end > 1e50 else end for end in ends]  # it grew until it overflowed
    low, high = float(middle - unit * ends[0]), float(middle + unit * ends[1])
    return (0.0 if abs(low) < 1e-10 * unit else low), (0.0 if abs(high) < 1e-10 * unit else high)


def _scaled(table: Array) -> Array:
    """Each point's greatest entry in the constraints becomes one. NaN if it is unusable."""
    return np.where(table[:, -1:] == 0, table, np.nan) / abs(table[:, 1:-1]).max(axis=1)[:, None]


def _solved(rows: Array, gains: Array, whole: int = 1) -> Any:
    """With the mass in column ``whole`` held at one. None if infeasible or unbounded."""
    result = linprog(
        -1.0 * gains,
        A_ub=rows[:, 3:].T,
        b_ub=np.zeros(rows.shape[1] - 3),
        A_eq=rows[:, [whole]].T,
        b_eq=[1.0],
        options=_OPTIONS,
    )
    if result.status not in (0, 2, 3):
        raise SolveError(f"The linear program for the range failed: {result.message}")
    return result if result.success else None


def _greatest(columns: Function, x: Array, limits: Array, sign: float) -> float:
    ceiling = np.inf
    for _ in range(40):
        table = _scaled(columns(x))[:, :-1]
        rows = np.r_[table, limits]
        rows = rows[sign * rows[:, 0] <= ceiling]
        unit = max(float((sign * rows[:, 0]).max()), 1.0)
        result = _solved(rows, np.maximum(sign * rows[:, 0] / unit, -1e9))
        if not result:
            return np.inf
        if unit > 1e3 and abs(result.fun) < 1e-9:  # the best points are all ruled out
            ceiling = max(min(unit, 1e21) / 1e6, 1e3)
            continue
        prices = np.r_[sign / unit, result.eqlin.marginals, 0.0, result.ineqlin.marginals][:, None]

        def gains(at: Array, prices: Array = prices) -> Array:
            return _scaled(columns(at))[:, :-1] @ prices

        fresh = np.setdiff1d(peaks(gains, x, table @ prices, both=False), x)
        if not len(fresh) or not len(fresh := fresh[gains(fresh)[:, 0] > 1e-11]):
            break
        x = np.union1d(x, fresh)
    return float(-result.fun * unit)
