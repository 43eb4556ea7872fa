"""Integrals: an expectation under a solution, and the measure of anybody's answer."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.checks import Check
from ...core.integration.landmarks import landmarks, scan
from ...core.integration.panels import graded
from ...core.integration.quadrature import (
    HALVES,
    RULE,
    Mesh,
    Weighed,
    guarded,
    last_column,
    resolved,
    rounding,
)
from ...core.program import Program
from .integrand import Integrand, Reader, Tilt
from .log_density import LogDensity
from .rules import first_marks


def watched(reader: Reader, integrand: Integrand, nodes: Array) -> tuple[Array, Array]:
    """Points at which another function has been looked at, and those where it steps or turns."""
    lower, upper = integrand.interval.lower, integrand.interval.upper
    x = np.union1d(
        scan(lower, upper, np.array(reader.hints)), nodes[(lower < nodes) & (nodes < upper)]
    )
    table = reader(x)
    return x, np.concatenate(landmarks(reader, x, table, np.full(table.shape[1], np.nan)))


def expected(reader: Reader, integrand: Integrand, mesh: Mesh, tilt: Tilt, aim: float) -> Weighed:
    """The reader's columns, and then the integrand's, under the density that ``mesh`` resolves."""
    x, spots = watched(reader, integrand, mesh.points[mesh.active, RULE].ravel())
    with np.errstate(all="ignore"):
        reader.check_defined(x[tilt(integrand.raw(x)) > -np.inf])
    interval = integrand.interval
    panels = graded(interval.lower, interval.upper, np.r_[mesh.panels.anchor, spots])
    panels = panels.cut(mesh.panels.ends[mesh.active].ravel())[0]

    def function(at: Array) -> Array:
        table = integrand.raw(at)
        with np.errstate(all="ignore"):  # off a face, the reader need have no value
            table[tilt(table) == -np.inf, -1] = -np.inf
        return guarded(np.c_[reader(at), table])

    return resolved(Mesh.of(function, panels), tilt, aim)[1]


class Measured(NamedTuple):
    """What integration shows of a density, once it is normalised."""

    moments: Array
    spreads: Array
    divergence: float  # from the prior: −entropy where there is none
    distance: float  # total variation from another density


def measured(
    integrand: Integrand, density: LogDensity, other: LogDensity | None
) -> Measured | None:
    """None where a moment or the divergence is not finite."""
    if not density.is_proper:
        return None

    def function(x: Array) -> Array:
        return guarded(np.c_[integrand.raw(x), density(x)])

    interval = integrand.interval
    anchors = np.concatenate([*first_marks(integrand), density.anchors, density.marks])
    mesh = Mesh.of(function, graded(interval.lower, interval.upper, anchors))
    mesh, weighed = resolved(mesh, last_column, 1e-12)
    if not (weighed.stranded < 1e-9 and abs(weighed.log_total) < 1e-6):
        return None
    distance = np.nan
    if other:
        logs = mesh.table[:, HALVES, -1]
        usable = logs > -np.inf
        beside = mesh.values(other.table)[:, HALVES, 0][usable]
        with np.errstate(all="ignore"):
            excess = -np.expm1(np.minimum(np.nan_to_num(beside, nan=-np.inf) - logs[usable], 0))
        distance = float(excess @ np.exp(logs[usable] + mesh.log_weights[:, HALVES][usable]))
    return Measured(
        weighed.mean[:-2] @ integrand.mixing,
        weighed.spread[:-2] @ abs(integrand.mixing),
        float(weighed.mean[-1] - weighed.mean[-2]),
        distance,
    )


def in_users_units(integrand: Integrand, program: Program) -> Program:
    """For its bounds and softness alone, with no centre taken from them."""
    return replace(program, lower=integrand.layout.lower, upper=integrand.layout.upper)


def quadrature_checks(
    integrand: Integrand,
    program: Program,
    w: Array,
    log_z: float,
    tilt: Tilt,
    finer: Weighed,
    tol: float,
) -> list[Check]:
    """The mass and the optimality conditions again, on another rule, in the density's own units."""
    residual = in_users_units(integrand, program).residual(w, finer.mean[:-1] @ integrand.mixing)
    allowed = tol + min(4 * rounding(finer, tilt.w), 1e-6)
    mass = abs(finer.log_total + tilt.w @ tilt.centre - log_z) + finer.stranded
    worst = np.max(abs(residual) / integrand.spreads(finer), initial=0)
    return [
        Check("quadrature: mass", float(mass), allowed),
        Check("quadrature: moments", float(worst), allowed),
    ]
