"""Why a density's constraints have no answer: a conflict, point masses, or mass that escapes.

On quadrature nodes a direction d may show that ``E(d·f)`` cannot reach what the bounds demand. That
carries over to the interval only if ``d·f(x)`` falls short at every x. If it only touches the
demand, all mass must sit where it touches; if it exceeds it somewhere, the nodes missed that place.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...core.arrays import EPS, Array
from ...core.errors import InfeasibleError, SolveError
from ...core.landmarks import crossings, peaks
from ...core.quadrature import RULE, Mesh, Weighed
from ...explain.tables import number
from ...solvers.answer import Answer
from ...solvers.conflicts import find_conflict
from ...solvers.dual import solve_dual
from ...solvers.facial import Refuted
from ...solvers.newton import Effort
from ..feasibility import _clash, listed
from ..inputs import shown
from .curves import place
from .integrand import Integrand

if TYPE_CHECKING:
    from .refinement import Rule


class Unreached(Exception):
    """The nodes missed places that the constraints need."""

    def __init__(self, marks: Array) -> None:
        self.marks = marks


class _Excess:
    """``d·f(x)`` less the demand, searched for its greatest value over the interval."""

    def __init__(self, integrand: Integrand, mesh: Mesh, direction: Array) -> None:
        layout, interval = integrand.layout, integrand.interval
        self.integrand, self.coefficients = integrand, integrand.mixing @ direction
        bounds = np.where(direction > 0, layout.lower, np.where(direction < 0, layout.upper, 0.0))
        self.demand, self.size = float(direction @ bounds), float(abs(direction) @ abs(bounds))
        x = np.unique(
            np.r_[integrand.grid, mesh.points[mesh.active, RULE].ravel(), _atoms(integrand, mesh)]
        )
        x = x[interval(x)]
        x = np.union1d(x, peaks(self, x, self(x), both=False))
        self.x, (self.values, self.rounding) = x, self._measured(x)
        self.is_above, self.is_level = (
            self.values > self.rounding,
            abs(self.values) <= self.rounding,
        )

    def _measured(self, x: Array) -> tuple[Array, Array]:
        table, used = self.integrand.raw(x), self.coefficients != 0
        with np.errstate(all="ignore"):
            terms = table[:, :-1][:, used] * self.coefficients[used]
            values = np.where(table[:, -1] == -np.inf, np.nan, terms.sum(axis=1) - self.demand)
        rounding = 16 * EPS * (abs(np.where(np.isfinite(terms), terms, 0)).sum(axis=1) + self.size)
        return values, rounding

    def __call__(self, x: Array) -> Array:
        return self._measured(x)[0][:, None]

    def marks(self) -> Array:
        """The ends of the stretches where it is above, and its highest point if it has one."""
        found = crossings(self, self.x, self.values[:, None], np.zeros(1))
        edges = self.x[1:][self.is_above[1:] != self.is_above[:-1]]
        return found if len(found) else edges


def _atoms(integrand: Integrand, mesh: Mesh) -> Array:
    return np.unique(mesh.panels.anchor)


def _names(integrand: Integrand, direction: Array) -> list[Any]:
    return integrand.columns.names[np.unique(integrand.layout.owner[direction != 0])].tolist()


def examined(integrand: Integrand, rule: Rule, direction: Array) -> Exception:
    """What a direction that rules out every density on the nodes means on the interval."""
    program, x = rule.program, rule.declared.space.index.to_numpy()
    x = np.r_[x, _atoms(integrand, rule.mesh)]
    table = integrand(x)
    usable = table[:, -1] > -np.inf
    # With the anchors as atoms, a conflict is told from a constraint that only they could meet.
    wider = integrand.finite(x[usable], table[usable], np.full(usable.sum(), -np.log(usable.sum())))
    try:
        solve_dual(
            wider.program.keeping(
                program.hard & (program.lower > -np.inf) | (program.upper < np.inf) & program.hard
            ),
            Effort(1e-8),
        )
    except Refuted as refuted:
        program, direction = wider.program, refuted.direction
    direction = find_conflict(program, direction)[0]
    direction = direction / abs(direction).max()
    excess = _Excess(integrand, rule.mesh, direction)
    if excess.is_above.any():
        marks = excess.marks()
        return Unreached(marks) if len(marks) else too_close(integrand)
    if excess.is_level.any():
        return _point_masses(integrand, direction, excess)
    return _infeasible(integrand, direction)


def _point_masses(integrand: Integrand, direction: Array, excess: _Excess) -> SolveError:
    level = excess.is_level
    runs = np.split(excess.x[level], np.flatnonzero(np.diff(np.flatnonzero(level)) > 1) + 1)
    spots = ", ".join(number(min(run, key=abs)) for run in runs[:4])
    return SolveError(
        f"No maximiser exists: {listed(_names(integrand, direction))} can be met only by point "
        f"masses (at x = {spots}), to within rounding, and those have no density. Loosen a target; "
        "or, for a narrow peak far from zero, state central moments, as in E((x − m)²)."
    )


def _infeasible(integrand: Integrand, direction: Array) -> InfeasibleError:
    index = integrand.columns.names
    multipliers = np.bincount(integrand.layout.owner, direction, len(index))
    certificate = pd.Series(multipliers, index, name="multiplier")[multipliers != 0]
    names = certificate.index.tolist()
    where = f"on {integrand.interval}"
    if (integrand.seen[:, -1] == -np.inf).any():
        where += " where the prior is not zero"
    return InfeasibleError(f"{_clash(names)} {where}. Change a target.", names, certificate)


def supports(integrand: Integrand, rule: Rule, answer: Answer) -> tuple[tuple[Array, float], ...]:
    """The faces as a density's support: whole stretches of x, as ``P(x > 1) == 0`` leaves."""
    mesh, faces = rule.mesh, []
    table = mesh.table[mesh.active][:, RULE]
    live = usable = table[..., -1] > -np.inf
    ends = mesh.panels.ends[mesh.active]
    for face in answer.faces:
        coefficients = integrand.mixing @ face.direction
        rows = np.where(usable[..., None], table[..., :-1], 0.0)
        scores, sizes = rows @ coefficients, abs(rows) @ abs(coefficients)
        floor = float((scores - 64 * EPS * sizes)[live][scores[live].argmax()])
        live = live & (scores >= floor)
        whole = ends[(live == usable).all(axis=1) & live.any(axis=1)]
        is_stretch = (np.ptp(whole, axis=1) > 1e-6 * abs(whole).max(axis=1)).any()
        if not faces:
            excess = _Excess(integrand, mesh, face.direction)
            if excess.is_above.any() and len(marks := excess.marks()):
                raise Unreached(marks)
            if not is_stretch:
                raise (
                    _point_masses(integrand, face.direction, excess)
                    if excess.is_level.any()
                    else too_close(integrand)
                )
        if not is_stretch:
            raise too_close(integrand)
        faces.append((coefficients, floor))
    return tuple(faces)


def too_close(integrand: Integrand) -> SolveError:
    return SolveError(
        "No maximiser was found: the targets can be met only by point masses, or by a density "
        "too close to them for floating point. Loosen a target; or, for a narrow peak far from "
        "zero, state central moments, as in E((x − m)²)."
    )


def no_maximiser(
    integrand: Integrand, mesh: Mesh, weighed: Weighed, culprit: int | None
) -> SolveError:
    end = "+∞" if weighed.edge > 0 else "−∞"
    if culprit is None:
        cause = f"nothing holds the mass in, so the entropy grows without bound as it spreads towards {end}"
    else:
        name = shown(integrand.columns.names[integrand.layout.owner[culprit]])
        cause = (
            f"{name} is met only by sending ever less mass ever farther towards {end}, so the "
            "greatest entropy is approached and never reached"
        )
    return SolveError(
        f"No maximiser exists on {integrand.interval}: {cause}. Bound the Interval, give a prior "
        "with lighter tails, or constrain a feature that grows faster, such as a higher even moment."
    )


def stranded(integrand: Integrand, mesh: Mesh, weighed: Weighed) -> SolveError:
    if weighed.stranded > 1e-3 and abs(weighed.edge) > 1e50:
        return no_maximiser(integrand, mesh, weighed, None)
    return SolveError(
        f"No maximiser was found: the density, or a moment, has not died out at {place(weighed.edge)}, "
        "beyond which x, a feature or the prior overflows or underflows. Rewrite that function "
        "(a prior as log_prior), or narrow the Interval."
    )


def unsettled(mesh: Mesh, weighed: Weighed) -> SolveError:
    worst = np.argmax(np.where(mesh.active, weighed.error, weighed.size))
    return SolveError(
        f"No maximiser was found: the quadrature does not settle near {place(mesh.points[worst, 0])}. "
        "Either mass piles up there without limit, or a feature is too noisy there for this tol."
    )
