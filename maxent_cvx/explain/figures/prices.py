"""The optimum as one target moves. The weight is a price: minus the slope of that curve."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import InfeasibleError, SolveError
from .canvas import BLUE, RED, STAR, figure, legend, prepared, short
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


def sensitivity(problem: BaseProblem | Solution, name: Hashable, ax: Axes | None = None) -> Axes:
    """The greatest entropy against the target of one constraint, and the tangent of slope ``−w``.

    Each point is a verified solve. Of an interval, the end that binds (or is nearer) moves.

    Raises
    ------
    ValueError
        The problem is infeasible, or the other constraints leave this target no room to move.

    Examples
    --------
    >>> from maxent_cvx import E, Problem
    >>> ax = sensitivity(Problem(range(1, 7), {"mean": E(lambda k: k) == 4.5}), "mean")
    >>> ax.get_legend().get_texts()[1].get_text()
    'tangent: slope −w = −0.371'
    """
    declared = problem_of(problem, "sensitivity")
    j, solution = position(declared, name), solved(problem, "sensitivity")
    if solution is None:
        raise Unsuitable(
            "The problem is infeasible, so it has no optimum. See problem.nearest_feasible()."
        )
    row, weight = solution.moments.iloc[j], tidy_weights(solution)[j]
    is_view = declared.constraints["conditional"].iloc[j]
    target, limits, moved = _moving(declared, name, row, is_view)
    if not np.isfinite(target):
        raise Unsuitable(f'"{short(name)}" has no finite bound, so there is no target to move.')

    @cache
    def optimum(t: float) -> float:
        """Minus infinity where there is none, as befits a maximum over nothing."""
        try:
            changed = moved(t).solve("newton", progress=False) if t != target else solution
        except (InfeasibleError, SolveError):
            return -np.inf
        return -primal_value(changed)

    unit, slope, rule = scales(declared)[j], -weight, "−w"
    if is_view and np.isfinite(weight):
        # The target sits inside the feature; by the envelope theorem w may be held.
        step, rule = 1e-6 * unit, "−w·P(condition)"
        below, above = (moved(target + s).dual_function(solution.weights) for s in (-step, step))
        slope = (below - above) / (2 * step)
    ends = _attainable(declared, j)
    if ends is None:
        tilt = slope if np.isfinite(slope) else 0.0
        ends = _nearby(lambda d: optimum(np.clip(target + d, *limits)) - tilt * d, unit) + target
    low, high = np.clip([min(ends[0], target), max(ends[1], target)], *limits)
    if high - low <= 1e-7 * unit:
        raise Unsuitable(f'The other constraints fix "{short(name)}": it cannot move alone.')
    # Closer together towards the ends, where the curve turns steep.
    solves = 41 if work(declared) <= SMALL else 21 if work(declared) <= 30 * SMALL else 11
    shares = (1 - np.cos(np.linspace(0, np.pi, solves))) / 2
    targets = np.union1d(np.clip(low + (high - low) * shares, low, high), [target])
    values = np.array([optimum(t) for t in targets])

    objective = "−(relative entropy)" if declared.has_prior else "entropy"
    objective += " less the penalty" if declared.constraints["sd"].any() else ""
    ax = prepared(ax, "The weight is a price", f"target of “{short(name)}”", f"{objective}, nats")
    entries = [(ax.plot(targets, values, color=BLUE, linewidth=2.2)[0], "optimum for each target")]
    ax.margins(y=0.15)
    ax.set_ylim(ax.get_ylim())  # a steep tangent must not flatten the curve
    if np.isfinite(slope):
        x = target + (high - low) * np.array([-0.3, 0.3])
        x = np.clip(x, low - (high - low) / 20, high + (high - low) / 20)
        (tangent,) = ax.plot(x, optimum(target) + slope * (x - target), "--", color=RED)
    else:
        tangent = ax.axvline(target, linestyle="--", color=RED)
    entries.append((tangent, f"tangent: slope {rule} = {figure(slope)}"))
    entries.append((ax.plot(target, optimum(target), **STAR)[0], f"target {figure(target, 6)}"))
    legend(ax, entries)
    return ax


def _moving(
    problem: Any, name: Hashable, row: Any, is_view: bool
) -> tuple[float, tuple[float, float], Callable[[float], Any]]:
    """The target, how far it may go without crossing the other bound, and the problem with it."""
    lower, upper, achieved, weight = row[["lower", "upper", "achieved", "weight"]]

    def changed(bounds: Any) -> Any:
        return problem.with_targets({name: bounds})

    if lower == upper:
        return lower, (-np.inf, np.inf), lambda t: changed((t, t))
    if problem.l1 and not is_view:  # the penalty has widened the bounds, and will again
        lower, upper = lower + problem.l1, upper - problem.l1
        if upper - lower <= 1e-12 * (abs(row["lower"]) + abs(row["upper"])) < np.inf:
            return (lower + upper) / 2, (-np.inf, np.inf), lambda t: changed((t, t))
    if weight > 0 or np.isinf(upper) or (weight == 0 and achieved - lower < upper - achieved):
        return lower, (-np.inf, upper), lambda t: changed((t, upper))
    return upper, (lower, np.inf), lambda t: changed((lower, t))


def _attainable(problem: Any, j: int) -> Array | None:
    """Every target that the other constraints allow, where that is a small linear program."""
    constraints = problem.constraints
    if problem.kind != "distribution" or work(problem) > SMALL:
        return None
    if constraints["sd"].iloc[j] or constraints["conditional"].any():
        return None
    lifted = problem.with_targets({constraints.index[j]: (-np.inf, np.inf)})
    return np.array(lifted.range_of(problem.feature_table().to_numpy()[:, j]))


def _nearby(height: Callable[[float], float], unit: float) -> Array:
    """The moves down and up at which the curve is 0.15 nats off its tangent, or ceases."""

    def side(sign: float) -> float:
        def change(distance: float) -> float:
            if distance > 8 * unit:  # a slack bound changes nothing, however far it goes
                return np.inf
            return abs(height(sign * distance) - height(0.0))

        return sign * reach(change, 0.15, unit / 4, 1)

    return np.array([side(-1.0), side(1.0)])
