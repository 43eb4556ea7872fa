"""The conic route with the user's own cvxpy constraints on P.

They act on a copy of p, tied to it by an equality. That equality's dual is a tilt t by cell, and
P ∝ prior·exp(w·f + t). So the answer is verified in two halves: it solves the declared problem
under the tilted prior, and it minimises E(t) over the user's set.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..core.arrays import Array
from ..core.blocks import Block
from ..core.certificate import certify
from ..core.checks import Check
from ..core.errors import SolveError
from ..core.exponential import closed_form, evaluate
from ..core.program import Program
from .answer import Answer
from .conic import SETTINGS, NoPoint, Primal, run
from .dual import finish, solve_dual
from .facial import Chain, RawConflict
from .newton import Effort, maximise
from .presolve import Undo, conditioned
from .primal import conic_checks, read

RAW_TOLERANCE = 1e-7  # what an interior-point method can be held to
TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "time_limit": 120}


@dataclass(frozen=True)
class Raw:
    p: Any
    named: dict[Any, Any]

    @staticmethod
    def of(subject_to: Callable[[Any], Any], shape: tuple[int, ...]) -> "Raw":
        p = cp.Variable(shape, name="p")
        given = subject_to(p)
        if not isinstance(given, Mapping):
            listed = given if isinstance(given, Sequence) else [given]
            given = {f"raw {i + 1}": constraint for i, constraint in enumerate(listed)}
        for name, constraint in given.items():
            if not isinstance(constraint, cp.constraints.constraint.Constraint):
                kind = type(constraint).__name__
                raise TypeError(f'subject_to: "{name}" is a {kind}, not a cvxpy constraint.')
            is_discrete = cp.Problem(cp.Minimize(0), [constraint]).is_mixed_integer()
            if is_discrete or not constraint.is_dcp():
                raise ValueError(
                    f'subject_to: "{name}" is not convex by cvxpy\'s rules (DCP): {constraint}'
                )
        return Raw(p, dict(given))


@dataclass(frozen=True)
class _Joint:
    """The declared primal and the raw constraints, tied."""

    primal: Primal
    undo: Undo
    tie: Any
    rest: list[Any]

    @staticmethod
    def of(program: Program, raw: Raw) -> "_Joint":
        cells, undo = conditioned(program)
        primal, flat = Primal.of(cells), cp.vec(raw.p, order="C")
        dead = np.flatnonzero(~cells.kept)
        rest = [*raw.named.values(), *([flat[dead] == 0] if len(dead) else [])]
        return _Joint(primal, undo, primal.p == flat[np.flatnonzero(cells.kept)], rest)

    @property
    def constraints(self) -> list[Any]:
        return [*self.primal.constraints, self.tie, *self.rest]

    def weights(self) -> Array:
        return self.undo(self.primal.weights(), np.zeros(1))[0]

    def tilt(self) -> Array:
        return self.primal.cells.spread(-self.tie.dual_value / self.primal.cells.mass)


def solve_raw(
    program: Program,
    subject_to: Callable[[Any], Any],
    solver: str,
    options: Mapping[str, Any],
    effort: Effort,
) -> Answer:
    """Raises ``Refuted`` or ``RawConflict`` where the constraints conflict."""
    raw = Raw.of(
        subject_to, (program.length, program.labels) if program.labels else (program.length,)
    )
    declared = solve_dual(program, effort)
    try:
        smaller, diverging = _without_forced_zeros(declared.program, raw)
    except NoPoint as error:
        if "infeasible" not in error.status:
            raise
        raise _conflict(program, raw) from None
    trouble = SolveError()
    for settings in SETTINGS.get(solver, [{}]):
        try:
            answer = _solved(
                Chain((smaller,), declared.faces), raw, solver, {**settings, **options}, effort
            )
            diverging = np.where(declared.diverging != 0, declared.diverging, diverging)
            is_boundary = declared.is_boundary or smaller is not declared.program
            redundant = answer.redundant & (diverging == 0)
            changes = {"diverging": diverging, "is_boundary": is_boundary, "redundant": redundant}
            return replace(answer, **changes).verified()
        except SolveError as error:
            trouble = error
    raise trouble


def _tilted(program: Program, tilt: Array) -> Program:
    def log_prior(block: Block) -> Array:
        prior = 0.0 if block.log_prior is None else block.grid(block.log_prior)
        return prior + block.grid(tilt[block.span])

    return replace(program, blocks=program.blocks.with_log_prior(log_prior))


def _solved(
    chain: Chain, raw: Raw, solver: str, options: Mapping[str, Any], effort: Effort
) -> Answer:
    program = chain.program
    joint = _Joint.of(program, raw)
    primal, cells = joint.primal, joint.primal.cells
    own = read(primal, joint.undo, run(primal.objective, joint.constraints, solver, options))
    tilted = first = _tilted(program, joint.tilt())
    state = evaluate(tilted.blocks, own.w)
    # Newton's method on the primal: entropy's quadratic model, under the same constraints.
    for _ in range(6):
        now = np.maximum(closed_form(tilted.blocks, state)[cells.kept], 1e-300)
        step = cp.Variable(len(now))
        root = np.sqrt(np.maximum(now, 1e-14))
        model = -(cells.mass * (np.log(now) - cells.log_prior) * root) @ step
        model -= cp.sum_squares(cp.multiply(np.sqrt(cells.mass), step)) / 2 + primal.penalty
        moved = primal.p == now + cp.multiply(root, step)
        run(model, [*joint.constraints, moved], "clarabel", TIGHT)
        tilt = joint.tilt()
        tilted = _tilted(program, tilt)
        state = evaluate(tilted.blocks, joint.weights())
        if cells.mass @ step.value**2 < 1e-13:
            break
    fit = maximise(tilted, effort, state.w)
    certificate = certify(tilted, fit.state)
    answer = finish(
        Chain((tilted,), chain.faces), fit, certificate if certificate.holds else None, effort
    )
    p = closed_form(tilted.blocks, answer.state)
    duals = {name: constraint.dual_value for name, constraint in raw.named.items()}
    checks = [*conic_checks(first, own, state)[:2], *_raw_checks(joint, raw, p, tilt, effort.tol)]
    divergence = answer.measured.divergence + cells.mass @ (p * tilt)[cells.kept]
    # The bound on the distance is for the tilted problem alone, so it is not reported.
    kept = tuple(check for check in answer.checks if check.name != "distance to optimum")
    return replace(answer, checks=kept, certificate=None).with_checks(
        checks,
        solver=solver,
        conic=own,
        raw_duals=duals,
        measured=answer.measured._replace(divergence=divergence),
    )


def _raw_checks(joint: _Joint, raw: Raw, p: Array, tilt: Array, tol: float) -> list[Check]:
    primal, cells, tol = joint.primal, joint.primal.cells, max(tol, RAW_TOLERANCE)
    raw.p.value = p
    violation = 0.0
    for constraint in raw.named.values():
        size = max(np.max(abs(np.asarray(side.value))) for side in constraint.args)
        violation = max(violation, float(np.max(constraint.violation())) / max(size, 1.0))
    variables = {v.id: v for c in raw.named.values() for v in c.variables()}.values()
    values, duals = [v.value for v in variables], [c.dual_variables for c in raw.named.values()]
    held = [(dual, dual.value) for listed in duals for dual in listed]
    price = cells.mass * tilt[cells.kept]
    within = [primal.normalisation, primal.p >= 0, joint.tie, *joint.rest]
    run(-price @ primal.p, within, "clarabel", TIGHT)
    gap = abs(price @ (p[cells.kept] - primal.p.value))
    for variable, value in [*zip(variables, values, strict=True), *held]:
        variable.save_value(value)  # users read their own variables after the solve
    return [
        Check("raw constraints", violation, tol),
        Check("raw duals", float(gap), tol * (1 + abs(tilt).max())),
    ]


def _deepest(joint: _Joint) -> tuple[float, Array]:
    """The greatest share of the uniform distribution that a feasible P can hold, and its duals."""
    cells, depth = joint.primal.cells, cp.Variable()
    floor = joint.primal.p >= depth / np.bincount(cells.group)[cells.group]
    run(depth, [*joint.constraints, floor, depth >= 0], "clarabel", TIGHT)
    return float(depth.value), floor.dual_value


def _without_forced_zeros(program: Program, raw: Raw) -> tuple[Program, Array]:
    """The program on the cells that the raw constraints leave, and the weights that diverge."""
    diverging = np.zeros(program.count)
    while True:
        joint = _Joint.of(program, raw)
        depth, prices = _deepest(joint)
        # An interior-point method ends strictly complementary: a cell has mass or a price.
        forced = (prices > 1e-5 * prices.max()) & (joint.primal.p.value < 1e-9)
        if depth > 1e-9 or not forced.any():
            return program, diverging
        direction = joint.weights() * program.scale / prices.max()
        diverging = np.where(
            diverging == 0, np.sign(direction) * (abs(direction) > 1e-5), diverging
        )
        program = _tilted(program, joint.primal.cells.spread(np.where(forced, -np.inf, 0.0)))


def _conflict(program: Program, raw: Raw) -> Exception:
    """A deletion filter over both kinds, then multipliers from the least violation."""

    def is_feasible(kept: Array, named: dict[Any, Any]) -> bool:
        try:
            _deepest(_Joint.of(program.keeping(kept), Raw(raw.p, named)))
        except NoPoint as error:
            return "infeasible" not in error.status
        return True

    kept, named = program.hard.copy(), raw.named
    for name in raw.named:
        others = {key: value for key, value in named.items() if key != name}
        named = named if is_feasible(kept, others) else others
    for feature in np.flatnonzero(kept):
        kept[feature] = False
        kept[feature] = is_feasible(kept, named)
    joint = _Joint.of(program.keeping(kept), Raw(raw.p, named))
    primal, miss = joint.primal, cp.Variable(len(joint.primal.cells.mass))
    loose = primal.p + miss == joint.tie.args[1]
    try:
        run(
            -cp.norm1(miss),
            [*primal.constraints, primal.p >= 0, loose, *joint.rest],
            "clarabel",
            TIGHT,
        )
    except NoPoint:  # the raw constraints exclude every array, distribution or not
        return RawConflict(np.zeros(program.count), dict.fromkeys(named, np.nan))
    if abs(miss.value).sum() <= RAW_TOLERANCE / 100:
        return SolveError("subject_to leaves so little room that its feasibility is undecided.")
    sizes = {
        name: float(np.max(abs(np.asarray(c.dual_variables[0].value)))) for name, c in named.items()
    }
    return RawConflict(joint.weights() * kept, sizes)
