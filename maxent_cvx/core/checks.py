"""The optimality conditions, evaluated on a distribution and weights from any source."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import EPS, Array
from .blocks import Block, total
from .exponential import State, closed_form, probabilities, softmax
from .program import Program


class Check(NamedTuple):
    name: str
    value: float
    tolerance: float

    @property
    def ok(self) -> bool:
        return bool(self.value <= self.tolerance)


class Audit(NamedTuple):
    """What one pass measures of a distribution."""

    least: float
    normalisation: float  # the worst error in a group's sum
    ratio_excess: float  # beyond the ratio bounds
    stray: float  # the most on a cell whose prior is zero
    moments: Array
    entropy: float
    divergence: float  # from the prior as it is stored: −entropy where there is none
    distance: float  # total variation from P_w
    log_partition: float  # A(w), as the sums of this pass give it
    probabilities: Array | None  # the very numbers measured, of a distribution's P_w in memory


def audit(program: Program, state: State, given: Array | None = None) -> Audit:
    """Measure ``given``, an array by row, or else P_w as users receive it."""

    has_labels = bool(program.labels)
    is_kept = given is None and not has_labels and program.blocks.is_local
    kept = np.empty(program.length) if is_kept else None

    def local(block: Block) -> tuple[Array, tuple]:
        mass, distance = block.group_mass, 0.0
        p, log_z = (
            softmax(block, state.w) if has_labels else (probabilities(block, state), np.zeros(1))
        )
        if kept is not None:
            kept[block.span] = block.by_row(p)
        if given is not None:
            closed, p = p, block.grid(given[block.span])
            distance = float(abs(p - closed).sum(axis=0) @ mass) / 2
        sums, q = p.sum(axis=0), p * mass
        entropy = -float(np.vdot(q, np.log(np.maximum(p, 1e-300))))
        divergence, excess, stray = -entropy, 0.0, 0.0
        if block.log_prior is not None:
            log_prior, allowed = block.grid(block.log_prior), block.allowed
            divergence -= float(np.vdot(q, np.where(allowed, log_prior, 0)))
            if given is not None:
                stray = np.max(abs(p), where=~allowed, initial=0)
            if block.ratio_bounds:
                ratios = p[allowed] / np.exp(log_prior[allowed])
                excess = abs(np.clip(ratios, *block.ratio_bounds) - ratios).max()
        worst = np.array([-p.min(), abs(sums - 1).max(), excess, stray])
        return worst, (
            sums[0],
            block.features.moments(q),
            entropy,
            divergence,
            distance,
            (mass * log_z).sum(),
        )

    def merge(parts: list[tuple[Array, tuple]]) -> tuple[Array, tuple]:
        return np.max([part[0] for part in parts], axis=0), total([part[1] for part in parts])

    (negative, off, *others), (whole, *sums) = program.blocks.reduce(local, merge)
    if not has_labels:
        sums[-1] = state.log_partition
    return Audit(-negative, off if program.labels else abs(whole - 1), *others, *[*sums, kept])


def score_rounding(program: Program, w: Array) -> float:
    """The relative error that float64 leaves in P_w, which no tolerance can go below."""
    return min(4 * EPS * (8 + float(abs(w) @ program.magnitude) + program.prior_span), 1e-6)


def miss(program: Program, residual: Array) -> Array:
    """A residual in standard deviations, less what the rounding of targets explains."""
    return np.maximum(abs(residual) - program.slop, 0) / program.scale


def duality_gap(program: Program, state: State, measured: Audit) -> float:
    primal = measured.divergence + program.penalty(measured.moments)
    return primal - program.dual(state.w, state.log_partition)


def feasibility_checks(program: Program, measured: Audit, tol: float, pull: Array) -> list[Check]:
    worst = np.max(miss(program, program.violation(pull)), initial=0)
    checks = [
        Check("normalisation", measured.normalisation, tol),
        Check("non-negativity", max(-measured.least, 0.0) + 0.0, tol),
        Check("moments", float(worst), tol),
    ]
    if program.ratio_bounds:
        checks.append(Check("ratio bounds", measured.ratio_excess, tol))
    return checks


def optimality_checks(program: Program, state: State, measured: Audit, tol: float) -> list[Check]:
    """Primal feasibility, dual feasibility, complementary slackness and the gap."""
    w = state.w
    tol += score_rounding(program, w)
    pull = measured.moments + program.softness * w
    force = abs(w) * program.scale
    bound = np.where(w > 0, program.lower, program.upper)
    unbounded = np.isinf(bound)
    slack = np.where(program.equal | unbounded, 0.0, miss(program, bound - np.clip(
        pull, program.lower, program.upper
    )))  # fmt: skip
    # A weight of the wrong sign sends ψ to −inf; it is reported once, as a sign.
    signed = state._replace(w=np.where(unbounded, 0.0, w))
    gap = abs(duality_gap(program, signed, measured))
    gap -= program.penalty(pull)  # which the check of the moments has judged already
    return [
        *feasibility_checks(program, measured, tol, pull),
        Check("weight signs", float(np.max(force * unbounded, initial=0)), tol),
        Check("complementary slackness", float(np.max(np.minimum(force, slack), initial=0)), tol),
        Check("duality gap", max(gap, 0.0), tol * (1 + force.sum()) + abs(w) @ program.slop),
    ]


def distance_between(
    program: Program, first: Callable[[Block], Array], second: Callable[[Block], Array]
) -> float:
    """Total variation within groups, averaged by their mass."""
    return program.blocks.reduce(
        lambda block: float(abs(first(block) - second(block)).sum(axis=0) @ block.group_mass) / 2
    )


def distance_between_fits(first: tuple[Program, State], second: tuple[Program, State]) -> float:
    """The same for two fits of the same rows, which may lie on different faces."""
    return audit(*first, np.asarray(closed_form(second[0].blocks, second[1]))).distance
