"""From a density's constraints to a quadrature rule on which the answer has stopped changing.

The density is solved as a finite problem on the nodes of the *active* panels. Its closed form is
then weighed on every panel: those with a large error are split, those outside that hold mass become
active, and those inside that hold none are dropped. Where the closed form keeps rising towards
infinity however far the active panels reach, no maximiser exists.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import SolveError
from ...core.exponential import evaluate
from ...core.landmarks import crossings, peaks
from ...core.panels import Function, graded
from ...core.program import Program
from ...core.quadrature import NEGLIGIBLE, RULE, Mesh, Weighed, rounding, weigh
from ...solvers.dual import attempt, solve_dual
from ...solvers.facial import Refuted
from ...solvers.newton import Effort, maximise
from ..declared import Declared
from . import obstacles
from .integrand import Integrand, Tilt

MOST_ROUNDS = 80
MOST_RESTARTS = 30
GROWTH = 256  # of the features, from one window to the next
ESCAPED = 1e12  # their growth in all, past which mass at the window's edge has gone for good


class Rule(NamedTuple):
    """The finite problem on a mesh's active panels."""

    mesh: Mesh
    declared: Declared
    log_scale: float  # what was taken from the log prior masses to make them sum to one
    program: Program  # without the lifted constraints


class Found(NamedTuple):
    rule: Rule
    w: Array
    weighed: Weighed


def landmarks(function: Function, x: Array, table: Array, *levels: Array) -> tuple[Array, Array]:
    """Where the columns meet their levels or step, and where they turn."""
    turns = peaks(function, x, table)
    if len(fresh := np.setdiff1d(turns, x)):
        order = np.argsort(x := np.r_[x, fresh])
        x, table = x[order], np.r_[table, function(fresh)][order]
    return np.unique(
        np.concatenate([crossings(function, x, table, each) for each in levels])
    ), turns


def _first_marks(integrand: Integrand) -> tuple[Array, Array]:
    columns, table = integrand.columns, integrand.seen[:, :-1]
    levels = np.full((2, table.shape[1]), np.nan)
    levels[:, : len(columns.names)] = columns.lower, columns.upper
    levels = (
        np.unique(levels, axis=0)
        if columns.conditions or (levels[0] != levels[1]).any()
        else levels[:1]
    )
    marks, turns = landmarks(integrand.reader, integrand.grid, table, *levels)
    return np.r_[marks, integrand.prior.marks], np.r_[turns, integrand.prior.anchors]


def _first_mesh(integrand: Integrand, marks: Array, anchors: Array) -> Mesh:
    """Active around the marks, for a mean lies among the values that it is the mean of."""
    lower, upper = integrand.interval.lower, integrand.interval.upper
    spots = np.r_[anchors, marks, 0.0]
    panels = graded(lower, upper, spots[(lower < spots) & (spots < upper)])
    low, high = (marks.min(), marks.max()) if len(marks) else panels.anchor[[0, -1]]
    others = abs(panels.anchor[panels.anchor != low] - low)
    width = high - low or (others.min() if len(others) else max(abs(low), 1.0))
    window = np.array([low - 2 * width, high + 2 * width])
    panels = panels.cut(window)[0]
    middles = panels.points(np.array([0.5]))[:, 0]
    mesh = Mesh.of(integrand, panels, (window[0] <= middles) & (middles <= window[1]))
    usable = (mesh.table[:, RULE, -1] > -np.inf).any(axis=1)
    return mesh if (usable & mesh.active).any() else mesh.with_active(usable)


def first_rule(integrand: Integrand) -> Rule:
    return rule_on(integrand, _first_mesh(integrand, *_first_marks(integrand)))


def rule_on(integrand: Integrand, mesh: Mesh, lifted: Array | None = None) -> Rule:
    table = mesh.table[:, RULE]
    used = mesh.active[:, None] & (table[..., -1] > -np.inf)
    if not used.any():
        raise SolveError("The features and the prior are usable together on no stretch of x.")
    logs = (table[..., -1] + mesh.log_weights[:, RULE])[used]
    scale = float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
    own = table[used][:, -integrand.seen.shape[1] :]
    declared = integrand.finite(mesh.points[:, RULE][used], own, logs - scale)
    program = declared.program if lifted is None else declared.program.keeping(~lifted)
    return Rule(mesh, declared, scale, program)


def search(integrand: Integrand, effort: Effort, lifted: Array | None = None) -> Found:
    """Raises ``InfeasibleError``, or ``SolveError`` where there is no maximiser or none is found."""
    marks, anchors = _first_marks(integrand)
    for _ in range(MOST_RESTARTS):
        try:
            return _refined(integrand, _first_mesh(integrand, marks, anchors), effort, lifted)
        except obstacles.Unreached as unreached:
            marks = np.r_[marks, unreached.marks]
    raise obstacles.too_close(integrand)


def _fitted(
    integrand: Integrand, rule: Rule, effort: Effort, start: Array | None
) -> tuple[Array, tuple]:
    """Weights and faces. A ``start`` says that an earlier rule had finite weights."""
    program = rule.program
    if start is None:
        fit, is_fitted = attempt(program, effort)
    else:
        values = [
            program.dual(w, evaluate(program.blocks, w).log_partition) for w in (start, 0 * start)
        ]
        fit = maximise(
            program, replace(effort, max_iterations=200), start * (values[0] >= values[1])
        )
        is_fitted = fit.converged  # type: ignore[assignment]
    if is_fitted:
        return fit.state.w, ()
    try:
        answer = solve_dual(program, effort)
    except Refuted as refuted:
        raise obstacles.examined(integrand, rule, refuted.direction) from None
    return answer.state.w, obstacles.supports(integrand, rule, answer)


def _refined(integrand: Integrand, mesh: Mesh, effort: Effort, lifted: Array | None) -> Found:
    tried = np.zeros(len(integrand.layout.owner), bool) if lifted is None else lifted.copy()
    start, trims, growths, origin = None, 0, 0, _Reach.of(mesh)
    inner = replace(effort, tol=min(effort.tol, 1e-9))
    for _ in range(MOST_ROUNDS):
        rule = rule_on(integrand, mesh, lifted)
        w, faces = _fitted(integrand, rule, inner, start)
        tilt = tilt_of(integrand, rule, w, faces)
        start, weighed = None if faces else w, weigh(mesh, tilt)
        aim = aim_of(effort.tol, weighed, tilt)
        before = mesh
        mesh, weighed = _sharpened(mesh, tilt, weighed, aim)
        outside = ~mesh.active & (weighed.size > NEGLIGIBLE)
        if weighed.size[outside].sum() > 1:
            culprit = _culprit(integrand, mesh, weighed, w, outside)
            force = abs(w) * (weighed.spread[:-1] @ abs(integrand.mixing))
            if culprit is not None and force[culprit] < 1e-3 and not tried[culprit]:
                tried[culprit] = True
                if found := _without(integrand, effort, lifted, culprit):
                    return found
            if weighed.stranded > 1 and _Reach.of(mesh).has_escaped(origin):
                raise obstacles.no_maximiser(integrand, mesh, weighed, culprit)
            mesh, growths = _grown(mesh, tilt, weighed, growths), growths + 1
        elif outside.any():
            mesh = mesh.with_active(mesh.active | outside)
        elif weighed.stranded > max(aim, 1e-11):
            if mesh is before or weighed.stranded > 1e-3:
                raise obstacles.stranded(integrand, mesh, weighed)
        else:
            # Off a face, panels stay, so that the finite problem sees the boundary.
            kept = (weighed.size > NEGLIGIBLE / 100) | (weighed.size == 0) & bool(faces)
            if trims < 4 and weighed.error.max() < 1e-3 and (mesh.active & ~kept).any():
                mesh, trims = mesh.with_active(mesh.active & kept), trims + 1
            elif len(mesh.active) == len(before.active):
                if weighed.error.max() > max(aim, effort.tol / 10):
                    raise obstacles.unsettled(mesh, weighed)
                return Found(rule, w, weighed)
    raise obstacles.unsettled(mesh, weigh(mesh, tilt))


def aim_of(tol: float, weighed: Weighed, tilt: Tilt) -> float:
    """The error allowed to one panel."""
    return max(min(tol, 1e-5) * 1e-3, min(rounding(weighed, tilt.w), 1e-6))


def tilt_of(integrand: Integrand, rule: Rule, w: Array, faces: tuple) -> Tilt:
    """Centred where the mass is, so that large weights multiply small numbers."""
    coefficients, table = integrand.mixing @ w, rule.mesh.table[rule.mesh.active, RULE]
    rows = table[table[..., -1] > -np.inf]
    columns = integrand.columns
    centre = np.zeros(len(coefficients))
    aimed = np.where(coefficients[: len(columns.names)] > 0, columns.lower, columns.upper)
    centre[: len(aimed)] = np.where(np.isfinite(aimed), aimed, 0.0)
    return Tilt(
        coefficients, np.clip(centre, rows[:, :-1].min(axis=0), rows[:, :-1].max(axis=0)), faces
    )


def _sharpened(mesh: Mesh, tilt: Tilt, weighed: Weighed, aim: float) -> tuple[Mesh, Weighed]:
    """A few rounds of splitting for each solve, as the weights are still moving."""
    for _ in range(3):
        count = len(mesh.active)
        finer = mesh.cut_at_breaks(mesh.active & (weighed.size > NEGLIGIBLE), weighed.spread)
        if len(finer.active) == count:
            finer = finer.split(mesh.active & (weighed.error > aim))
        mesh = finer
        if len(mesh.active) == count:
            break
        weighed = weigh(mesh, tilt)
    return mesh, weighed


class _Reach(NamedTuple):
    """How far the active panels go, in x and in the features."""

    width: float
    swings: Array
    is_whole: bool

    @staticmethod
    def of(mesh: Mesh) -> _Reach:
        table = mesh.table[mesh.active]
        swings = np.ptp(table[table[..., -1] > -np.inf][:, :-1], axis=0)
        return _Reach(float(np.ptp(mesh.panels.ends[mesh.active])), swings, bool(mesh.active.all()))

    def has_escaped(self, origin: _Reach) -> bool:
        grown = (self.swings > ESCAPED * origin.swings) & (origin.swings > 0)
        return self.width > origin.width * (1e3 if grown.any() else 1e250)


def _grown(mesh: Mesh, tilt: Tilt, weighed: Weighed, growths: int) -> Mesh:
    """With a wider window, but not so much wider that Newton's method loses its way."""
    limit = GROWTH * weighed.extent[mesh.active].max()
    ends = mesh.panels.ends[mesh.active]
    low, high = ends.min(), ends.max()
    with np.errstate(over="ignore"):
        margin = (high - low) * np.ldexp(1.0, 8 << min(growths, 8))
    for remaining in range(6, -1, -1):
        ends = mesh.panels.ends
        near = (
            (weighed.extent <= limit) & (low - margin <= ends[:, 0]) & (ends[:, 1] <= high + margin)
        )
        run = np.cumsum(~(near | mesh.active))
        active = (near | mesh.active) & np.isin(run, run[mesh.active])
        frontier = ~active & (np.r_[active[1:], False] | np.r_[False, active[:-1]])
        frontier &= weighed.size > NEGLIGIBLE
        is_wider = (active & ~mesh.active & (weighed.size > NEGLIGIBLE)).any()
        if not (remaining and frontier.any()) or (is_wider and remaining < 5):
            break
        mesh = mesh.split(frontier)
        weighed = weigh(mesh, tilt)
    return mesh.with_active(active if (active != mesh.active).any() else ~mesh.active | active)


def _culprit(
    integrand: Integrand, mesh: Mesh, weighed: Weighed, w: Array, outside: Array
) -> int | None:
    """The feature that does most to raise the density where it has most mass outside."""
    table = mesh.table[outside & (weighed.size >= weighed.size[outside].max() / 1e6)]
    rows = table[table[..., -1] > -np.inf][:, :-1]
    gains = ((rows - weighed.mean[:-1]) @ integrand.mixing * w).max(axis=0)
    return int(gains.argmax()) if gains.max(initial=0) > 100 else None


def _without(
    integrand: Integrand, effort: Effort, lifted: Array | None, column: int
) -> Found | None:
    """The optimum without one constraint, if it meets that one too.

    The normal meets ``E(x³) = 0`` with a weight of exactly zero. Any other, however small, would
    make one tail rise.
    """
    lifted = (np.arange(len(integrand.layout.owner)) == column) | (
        False if lifted is None else lifted
    )
    try:
        found = search(integrand, effort, lifted)
    except SolveError:
        return None
    layout, weighed = integrand.layout, found.weighed
    moments = weighed.mean[:-1] @ integrand.mixing
    miss = abs(np.clip(moments, layout.lower, layout.upper) - moments)
    is_met = miss <= effort.tol / 2 * (weighed.spread[:-1] @ abs(integrand.mixing))
    return found if is_met[column] else None
