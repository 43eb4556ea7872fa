"""What a route returns, and the verification that stands between a fit and an answer."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.certificate import REACH_LIMIT, Certificate
from ..core.checks import Audit, Check, audit, duality_gap, optimality_checks, score_rounding
from ..core.errors import SolveError
from ..core.exponential import State, closed_form
from ..core.faces import Face, divergence
from ..core.program import Program
from .canonical import shortest_weights
from .facial import Chain
from .newton import Fit, Iterate


class ConicAnswer(NamedTuple):
    """A conic solver's own numbers, in the program's units."""

    probabilities: Array  # by row
    w: Array
    log_partition: Array  # by group
    iterations: int


@dataclass(frozen=True, eq=False)
class Answer:
    program: Program  # on the face, where there is one
    state: State
    faces: tuple[Face, ...]
    diverging: Array  # the sign of each infinite weight
    redundant: Array
    measured: Audit
    checks: tuple[Check, ...]
    certificate: Certificate | None  # None where the linear program alone gave the verdict
    gap: float
    history: list[Iterate]
    is_boundary: bool
    solver: str = "newton"
    conic: ConicAnswer | None = None
    raw_duals: dict[Any, Any] = field(default_factory=dict)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.ok]

    def probabilities(self) -> Any:
        kept = self.measured.probabilities
        return closed_form(self.program.blocks, self.state) if kept is None else kept

    def with_checks(self, checks: list[Check], **changes: Any) -> "Answer":
        return replace(self, checks=(*self.checks, *checks), **changes)

    def verified(self) -> "Answer":
        if self.failures:
            failed = "; ".join(f"{n} is {v:.1e} against {t:.1e}" for n, v, t in self.failures)
            raise SolveError(
                f"The answer from {self.solver} did not verify: {failed}. Try another solver, "
                "more iterations (solver_options) or a larger tol."
            )
        return self


def assemble(chain: Chain, fit: Fit, certificate: Certificate | None, tol: float) -> Answer:
    """Measure the fit from the weights that users will see."""
    program = chain.program
    state, redundant = shortest_weights(program, fit.state, tol)
    measured = fit.measured if fit.measured and state is fit.state else audit(program, state)
    checks = optimality_checks(program, state, measured, tol)
    if chain.faces:
        checks.append(Check("forced zeros", max(face.deficit for face in chain.faces), 1.0))
    if certificate:
        checks.append(Check("finite weights", certificate.reach, REACH_LIMIT))
        # A bound of first order in the residual is a square root weaker.
        allowed = (tol + score_rounding(program, state.w)) ** (0.5 if certificate.sharp else 0.25)
        checks.append(Check("distance to optimum", certificate.distance, allowed))
    diverging = divergence(chain.faces, program.count)
    return Answer(
        program,
        state,
        chain.faces,
        diverging,
        redundant & (diverging == 0),
        measured,
        tuple(checks),
        certificate,
        float(np.nan_to_num(duality_gap(program, state, measured))),
        fit.history,
        is_boundary=bool(chain.faces),
    )
