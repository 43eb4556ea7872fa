"""Solve the primal under raw constraints, refine the answer, and verify it.

The raw constraints' multipliers put a price on each cell, which tilts the closed form:
P ∝ prior·exp(w·f + t). So the optimality conditions fall into two halves. P solves the declared
problem under the tilted prior, which the usual checks show. And P and the multipliers meet the raw
constraints' own conditions: feasibility, dual feasibility and complementary slackness.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ...core.arrays import Array
from ...core.blocks import Block
from ...core.certificate import certify
from ...core.checks import Check
from ...core.errors import SolveError
from ...core.exponential import evaluate, log_probabilities
from ...core.program import Program
from ..answer import Answer, ConicAnswer
from ..conic import SETTINGS, ratio_box, run
from ..dual import finish, solve_dual
from ..facial import Chain
from ..newton import Effort, maximise
from ..presolve import explicit
from ..primal import conic_checks, read, solve_primal
from .compiled import Raw
from .joint import Joint
from .system import Point, System
from .verdicts import ZERO, Exposure, NoDistribution, conflict, exposure

RAW_TOLERANCE = 1e-7  # what an interior-point method can be held to
TINY = 1e-14  # smaller probabilities come from the closed form alone
UNBOUNDED = 1e4  # a multiplier this large, in standard units, is probably diverging
NEWTON_STEPS = 12


def solve_raw(
    program: Program,
    subject_to: Callable[[Any], Any],
    solver: str,
    options: Mapping[str, Any],
    effort: Effort,
) -> Answer:
    """Raises ``Refuted`` or ``RawConflict`` where the constraints conflict."""
    shape = (program.length, program.labels) if program.labels else (program.length,)
    raw = Raw.of(subject_to, shape)
    if not raw.named:
        return solve_primal(program, solver, options, effort)
    if program.blocks.reduce(lambda block: (block.group_mass == 0).any(), any):
        raise ValueError(
            "subject_to cannot take samples of zero weight: nothing would decide their "
            "probabilities. Drop those rows."
        )
    program, raw = _ratio_bounds_made_raw(program, raw)
    declared = solve_dual(program, effort)
    smaller, exposures = declared.program, []
    try:
        while found := exposure(smaller, raw):
            smaller = _tilted(smaller, np.where(found.cells, -np.inf, 0.0))
            exposures.append(found)
    except NoDistribution:
        raise conflict(program, raw) or SolveError(
            "subject_to leaves so little room that its feasibility cannot be decided."
        ) from None
    chain, trouble = Chain((smaller,), declared.faces), SolveError()
    for settings in SETTINGS.get(solver, [{}]):
        try:
            answer = _solved(chain, raw, solver, {**settings, **options}, effort)
            return _at_the_limit(answer, raw, exposures).verified()
        except SolveError as error:
            trouble = error
    raise trouble


def _ratio_bounds_made_raw(program: Program, raw: Raw) -> tuple[Program, Raw]:
    """They are relative to the prior, so they would move with a tilt."""
    if not program.ratio_bounds:
        return program, raw
    cells = explicit(program)
    box = ratio_box(cells, raw.p[np.flatnonzero(cells.kept)])
    blocks = program.blocks.transform(lambda block: replace(block, ratio_bounds=None))
    free = replace(program, blocks=blocks, ratio_bounds=None)
    return free, replace(raw, named={"ratio_bounds": box, **raw.named})


def _tilted(program: Program, tilt: Array) -> Program:
    def log_prior(block: Block) -> Array:
        prior = 0.0 if block.log_prior is None else block.grid(block.log_prior)
        return prior + block.grid(tilt[block.span])

    return replace(program, blocks=program.blocks.with_log_prior(log_prior))


def _log_closed_form(program: Program, w: Array) -> Array:
    state = evaluate(program.blocks, w)
    return program.blocks.collect(lambda block: block.by_row(log_probabilities(block, state)))


def _own_answer(joint: Joint, solver: str, options: Mapping[str, Any]) -> tuple[ConicAnswer, Array]:
    """The raw constraints act on a copy of p. The dual of the equality that ties it is the tilt."""
    primal, system = joint.primal, joint.raw.system
    x = cp.multiply(system.typical, cp.Variable(system.A.shape[1]))
    tie = primal.p == x[: system.width]
    constraints = [*primal.constraints, tie, *system.by_cone(system.b - system.A @ x)]
    own = read(primal, joint.undo, run(primal.objective(solver), constraints, solver, options))
    return own, joint.cells.spread(-tie.dual_value / joint.cells.mass)


def _newton_step(joint: Joint, log_p: Array) -> Point:
    """The optimum of the entropy's quadratic model at p, under all the constraints."""
    system, cells, p = joint.system, joint.cells, np.exp(log_p)
    free, misses = np.zeros(joint.raw.system.auxiliaries), joint.declared.units.columns[len(p) :]
    start = np.r_[p, free, 0 * misses]
    # In these units a cell's curvature is one, in an objective that is a sum and not a mean.
    units = np.r_[np.sqrt(np.maximum(p, TINY) / cells.mass), free, 1 / misses] / np.sqrt(len(p))
    curvature = 1.0 * (units > 0)
    units[units == 0] = 1
    slope = np.r_[len(p) * cells.mass * (log_p - cells.log_prior), free, 0 * misses]
    A, b = system.A @ sparse.diags_array(units), system.b - system.A @ start
    step, y = replace(system, A=A, b=b, unit=1.0).minimise(slope * units, curvature)
    return Point(start + units * step, y / len(p))


def _refined(program: Program, joint: Joint, log_p: Array, tol: float) -> Point:
    """Newton's method on the primal, until the closed form at its multipliers stops improving."""
    cells = joint.cells
    tried: list[tuple[float, Point]] = []
    for _ in range(NEWTON_STEPS):
        point = _newton_step(joint, log_p)
        tilted = _tilted(program, joint.tilt(point.y))
        log_closed = _log_closed_form(tilted, joint.weights(point.y))[cells.kept]
        closed, stepped = np.exp(log_closed), point.x[: len(log_p)]
        log_p = np.minimum(log_closed, np.maximum(log_p, np.log(TINY)))
        np.log(stepped, out=log_p, where=stepped > TINY)
        checks = raw_checks(joint.raw.system, joint.raw_part(point, closed), tol)
        error = max(cells.mass @ abs(closed - stepped), *(check.value for check in checks))
        least = min((before for before, _ in tried), default=np.inf)
        tried.append((error, point))
        if error < 1e-2 * tol or (error > least / 2 and least < RAW_TOLERANCE / 10):
            break
    return min(tried, key=lambda entry: entry[0])[1]


def raw_checks(system: System, point: Point, tol: float) -> list[Check]:
    """The optimality conditions of the raw constraints, by arithmetic alone."""
    tol, force = max(tol, RAW_TOLERANCE), np.max(abs(point.y), initial=1 / system.width)
    rounding = min(system.rounding(*point), 100 * tol)
    return [
        Check("raw constraints", system.violation(point.x), tol),
        Check("raw duals", system.dual_violation(point.y) / force, tol),
        Check("raw slackness", system.complementarity(*point), tol + rounding),
    ]


def _solved(
    chain: Chain, raw: Raw, solver: str, options: Mapping[str, Any], effort: Effort
) -> Answer:
    program, joint = chain.program, Joint.of(chain.program, raw)
    cells, system = joint.cells, joint.raw.system
    own, own_tilt = _own_answer(joint, solver, options)
    first = _tilted(program, own_tilt)
    point = _refined(program, joint, _log_closed_form(first, own.w)[cells.kept], effort.tol)
    tilt = joint.tilt(point.y)
    tilted = _tilted(program, tilt)
    fit = maximise(tilted, effort, joint.weights(point.y))
    proof = certify(tilted, fit.state)
    answer = finish(Chain((tilted,), chain.faces), fit, proof if proof.holds else None, effort)
    p = answer.probabilities()[cells.kept]
    point = joint.raw_part(point, p)
    joint.raw.unpack(point)  # users read their own variables after the solve
    closed, log_z, _ = conic_checks(first, own, answer.state)
    moved = cells.mass @ abs(own.probabilities[cells.kept] - p) / 2
    # The bound on the distance is for the tilted problem alone, so it is not reported.
    checks = [check for check in answer.checks if check.name != "distance to optimum"]
    checks += [closed, log_z, Check("refinement", moved, closed.tolerance)]
    own_checks = raw_checks(system, point, effort.tol)
    if not all(check.ok for check in own_checks) and abs(point.y).max() > UNBOUNDED:
        duals = raw.duals()
        worst = max(duals, key=lambda name: sum(abs(values).sum() for values in duals[name]))
        raise SolveError(
            f'subject_to: no answer verified, and the dual value of "{worst}" is huge, as when a '
            "constraint can only just be met. Loosen it slightly, or say what it forces with ==."
        )
    divergence = answer.measured.divergence + cells.mass @ (p * tilt[cells.kept])
    return replace(
        answer,
        checks=(*checks, *own_checks),
        certificate=None,
        gap=answer.gap + float(point.y @ (system.b - system.A @ point.x)),
        measured=answer.measured._replace(divergence=divergence),
        solver=solver,
        conic=own,
        raw_duals=raw.duals(),
    )


def _at_the_limit(answer: Answer, raw: Raw, exposures: list[Exposure]) -> Answer:
    """A multiplier that forces a zero is infinite. An earlier face outruns a later one."""
    signs, duals = np.zeros(answer.program.count), answer.raw_duals
    for found in reversed(exposures):
        signs = np.where(found.weights != 0, np.sign(found.weights), signs)
        duals = {
            name: [
                np.where(way != 0, np.copysign(np.inf, way.real), value)
                for way, value in zip(found.duals[name], values, strict=True)
            ]
            for name, values in duals.items()
        }
    signs = np.where(answer.diverging != 0, answer.diverging, signs)
    proofs = [Check("raw zeros", max(e.most for e in exposures), ZERO)] if exposures else []
    return answer.with_checks(
        proofs,
        diverging=signs,
        redundant=answer.redundant & (signs == 0),
        is_boundary=answer.is_boundary or bool(exposures),
        raw_duals=raw.shaped(duals),
    )
