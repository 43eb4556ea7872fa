"""A quadrature rule as a finite problem: its nodes are outcomes, and its weights are the prior."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, ratio
from ...core.errors import SolveError
from ...core.integration.landmarks import landmarks
from ...core.integration.panels import graded
from ...core.integration.quadrature import RULE, Mesh
from ...core.program import Program
from ..declared import Declared
from .integrand import Faces, Integrand, Tilt


class Rule(NamedTuple):
    """The finite problem on a mesh's active panels."""

    mesh: Mesh
    declared: Declared
    log_scale: float  # what was taken from the log prior masses to make them sum to one
    program: Program  # without any constraints that were lifted

    @property
    def log_masses(self) -> Array:
        return np.asarray(self.declared.rows.log_prior) + self.log_scale


def first_marks(integrand: Integrand) -> tuple[Array, Array]:
    """Points that the mass must lie among; and points where a function turns."""
    columns, table = integrand.columns, integrand.seen[:, :-1]
    lower, upper = np.full((2, table.shape[1]), np.nan)
    lower[: len(columns.names)], upper[: len(columns.names)] = columns.lower, columns.upper

    def found(levels: Array) -> tuple[Array, Array]:
        return landmarks(integrand.reader, integrand.grid, table, levels)

    marks, turns = found(np.where(lower == upper, lower, np.nan))
    if (lower < upper).any():
        bounds = np.concatenate(
            [found(np.where(lower < upper, b, np.nan))[0] for b in (lower, upper)]
        )
        # A bound may be slack and far off, so it places the mass only if nothing else does.
        marks, turns = (marks, np.r_[turns, bounds]) if len(marks) else (bounds, turns)
    return np.r_[marks, integrand.prior.marks], np.r_[turns, integrand.prior.anchors]


def first_mesh(integrand: Integrand, marks: Array, anchors: Array) -> Mesh:
    """Active around the marks, for a mean lies among the values that it is the mean of."""
    panels = graded(integrand.interval.lower, integrand.interval.upper, np.r_[anchors, marks])
    low, high = (marks.min(), marks.max()) if len(marks) else panels.anchor[[0, -1]]
    others = abs(panels.anchor[panels.anchor != low] - low)
    width = high - low or (others.min() if len(others) else max(abs(low), 1.0))
    window = np.array([low - 2 * width, high + 2 * width])
    panels = panels.cut(window)[0]
    mesh = Mesh.of(integrand, panels, (window[0] <= panels.middles) & (panels.middles <= window[1]))
    usable = np.asarray(mesh.usable[:, RULE].any(axis=1))
    return mesh if (usable & mesh.active).any() else mesh.with_active(usable)


def rule_on(integrand: Integrand, mesh: Mesh, lifted: Array | None = None) -> Rule:
    used = mesh.active[:, None] & mesh.usable[:, RULE]
    if not used.any():
        raise SolveError("The features and the prior are usable together on no stretch of x.")
    table = mesh.table[:, RULE][used]
    logs = table[:, -1] + mesh.log_weights[:, RULE][used]
    scale = float(np.logaddexp.reduce(logs))
    declared = integrand.finite(mesh.points[:, RULE][used], table, logs - scale)
    program = declared.program if lifted is None else declared.program.keeping(~lifted)
    return Rule(mesh, declared, scale, program)


def first_rule(integrand: Integrand) -> Rule:
    return rule_on(integrand, first_mesh(integrand, *first_marks(integrand)))


class Start(NamedTuple):
    """Weights that solve one rule, and what they make of each feature there."""

    w: Array
    mean: Array
    spread: Array  # the mean absolute deviation; 0 for a constant
    log_z: float  # with the features less their means

    @staticmethod
    def of(rule: Rule, w: Array) -> Start:
        table = rule.declared.layout.features.table
        logs = rule.log_masses + (table - table[0]) @ w
        p = np.exp(logs - np.logaddexp.reduce(logs))
        deviations = table - (mean := p @ table / p.sum())
        spread = p @ abs(deviations)
        log_z = float(np.logaddexp.reduce(rule.log_masses + deviations @ w))
        return Start(w, mean, np.where(spread > 1e-14 * abs(mean) + 1e-140, spread, 0.0), log_z)

    def in_own_units(self, rule: Rule) -> Program:
        """Measured under the density. Over equally likely nodes, the far ones would dominate."""
        program, size = rule.program, abs(self.mean - rule.declared.centring.shift(self.w))
        return replace(
            program,
            scale=np.where(self.spread > 0, self.spread, program.scale),
            magnitude=np.where(self.spread > 0, size + self.spread, program.magnitude),
        )

    def backed_off(self, rule: Rule) -> Array:
        """The weights, lowered wherever a node of a new rule would take over a moment.

        Newton's method comes down from such an overshoot by only a nat a step.
        """
        deviations, w = rule.declared.layout.features.table - self.mean, self.w.copy()
        sizes = ratio(abs(deviations), self.spread)
        logs = rule.log_masses + deviations @ w - self.log_z + np.log(sizes.max(axis=1, initial=1))
        for _ in range(20):
            node = logs.argmax()
            # A weight may move away from zero only on a side where its feature has a bound.
            is_bounded = np.isfinite(
                np.where(deviations[node] > 0, rule.program.upper, rule.program.lower)
            )
            reach = sizes[node] * (is_bounded | (w != 0))
            if logs[node] < 1 or reach.max(initial=0) < 30:
                break
            column = reach.argmax()
            step = -logs[node] / deviations[node, column]
            w[column] += step
            logs += step * deviations[:, column]
        return w


def tilt_of(integrand: Integrand, w: Array, faces: Faces = ()) -> Tilt:
    """Centred on the targets, so that large weights multiply small numbers."""
    columns, coefficients = integrand.columns, integrand.mixing @ w
    count, centre = len(columns.names), np.zeros(len(coefficients))
    aimed = np.where(coefficients[:count] > 0, columns.lower, columns.upper)
    centre[:count] = np.where(np.isfinite(aimed), aimed, 0.0)
    centre[list(columns.conditions)] = 0
    return Tilt(coefficients, centre, faces)
