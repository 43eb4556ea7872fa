"""Anybody's weights or density, put to the optimality conditions by integration."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.checks import Check
from ...core.program import Program
from ..verification import Report, diverging
from .integrals import in_users_units, measured
from .integrand import Faces, Integrand
from .log_density import LogDensity, located
from .rules import tilt_of

if TYPE_CHECKING:
    from .solution import DensitySolution


class Candidate(NamedTuple):
    """Weights, with their closed form and their value in the dual."""

    w: Array
    density: LogDensity
    dual: float
    is_limit: bool


def candidate_at(
    integrand: Integrand, program: Program, w: Array, optimum: Callable[[], DensitySolution]
) -> Candidate:
    """Infinite weights stand for the problem's own limit."""
    faces: Faces = ()
    if not np.isfinite(w).all():
        best = optimum()
        if not np.array_equal(np.sign(w) * np.isinf(w), diverging(best._declared, best._answer)):
            raise ValueError(
                "weights: an infinite weight has a meaning only where this problem's own solution "
                "has the same one."
            )
        w, faces = np.where(np.isinf(w), best._answer.state.w, w), best._tilt.faces
    tilt = tilt_of(integrand, w, faces)

    def function(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return tilt(integrand.raw(x))

    density = located(function, integrand.grid, integrand.interval)
    log_z = density.log_total + float(tilt.w @ tilt.centre)
    return Candidate(w, density, in_users_units(integrand, program).dual(w, log_z), bool(faces))


def lagrangian_of(integrand: Integrand, program: Program, density: LogDensity, w: Array) -> float:
    if not abs(density.log_total) <= 1e-6:
        raise ValueError(f"p: a density must integrate to one; got {np.exp(density.log_total):g}.")
    own = measured(integrand, density, None)
    if own is None:
        return np.inf
    return own.divergence + in_users_units(integrand, program).dual(w, float(w @ own.moments))


def judged(
    integrand: Integrand,
    program: Program,
    density: LogDensity | None,
    candidate: Candidate | None,
    best: Candidate,
    tol: float,
) -> Report:
    """The conditions that the given parts allow, and the distance to the optimum."""
    program, checks = in_users_units(integrand, program), []
    w, dual = (candidate or best).w, (candidate or best).dual
    if density:
        checks.append(Check("normalisation", abs(float(np.expm1(density.log_total))), tol))
    own = measured(integrand, density or (candidate or best).density, best.density)
    if own is None or (candidate and not candidate.density.is_proper):
        note = "The mass, a moment or the divergence from the prior is infinite."
        return Report([*checks, Check("finite integrals", np.inf, 0.0)], np.nan, [note])
    pull = own.moments + program.softness * w
    force = abs(w) * own.spreads
    misses = abs(program.violation(pull)) / own.spreads
    checks.append(Check("moments", float(misses.max(initial=0)), tol))
    gap = own.divergence + program.penalty(own.moments) - dual
    if candidate:
        bound = np.where(w > 0, program.lower, program.upper)
        is_unbounded = np.isinf(bound) & (not candidate.is_limit)
        slack = abs(bound - np.clip(pull, program.lower, program.upper)) / own.spreads
        unpaid = np.minimum(force, slack) * np.isfinite(bound)
        checks += [
            Check("weight signs", float(np.max(force * is_unbounded, initial=0)), tol),
            Check("complementary slackness", float(unpaid.max(initial=0)), tol),
        ]
        if best.is_limit and not candidate.is_limit:
            checks.append(Check("finite weights", np.inf, 0.0))
        if density and (apart := measured(integrand, density, candidate.density)):
            checks.append(Check("closed form", apart.distance, tol))
    checks.append(Check("duality gap", abs(gap), tol * (1 + float(force.sum()))))
    # Pinsker's inequality ties a gap of tol to a distance of about its root.
    return Report([*checks, Check("distance to optimum", own.distance, np.sqrt(tol))], gap)
