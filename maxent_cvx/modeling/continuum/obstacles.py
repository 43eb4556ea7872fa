"""Why a density's constraints have no answer: a conflict, point masses, or mass that escapes.

On quadrature nodes a direction d may show that ``E(d·f)`` cannot reach what the bounds demand. That
carries over to the interval only if ``d·f(x)`` falls short at every x. If it only touches the
demand, all mass must sit where it touches; if it exceeds it somewhere, the nodes missed that place.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import EPS, Array
from ...core.errors import InfeasibleError, SolveError
from ...core.integration.landmarks import MOST, crossings, peaks, recessions
from ...core.integration.quadrature import RULE, Mesh, Weighed
from ...explain.summary import requirement
from ...explain.tables import number
from ...solvers.answer import Answer
from ...solvers.conflicts import find_conflict
from ...solvers.dual import solve_dual
from ...solvers.facial import Refuted
from ...solvers.newton import Effort
from ..feasibility import clash, listed
from ..inputs import shown
from .curves import place
from .integrand import Faces, Integrand
from .ranges import extremes
from .rules import Rule

CENTRE_IT = "For a narrow peak far from zero, state central moments, as in E((x − m)²)."
HOLD_IT = (
    "Bound the Interval, give a prior with lighter tails, or constrain a feature that grows "
    "faster, such as a higher even moment."
)


class Unreached(Exception):
    """The nodes missed places that the constraints need."""

    def __init__(self, marks: Array) -> None:
        self.marks = marks


class _Excess(NamedTuple):
    """How ``d·f(x)`` compares with the demand, over the whole interval."""

    marks: Array  # the ends of the stretches where it is above
    touches: list[float]  # a point of each stretch where it is level


def _excess(integrand: Integrand, mesh: Mesh, direction: Array) -> _Excess:
    layout, coefficients = integrand.layout, integrand.mixing @ direction
    bounds = np.where(direction > 0, layout.lower, np.where(direction < 0, layout.upper, 0.0))

    def terms(x: Array) -> Array:
        table, used = integrand.raw(x), coefficients != 0
        products = table[:, :-1][:, used] * coefficients[used]
        return np.where(table[:, -1:] == -np.inf, np.nan, products)

    def function(x: Array) -> Array:
        return terms(x).sum(axis=1, keepdims=True) - direction @ bounds

    x = np.unique(np.r_[integrand.grid, mesh.points[mesh.active, RULE].ravel(), mesh.panels.anchor])
    with np.errstate(all="ignore"):
        x = np.union1d(x, peaks(function, x, function(x), both=False))
        values, sizes = function(x), np.nan_to_num(abs(terms(x)), posinf=0).sum(axis=1)
        rounding = 16 * EPS * (sizes + abs(direction) @ abs(bounds))
        if (is_above := values[:, 0] > rounding).any():
            marks = crossings(function, x, values, np.zeros(1))
            edges = x[1:][is_above[1:] != is_above[:-1]]
            marks = marks if len(marks) else edges[np.argsort(abs(edges))[:MOST]]
            if not len(marks):
                raise too_close()
            return _Excess(marks, [])
    level = np.flatnonzero(abs(values[:, 0]) <= rounding)
    runs = np.split(x[level], np.flatnonzero(np.diff(level) > 1) + 1)
    return _Excess(np.zeros(0), [min(run, key=abs) for run in runs if len(run)])


def _names(integrand: Integrand, used: Array) -> list[Any]:
    return integrand.columns.names[np.unique(integrand.layout.owner[used])].tolist()


def examined(integrand: Integrand, rule: Rule, direction: Array) -> Exception:
    """What a direction that rules out every density on the nodes means on the interval."""
    program = rule.program
    x = np.r_[rule.declared.space.index.to_numpy(), np.unique(rule.mesh.panels.anchor)]
    table = integrand(x)
    x, table = x[table[:, -1] > -np.inf], table[table[:, -1] > -np.inf]
    # With atoms at the anchors, a conflict is told from a constraint that only atoms could meet.
    wider = integrand.finite(x, table, np.full(len(x), -np.log(len(x)))).program
    wider = wider.keeping(program.hard & (np.isfinite(program.lower) | np.isfinite(program.upper)))
    try:
        solve_dual(wider, Effort(1e-8))
    except Refuted as refuted:
        program, direction = wider, refuted.direction
    direction = find_conflict(program, direction)[0]
    direction = direction / abs(direction).max()
    excess = _excess(integrand, rule.mesh, direction)
    if len(excess.marks):
        return Unreached(excess.marks)
    if excess.touches:
        return _point_masses(integrand, direction, excess)
    rates = recessions(integrand, integrand.interval.lower, integrand.interval.upper)
    if (rates @ integrand.mixing @ direction > 0).any():  # it would cross, beyond the floats
        return too_close()
    return _infeasible(integrand, direction)


def _point_masses(integrand: Integrand, direction: Array, excess: _Excess) -> SolveError:
    if not excess.touches:
        return too_close()
    return SolveError(
        f"No maximiser exists: to within rounding, {listed(_names(integrand, direction != 0))} can "
        f"be met only by point masses (at x = {', '.join(map(number, excess.touches[:4]))}), which "
        f"have no density. Loosen a target. {CENTRE_IT}"
    )


def _infeasible(integrand: Integrand, direction: Array) -> InfeasibleError:
    index = integrand.columns.names
    multipliers = np.bincount(integrand.layout.owner, direction, len(index))
    certificate = pd.Series(multipliers, index, name="multiplier")[multipliers != 0]
    names = certificate.index.tolist()
    where = " where the prior is not zero" * bool((integrand.seen[:, -1] == -np.inf).any())
    sentences = [f"{clash(names)} on {integrand.interval}{where}."]
    sentences += _range_sentence(integrand, direction != 0) if len(names) <= 8 else []
    return InfeasibleError(" ".join([*sentences, "Change a target."]), names, certificate)


def _range_sentence(integrand: Integrand, conflict: Array) -> list[str]:
    columns, owner = integrand.columns, integrand.layout.owner
    last = owner[conflict][-1]
    others = conflict & (owner != last)
    if last in columns.conditions:
        return []
    try:
        ends = extremes(
            integrand, lambda x: np.c_[integrand.reader(x)[:, last], np.ones(len(x))], others
        )
    except SolveError:  # the conflict stands without its illustration
        return []
    if ends is None:
        return []
    given = f"Given {listed(_names(integrand, others))}, " if others.any() else ""
    low, high = map(number, ends)
    asked = requirement(columns.lower[last], columns.upper[last]).removeprefix("= ")
    name = shown(columns.names[last])
    if not integrand.seen[:, last].any():
        return [
            f"{name} is zero at every x that was tried. If it is an event too narrow to have been "
            "found, write it as P(Interval(a, b))."
        ]
    return [f"{given}{name} lies between {low} and {high}, and {asked} was asked for."]


def supports(integrand: Integrand, rule: Rule, answer: Answer) -> Faces:
    """The faces as a density's support: whole stretches of x, as ``P(x > 1) == 0`` leaves."""
    mesh = rule.mesh
    faces: list[tuple[Array, float]] = []
    live = usable = mesh.usable[mesh.active, RULE]
    rows = np.where(usable[..., None], mesh.table[mesh.active, RULE, :-1], 0.0)
    ends = mesh.panels.ends[mesh.active]
    for face in answer.faces:
        # Only the first direction bounds the whole interval. A later one bounds the face before.
        excess = _Excess(np.zeros(0), []) if faces else _excess(integrand, mesh, face.direction)
        if len(excess.marks):
            raise Unreached(excess.marks)
        coefficients = integrand.mixing @ face.direction
        scores, sizes = rows @ coefficients, abs(rows) @ abs(coefficients)
        floor = float((scores - 64 * EPS * sizes)[live][scores[live].argmax()])
        live = live & (scores >= floor)
        whole = ends[(live == usable).all(axis=1) & live.any(axis=1)]
        if not (np.ptp(whole, axis=1) > 1e-6 * abs(whole).max(axis=1)).any():
            raise _point_masses(integrand, face.direction, excess)
        faces.append((coefficients, floor))
    return tuple(faces)


def outgrowing(integrand: Integrand, lifted: Array) -> Array:
    """By end and feature: the sign of one that dwarfs the rest there, the prior and log |x| too."""
    signs = np.zeros((2, len(lifted)))
    usable = np.flatnonzero((abs(integrand.seen) < 1e250).all(axis=1))
    ends = integrand.interval.lower, integrand.interval.upper
    for side, (end, row) in enumerate(zip(ends, usable[[0, -1]], strict=True)):
        table, x = integrand.seen[row], integrand.grid[row]
        values = np.where(lifted, 0.0, table[:-1] @ integrand.mixing)
        rest = np.sort(np.r_[0.0, abs(values)])[:-1].sum() + abs(table[-1]) + 1e40
        if np.isinf(end) or abs(x - end) < 1e-30:
            signs[side] = np.sign(values) * (abs(values) > 1e6 * rest)
    return signs * (integrand.columns.sd[integrand.layout.owner] == 0)


def can_hold(integrand: Integrand, signs: Array) -> bool:
    """Whether one feature outgrows the rest at every infinite end, and may hold the tails."""
    layout, interval = integrand.layout, integrand.interval
    signs = signs[np.isinf([interval.lower, interval.upper])]
    from_above = (signs > 0).all(axis=0) & (layout.upper < np.inf)
    return bool((from_above | ((signs < 0).all(axis=0) & (layout.lower > -np.inf))).any())


def check_attained(
    integrand: Integrand, lifted: Array, column: int, needed: Array, moments: Array
) -> None:
    """``needed`` is how far the optimum without one feature must move to meet it."""
    sides = np.flatnonzero(outgrowing(integrand, lifted)[:, column] * needed[column] > 0)
    if not len(sides):
        return
    owner, interval = integrand.layout.owner[column], integrand.interval
    name, end = shown(integrand.columns.names[owner]), (interval.lower, interval.upper)[sides[0]]
    value = moments[column] * (abs(moments[column]) > 1e-9 * abs(needed[column]))
    outcome = "misses it" if owner in integrand.columns.conditions else f"gives {number(value)}"
    raise SolveError(
        f"No maximiser exists on {interval}. The best density without {name} {outcome}, and ever "
        f"less mass ever farther towards {_end(end)} makes up the difference, so the greatest "
        f"entropy is approached and never reached. {HOLD_IT}"
    )


def _end(x: float) -> str:
    return number(x) if np.isfinite(x) else "+∞" if x > 0 else "−∞"


def escaped(integrand: Integrand, weighed: Weighed, is_held: bool = False) -> SolveError:
    """Mass at the edge of every window."""
    interval = integrand.interval
    if is_held:
        return SolveError(
            f"No maximiser was found on {interval}: if there is one, it has a mode too far out and "
            "too faint for floating point. Bound the Interval, or leave out the highest moment."
        )
    inner = np.clip(0.0, interval.lower, interval.upper)
    end = interval.upper if weighed.edge > inner + 1 else interval.lower
    if np.isfinite(end) or abs(weighed.edge - inner) <= 1:
        return _has_not_died_out(weighed)
    return SolveError(
        f"No maximiser exists on {interval}: the constraints do not hold the mass in, and the "
        f"entropy keeps rising as it spreads towards {_end(end)}. {HOLD_IT}"
    )


def stranded(integrand: Integrand, weighed: Weighed) -> SolveError:
    is_gone = weighed.stranded > 1e-3 and abs(weighed.edge) > 1e50
    return escaped(integrand, weighed) if is_gone else _has_not_died_out(weighed)


def _has_not_died_out(weighed: Weighed) -> SolveError:
    return SolveError(
        "No maximiser exists within the range of floats: the density, or a moment, has not died "
        f"out at {place(weighed.edge)}, beyond which x, a feature or the prior overflows or "
        "underflows. Rewrite that function (a prior as log_prior), or narrow the Interval."
    )


def unsettled(integrand: Integrand, mesh: Mesh, weighed: Weighed) -> SolveError:
    if weighed.stranded > 1e-9:
        return stranded(integrand, weighed)
    x = mesh.panels.middles[np.argmax(np.where(mesh.active, weighed.error, weighed.size))]
    return SolveError(
        f"No maximiser was found: the quadrature does not settle near {place(x)}. Either mass "
        "piles up there without limit, or a feature is too noisy there for this tol."
    )


def too_close() -> SolveError:
    return SolveError(
        "No maximiser was found: the targets can be met only by point masses, or by a density "
        f"too extreme for floating point. Loosen a target. {CENTRE_IT}"
    )
