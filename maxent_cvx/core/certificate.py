"""A proof that finite weights exist, and a bound on the distance from P_w to the optimum P*.

Take any subset S of the cells (those whose mass underflows are never in it), with H its part of
the covariance, and let r be the residual at w.
With d = H⁻¹r, the correction

    P' = P_w · (1 + (f − μ)·d) on S,    P' = P_w elsewhere

keeps every group's mass and moves the moments by H d = r. If its *reach*, the greatest
|(f − μ)·d|, is below one, P' is positive and exactly feasible. That is Slater's condition, so
finite optimal weights exist. Weak duality between P' and w then gives

    KL(P* ‖ P_w)  ≤  ψ(w*) − ψ(w)  ≤  primal(P') − ψ(w)  ≤  dᵀH d + the penalties' own gaps

and Pinsker's inequality bounds total variation by √(KL / 2). The reach includes the most that
rounding of r could add, so a target that is within rounding of a face is never certified.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg

from .arrays import EPS, Array, column_range, ratio
from .blocks import Block, Blocks, total
from .clipping import CLIP_MARGIN
from .dependence import DENSE_LIMIT, QR_LIMIT, affordable, dependence, restricted
from .exponential import (
    State,
    centred_scores,
    covariance,
    covariance_root,
    evaluate,
    log_probabilities,
    movable,
)
from .iterative import System, probe
from .per_label import PerLabel
from .program import Program
from .sampling import sample_of, width

REACH_LIMIT = 0.5


@dataclass(frozen=True)
class Certificate:
    reach: float
    divergence: float  # an upper bound on KL(P* ‖ P_w)
    sharp: bool = True  # the bound is of second order in the residual

    @property
    def holds(self) -> bool:
        return self.reach <= REACH_LIMIT

    @property
    def distance(self) -> float:
        return float(np.sqrt(max(self.divergence, 0.0) / 2))


FAILED = Certificate(np.inf, np.inf)


def certify(program: Program, state: State, enough: float = 0.0) -> Certificate:
    """Try a sample of the rows, then all of them, then all of them with more care.

    A bound on the divergence that is below ``enough`` is not worth tightening.
    """
    tight = _tight(program, state, enough)
    if tight.sum() > DENSE_LIMIT:
        return _by_iteration(program, state, tight)
    sample = sample_of(program)
    if sample:
        subset = Blocks.of(sample.thinned(max(1000, 20 * min(width(program), tight.sum()))))
        found = _attempt(program, state, tight, subset, careful=False)
        if found.holds:
            return found
    found = _attempt(program, state, tight, program.blocks, careful=False)
    budget = QR_LIMIT / 50 if program.blocks.template.is_sparse else QR_LIMIT  # QR is dense
    if found.holds or program.cells * min(program.count, DENSE_LIMIT) ** 2 > budget:
        return found
    return _attempt(program, state, tight, program.blocks, careful=True)


def _tight(program: Program, state: State, enough: float) -> Array:
    """The features to correct. Penalised ones can do without, for they have no bounds to meet."""
    residual = program.residual(state.w, state.moments)
    tight = program.equal | (state.w != 0) | (residual != 0)
    room = np.minimum(state.moments - program.lower, program.upper - state.moments)
    tight |= room <= program.slop
    if program.count > 100 and residual**2 @ program.half_precision <= enough:
        tight &= program.hard
    return affordable(program, tight)


def _by_iteration(program: Program, state: State, tight: Array) -> Certificate:
    """The same proof without a factor of H. What rounding could add is estimated, from the reach
    of a random residual a hundred times its size."""
    system = System(program.blocks, state, tight, program.softness)
    error = _sum_error(program, state)
    nudge, solved = system.solve(probe(program.blocks, program.count), 1e-5)
    rounding = (
        100 * (error / program.scale)[tight].max() * _correction(program.blocks, state, nudge)[0]
    )
    if not solved or not rounding < 1:
        return FAILED
    residual = program.residual(state.w, state.moments)
    sizes = [np.sqrt(v**2 @ system.inverse_diagonal) for v in (error, residual)]
    step = system.solve(residual, max(1e-8, 0.01 * float(ratio(*sizes)) or 1.0))[0]
    reach, chi_square, move = _correction(program.blocks, state, step)
    moments = state.moments + move
    if program.ratio_bounds or (abs(program.violation(moments)) > program.slop)[program.hard].any():
        return FAILED
    return Certificate(reach + rounding, chi_square + _penalty_gap(program, state.w, moments))


def certify_by_witness(
    program: Program, state: State, flat: Program, witness: State
) -> Certificate:
    """For a prior so steep that H is singular at w, though the solution Q under a flat one is fine.

    A share θ of Q, corrected as above, makes (1 − θ)·P_w + θ·Q' feasible. By convexity its
    divergence from P_w is at most θ times the greatest −log P_w.
    """
    own = certify(flat, witness)
    columns = _corrected(flat, flat.hard & (flat.equal | (state.w != 0)))
    if not own.holds or len(columns) > DENSE_LIMIT:
        return FAILED
    residual = program.residual(state.w, state.moments)
    error = (abs(residual) + _sum_error(program, state))[columns]
    share = 2 * _worst_reach(flat.blocks, witness, columns, error, careful=False)[1]

    def deepest(block: Block) -> float:
        return float(np.max(-log_probabilities(block, state), where=block.live, initial=0))

    bound = share * program.blocks.reduce(deepest, max) + float(abs(state.w) @ abs(residual))
    return Certificate(own.reach, bound, sharp=False) if share < 1 else FAILED


def _sum_error(program: Program, state: State) -> Array:
    return program.target_rounding + 32 * EPS * (program.magnitude + abs(state.moments))


def _corrected(program: Program, tight: Array) -> Array:
    """The features whose residual the correction removes; spare ones follow by themselves."""
    tight = tight.copy()
    tight[dependence(program, tight & program.hard).spare] = False
    return np.flatnonzero(tight)


def _attempt(
    program: Program, state: State, tight: Array, subset: Blocks, careful: bool
) -> Certificate:
    own, share = state, 1.0
    if subset is not program.blocks and not program.labels:
        own = evaluate(subset, state.w)
        share = float(np.exp(own.log_partition - state.log_partition))
    if not share > 1e-100:
        return FAILED
    residual = program.residual(state.w, state.moments)
    for _ in range(3):
        columns = _corrected(program, tight)
        error = (_sum_error(program, state) * program.hard)[columns] / share
        inverse, rounding = _worst_reach(subset, own, columns, error, careful, program, share)
        if not rounding < 1:
            return FAILED
        step = np.zeros(program.count)
        step[columns] = inverse @ (inverse.T @ residual[columns]) / share
        reach, chi_square, move = _correction(subset, own, step)
        if program.ratio_bounds:  # a cell must also stay within its bounds
            reach /= CLIP_MARGIN
        moments = state.moments + share * move
        missed = program.hard & (abs(program.violation(moments)) > program.slop)
        wider = tight | missed
        if not (missed & ~tight).any() or affordable(program, wider).sum() < wider.sum():
            break
        tight = wider
    bound = share * chi_square + _penalty_gap(program, state.w, moments)
    if missed.any():
        return _mixed_with_data(
            program, state, moments, missed, Certificate(reach + rounding, bound)
        )
    return Certificate(reach + rounding, bound)


def _penalty_gap(program: Program, w: Array, moments: Array) -> float:
    """The Fenchel gaps between each weight and its moment, summed without cancellation."""
    miss = program.violation(moments)
    bound = np.where(w > 0, program.lower, np.where(w < 0, program.upper, moments + miss))
    slack = np.maximum(abs(moments + miss - bound) - program.slop, 0)
    pull = np.maximum(abs(miss - program.softness * w) - program.slop, 0)
    return float(abs(w) @ slack + pull**2 @ program.half_precision)


def _gap_of_data(program: Program, state: State) -> float:
    """A bound on primal(data) − ψ(w), and infinity where the data is not feasible."""
    data = program.data_moments
    if data is None or not program.labels or (abs(program.violation(data)) > program.slop).any():
        return np.inf

    def surprise(block: Block) -> float:  # the objective at the data, but for its entropy
        q = block.shares * block.group_mass
        return 0.0 if block.log_prior is None else -q[q > 0] @ block.grid(block.log_prior)[q > 0]

    objective = program.blocks.reduce(surprise) if program.blocks.has_prior else 0.0
    gap = abs(objective - program.dual(state.w, state.log_partition))
    return gap + program.sum_noise * (1 + abs(state.log_partition))


def _mixed_with_data(
    program: Program, state: State, moments: Array, missed: Array, found: Certificate
) -> Certificate:
    """Bounds that the data meets with room to spare are restored by a small share of the data."""
    data, gap = program.data_moments, _gap_of_data(program, state)
    if data is None or gap == np.inf:
        return FAILED
    room = np.minimum(data - program.lower, program.upper - data)[missed]
    if not (room > 0).all():
        return FAILED
    share = float((abs(program.violation(moments))[missed] / room).max())
    return Certificate(found.reach, found.divergence + share * gap, sharp=False)


def tightened_by_data(program: Program, state: State, found: Certificate) -> Certificate:
    """The data is the better witness for a model that all but separates it."""
    return replace(found, divergence=min(found.divergence, _gap_of_data(program, state)))


def _correction(subset: Blocks, state: State, step: Array) -> tuple[float, float, Array]:
    """The reach of a step, its χ² divergence, and how it moves the moments."""

    def local(block: Block) -> tuple[float, float, Array]:
        q, mean = movable(block, state)
        change = centred_scores(block, q, mean, step)
        reach = np.max(abs(change), where=q > 0, initial=0)
        return reach, float(np.vdot(q, change**2)), block.features.moments(q * change)

    def merge(parts: list[tuple[float, float, Array]]) -> tuple[Any, ...]:
        return (max(part[0] for part in parts), *total([part[1:] for part in parts]))

    return subset.reduce(local, merge)


def _worst_reach(
    blocks: Blocks,
    state: State,
    columns: Array,
    error: Array,
    careful: bool,
    program: Program | None = None,
    share: float = 1.0,
) -> tuple[Array, float]:
    """T with T Tᵀ = H⁻¹ on the columns, and the greatest reach of a residual within ±error."""
    if not len(columns):
        return np.zeros((0, 0)), 0.0
    softness = np.zeros(len(columns)) if program is None else program.softness[columns] / share
    blocks, state, where = restricted(blocks, state, columns)
    inverse = inverse_root(blocks, state, where, softness, careful)
    if inverse is None:
        return np.zeros((0, 0)), np.inf
    with np.errstate(all="ignore"):
        if not careful:
            return inverse, float(_spans(blocks)[where] @ abs(inverse @ inverse.T) @ error)

        def sizes(block: Block) -> Array:
            q = movable(block, state)[0]
            return q.T.ravel() @ abs(block.features.deviations(q, None))[:, where]

        if program is not None:  # a rare event's sum is as accurate as it is small
            exact = 32 * EPS * (blocks.reduce(sizes) + abs(state.moments[where]))
            error = np.minimum(error, exact + program.target_rounding[columns])

    def worst(block: Block) -> float:
        q, mean = movable(block, state)
        rows = block.features.deviations(q, mean)[q.T.ravel() > 0][:, where]
        return float(np.max(abs(rows @ inverse @ inverse.T) @ error, initial=0))

    return inverse, blocks.reduce(worst, lambda parts: float(np.max(parts)))


def inverse_root(
    blocks: Blocks, state: State, where: Array, softness: Array, careful: bool
) -> Array | None:
    hessian = covariance(blocks, state)[np.ix_(where, where)] + np.diag(softness)
    if not (np.diag(hessian) > 0).all():
        return None
    # Stiffening a penalised feature only changes how its gap is split, which is counted exactly.
    hessian[np.diag_indices(len(where))] *= 1 + 1e-9 * (softness > 0)
    unit = np.sqrt(np.diag(hessian))
    triangle, failed = linalg.lapack.dpotrf(hessian / np.outer(unit, unit), clean=True)
    if failed or np.diag(triangle).min() < 1e-5:
        if not careful:
            return None
        root = np.vstack([covariance_root(blocks, state)[:, where], np.diag(np.sqrt(softness))])
        triangle = np.linalg.qr(root / unit, mode="r")
        if abs(np.diag(triangle)).min() < 1e-14:
            return None
    return linalg.lapack.dtrtri(triangle)[0] / unit[:, None]


def _spans(blocks: Blocks) -> Array:
    """An upper bound on ``|f − μ|``, by feature."""

    def local(block: Block) -> Array:
        features = block.features
        low, high = column_range(features.table)
        spans = np.maximum(high, 0) - np.minimum(low, 0)
        if isinstance(features, PerLabel):
            spans = np.r_[np.ones(int(features.intercept)), spans]
            return np.tile(spans, features.labels - features.first)
        return 2 * spans  # the mean may lie in another block

    return blocks.reduce(local, lambda parts: np.max(parts, axis=0))
