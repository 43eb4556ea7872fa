"""From a density's constraints to a quadrature rule on which the answer has stopped changing.

The density is solved as a finite problem on the nodes of the *active* panels. Its closed form is
then weighed on every panel: those with a large error are split, those outside that hold mass become
active, and those inside that hold none are dropped.

Where the closed form rises without limit outside, the feature that makes it rise is lifted. If the
optimum without it meets it too, that is the answer: the normal meets ``E(x³) = 0`` with a weight of
exactly zero. If not, and the feature outgrows everything else in the direction that its target
needs, then a vanishing mass far out can meet it at a vanishing cost in entropy, so no maximiser
exists. Failing both, the active window grows until the tail turns down or has plainly escaped.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import SolveError, Undecided
from ...core.integration.landmarks import peaks
from ...core.integration.quadrature import NEGLIGIBLE, Mesh, Weighed, rounding, weigh
from ...core.integration.windows import Reach, widened
from ...core.program import Program
from ...solvers.dual import solve_dual
from ...solvers.facial import Refuted
from ...solvers.newton import Effort, maximise
from . import obstacles
from .integrand import Faces, Integrand, Tilt
from .rules import Rule, Start, first_marks, first_mesh, rule_on, tilt_of

MOST_ROUNDS = 60
MOST_RESTARTS = 30
MOST_TRIMS = 4  # for a panel that is dropped may be needed again


class Found(NamedTuple):
    rule: Rule
    tilt: Tilt
    weighed: Weighed
    program: Program  # the rule's, in the density's own units


def search(integrand: Integrand, effort: Effort, lifted: Array | None = None) -> Found:
    """Raises ``InfeasibleError``, or ``SolveError`` where no maximiser is found."""
    marks, anchors = first_marks(integrand)
    lifted = np.zeros(integrand.mixing.shape[1], bool) if lifted is None else lifted
    for _ in range(MOST_RESTARTS):
        try:
            return _refined(integrand, first_mesh(integrand, marks, anchors), effort, lifted)
        except obstacles.Unreached as unreached:
            marks = np.r_[marks, unreached.marks]
    raise obstacles.too_close()


def aim_of(tol: float, weighed: Weighed, tilt: Tilt) -> float:
    """The error allowed to one panel."""
    return max(min(tol, 1e-4) * 1e-3, min(rounding(weighed, tilt.w), 1e-6))


def _refined(integrand: Integrand, mesh: Mesh, effort: Effort, lifted: Array) -> Found:
    start, tried, trims, growths, origin = None, lifted.copy(), 0, 0, Reach.of(mesh)
    rising: Weighed | None = None
    outgrowing = obstacles.outgrowing(integrand, lifted)
    is_held = obstacles.can_hold(integrand, outgrowing)
    for _ in range(MOST_ROUNDS):
        rule = rule_on(integrand, mesh, lifted)
        if not (fit := _fitted(integrand, rule, effort, start)):
            raise obstacles.escaped(integrand, rising, is_held) if rising else obstacles.too_close()
        w, faces = fit
        tilt = tilt_of(integrand, w, faces)
        weighed = weigh(mesh, tilt)
        aim = aim_of(effort.tol, weighed, tilt)
        start = None if faces else Start.of(rule, w)
        mesh, weighed = _sharpened(mesh, tilt, weighed, aim)
        outside = ~mesh.active & (weighed.size > NEGLIGIBLE)
        if weighed.size[outside].sum() > 1:
            culprit = _culprit(integrand, mesh, weighed, w, outside) & ~tried
            is_slight = abs(w) * integrand.spreads(weighed) < 1e-3
            if (culprit & (is_slight | outgrowing.any(axis=0))).any():
                tried |= culprit
                if found := _without(integrand, effort, lifted, culprit):
                    return found
            if weighed.stranded > 1 and not is_held and Reach.of(mesh).has_escaped(origin):
                raise obstacles.escaped(integrand, weighed)
            rising = weighed if weighed.stranded > 1 and growths > 1 else rising
            mesh, growths = widened(mesh, tilt, weighed, growths), growths + 1
            continue
        # Off a face, panels stay, so that the finite problem sees the boundary.
        kept = (weighed.size > NEGLIGIBLE / 100) | ((weighed.size == 0) & bool(faces))
        is_settled = len(mesh.active) == len(rule.mesh.active)
        rising = rising if is_held else None
        if outside.any():
            mesh = mesh.with_active(mesh.active | outside)
        elif weighed.stranded > max(aim, 1e-11) and (is_settled or weighed.stranded > 1e-3):
            raise obstacles.stranded(integrand, weighed)
        elif trims < MOST_TRIMS and weighed.error.max() < 1e-3 and (mesh.active & ~kept).any():
            mesh, trims = mesh.with_active(mesh.active & kept), trims + 1
        elif is_settled:
            if weighed.error.max() > max(aim, effort.tol / 10):
                break
            _check_peaks(integrand, mesh, tilt, weighed)
            fragile = _fragile(integrand, mesh, tilt, weighed, w) & ~lifted
            relaxed = _without(integrand, effort, lifted, fragile) if fragile.any() else None
            program = start.in_own_units(rule) if start else rule.program
            return relaxed or Found(rule, tilt, weighed, program)
    raise obstacles.unsettled(integrand, mesh, weigh(mesh, tilt))


def _fitted(
    integrand: Integrand, rule: Rule, effort: Effort, start: Start | None
) -> tuple[Array, Faces] | None:
    """Weights and faces. A ``start`` shows that finite weights exist, so no verdict is needed."""
    program, effort = rule.program, replace(effort, tol=min(effort.tol, 1e-9), max_iterations=300)
    if start is None:
        try:
            answer = solve_dual(program, effort)
        except Refuted as refuted:
            raise obstacles.examined(integrand, rule, refuted.direction) from None
        except Undecided:
            return None
        return answer.state.w, obstacles.supports(integrand, rule, answer)
    fit = maximise(start.in_own_units(rule), effort, start.backed_off(rule))
    if not fit.converged:
        fit = maximise(program, effort)
    return (fit.state.w, ()) if fit.converged else None


def _sharpened(mesh: Mesh, tilt: Tilt, weighed: Weighed, aim: float) -> tuple[Mesh, Weighed]:
    """Only a few rounds of splitting for each solve, as the weights are still moving."""
    for _ in range(3):
        count = len(mesh.active)
        mesh = mesh.cut_at_breaks(mesh.active & (weighed.size > NEGLIGIBLE), weighed.spread)
        if len(mesh.active) == count:
            mesh = mesh.split(mesh.active & (weighed.error > aim))
        if len(mesh.active) == count:
            break
        weighed = weigh(mesh, tilt)
    return mesh, weighed


def _culprit(integrand: Integrand, mesh: Mesh, weighed: Weighed, w: Array, outside: Array) -> Array:
    """As a mask, the feature that does most to raise the density where it is greatest outside."""
    worst = outside & (weighed.size >= weighed.size[outside].max() / 1e6)
    rows = mesh.table[worst[:, None] & mesh.usable][:, :-1]
    gains = ((rows - weighed.mean[:-1]) @ integrand.mixing * w).max(axis=0)
    return (gains == gains.max(initial=0)) & (gains > 100)


def _fragile(integrand: Integrand, mesh: Mesh, tilt: Tilt, weighed: Weighed, w: Array) -> Array:
    """Weights that are zero to within error, where the other sign would make a tail rise."""
    spreads, outside = integrand.spreads(weighed), ~mesh.active[:, None] & mesh.usable
    rows = mesh.table[outside]
    with np.errstate(all="ignore"):
        logs = tilt(rows) + mesh.log_weights[outside] - weighed.log_total
        lifts = 1e-9 * abs((rows[:, :-1] - weighed.mean[:-1]) @ integrand.mixing) / spreads
    is_near_zero = (abs(w) * spreads < 1e-7) & (
        (w != 0) | (integrand.layout.lower == integrand.layout.upper)
    )
    return is_near_zero & (logs[:, None] + lifts > 0).any(axis=0)


def _without(integrand: Integrand, effort: Effort, lifted: Array, more: Array) -> Found | None:
    """The optimum without some more constraints, if it meets those too."""
    try:
        found = search(integrand, effort, lifted | more)
    except SolveError:
        return None
    layout, moments = integrand.layout, found.weighed.mean[:-1] @ integrand.mixing
    needed = (np.clip(moments, layout.lower, layout.upper) - moments) * more
    misses = abs(needed) / integrand.spreads(found.weighed)
    if misses.max() <= max(effort.tol / 2, min(rounding(found.weighed, found.tilt.w), 1e-6)):
        return found
    if more.sum() == 1:
        obstacles.check_attained(integrand, lifted, int(more.argmax()), needed, moments)
    return None


def _check_peaks(integrand: Integrand, mesh: Mesh, tilt: Tilt, weighed: Weighed) -> None:
    """A far mode may be so narrow that no node of its panel sees it."""

    def logs(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return tilt(integrand.raw(x))[:, None] - weighed.log_total

    with np.errstate(all="ignore"):
        x = peaks(logs, integrand.grid, tilt(integrand.seen)[:, None], both=False)
        x = np.setdiff1d(x, mesh.panels.anchor)
        if not len(x):
            return
        owner, heights = mesh.panels.locate(x), logs(x)[:, 0]
        # The panels on either side count too, for a peak may be at a panel's end.
        tops = np.where(mesh.usable, tilt(mesh.table), -np.inf).max(axis=1)
        seen = tops.take(owner + np.c_[[-1, 0, 1]], mode="clip").max(axis=0)
        most = heights + np.log(np.ptp(mesh.panels.ends[owner], axis=1) * weighed.extent[owner])
    is_missed = (heights > seen - weighed.log_total + 3) & (most > np.log(NEGLIGIBLE))
    if is_missed.any():
        raise obstacles.Unreached(x[is_missed])
