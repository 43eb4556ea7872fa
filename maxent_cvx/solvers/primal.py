"""The conic route: solve the primal, compare it with the closed form, refine from its duals."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.blocks import Block
from ..core.checks import Check, distance_between
from ..core.errors import SolveError
from ..core.exponential import State, evaluate, probabilities, softmax
from ..core.program import Program
from .answer import Answer, ConicAnswer
from .conic import SETTINGS, NoPoint, Primal, run
from .dual import attempt, finish, solve_dual
from .facial import Chain
from .newton import Effort
from .presolve import Undo, conditioned

# A conic solver's own answer must be this close, in total variation, before it is refined.
CONIC_TOLERANCE = 1e-3
# Where refinement leaves any log P less sure than this, the dual is so flat that it would keep
# the conic solver's error. The weights then come from the dual route, as on every solver.
PINNED = 1e-5


def solve_primal(
    program: Program, solver: str, options: Mapping[str, Any], effort: Effort
) -> Answer:
    """Raises ``Refuted`` where the constraints conflict."""
    # No conic status tells a boundary or a conflict reliably, so verdicts come from the dual.
    verdict = cache(lambda: solve_dual(program, effort))
    chain = Chain((program,))
    if solver != "clarabel" or program.blocks.work > 50_000:  # cheap beside a solve that is doomed
        chain = Chain((verdict().program,), verdict().faces)
    trouble = SolveError()
    for settings in SETTINGS.get(solver, [{}]):
        try:
            answer = _solved(chain, solver, {**settings, **options}, effort, verdict)
            return answer.verified()
        except SolveError as error:
            trouble = error
            chain = Chain((verdict().program,), verdict().faces)
    if isinstance(trouble, NoPoint):
        raise SolveError(f'{trouble} Yet the problem has an answer: try solver="newton".')
    raise trouble


def _solved(
    chain: Chain,
    solver: str,
    options: Mapping[str, Any],
    effort: Effort,
    verdict: Callable[[], Answer],
) -> Answer:
    program = chain.program
    try:
        own = own_answer(program, solver, options)
        fit, certificate = attempt(program, effort, own.w)
    except SolveError:
        if len(verdict().faces) == len(chain.faces):
            raise
        certificate = None
    if certificate and certificate.reach <= PINNED:
        answer = finish(chain, fit, certificate, effort)
    else:
        answer = verdict()
        if len(answer.faces) > len(chain.faces):
            program = answer.program
            own = own_answer(program, solver, options)
    return answer.with_checks(conic_checks(program, own, answer.state), solver=solver, conic=own)


def own_answer(program: Program, solver: str, options: Mapping[str, Any]) -> ConicAnswer:
    cells, undo = conditioned(program)
    primal = Primal.of(cells)
    iterations = run(primal.objective(solver), primal.constraints, solver, options)
    return read(primal, undo, iterations)


def read(primal: Primal, undo: Undo, iterations: int) -> ConicAnswer:
    cells = primal.cells
    w, log_z = undo(primal.weights(), primal.log_partition())
    if not np.isfinite(w).all():
        raise SolveError("The conic solver returned weights that are not finite.")
    p = cells.spread(primal.p.value)
    if cells.kept.ndim == 2:  # groups with no mass were left out, and have no answer
        used, known = cells.kept.any(axis=1), log_z
        log_z = np.full(len(p), np.nan)
        log_z[used], p[~used] = known, np.nan
    return ConicAnswer(p, w, log_z, iterations)


def conic_checks(program: Program, own: ConicAnswer, refined: State) -> list[Check]:
    """The solver's P and log Z against the closed form at the solver's own duals."""
    state = evaluate(program.blocks, own.w)

    def given(block: Block) -> Array:
        return np.nan_to_num(block.grid(own.probabilities[block.span]))

    def log_z_error(block: Block) -> float:
        if block.mass is None:
            return float(abs(own.log_partition[0] - state.log_partition - state.lift))
        errors = abs(own.log_partition[block.span] - softmax(block, own.w)[1])
        return float(np.where(block.mass > 0, errors, 0) @ block.mass)

    def away_from(at: State) -> float:
        return distance_between(program, given, lambda block: probabilities(block, at))

    log_z = program.blocks.reduce(log_z_error, sum if program.labels else max)
    return [
        Check("closed form", away_from(state), CONIC_TOLERANCE),
        # log Z is as large as the scores, and a solver's accuracy is relative.
        Check("log Z", log_z, CONIC_TOLERANCE * max(1.0, float(abs(own.w) @ program.scale) / 1000)),
        Check("refinement", away_from(refined), CONIC_TOLERANCE),
    ]
