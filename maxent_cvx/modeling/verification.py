"""The report of a verification, and the judging of an answer from anywhere."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.checks import Check, audit, duality_gap, feasibility_checks, optimality_checks
from ..core.errors import InfeasibleError
from ..core.exponential import State, closed_form, evaluate
from ..core.program import Program
from ..core.ranges import focused
from ..explain import summary
from ..solvers.answer import Answer
from .declared import Declared
from .frozen import Frozen, result


class Report(Frozen):
    """The checks on an answer. It is true when they all pass.

    Attributes
    ----------
    ok : bool
    checks : pandas.DataFrame
        ``value``, ``tolerance`` and ``ok``, by check.
    gap : float
        The primal objective less the dual one.
    notes : tuple of str
        What the checks do and do not show.
    """

    gap: float
    notes: tuple[str, ...]
    _checks: tuple[Check, ...]

    def __init__(self, checks: Sequence[Check], gap: float, notes: Sequence[str] = ()) -> None:
        self._set(_checks=tuple(checks), gap=float(gap), notes=tuple(notes))

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self._checks)

    @result
    def checks(self) -> pd.DataFrame:
        rows = [(float(c.value), float(c.tolerance), c.ok) for c in self._checks]
        index = pd.Index([check.name for check in self._checks], name="check")
        return pd.DataFrame(rows, index, ["value", "tolerance", "ok"])

    def extended(self, *checks: Check) -> "Report":
        return Report([*self._checks, *checks], self.gap, self.notes)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return summary.of_report(self).text()

    def _repr_html_(self) -> str:
        return summary.of_report(self).html()


def report_of(answer: Answer) -> Report:
    notes = []
    if answer.conic is None:
        notes.append("On the dual route P is the closed form, so that holds by construction.")
    else:
        notes.append(
            f"The closed form and log Z compare {answer.solver}'s own P with its own duals."
        )
    if answer.certificate is None and not answer.raw_duals:
        notes.append(
            "A linear program showed that finite weights exist; there is no distance bound."
        )
    return Report(answer.checks, answer.gap, notes)


def state_at(
    declared: Declared, weights: Array, optimum: Callable[[], Answer]
) -> tuple[Program, State]:
    """The model at named weights. Infinite ones stand for the problem's own limit."""
    w, program = declared.by_column(weights), declared.program
    if not np.isfinite(w).all():
        answer = optimum()
        if not np.array_equal(np.sign(w) * np.isinf(w), diverging(declared, answer)):
            raise ValueError(
                "weights: an infinite weight has a meaning only where this problem's own solution "
                "has the same one."
            )
        w = np.where(np.isinf(w), declared.centring.weights_out(answer.state.w), w)
        program = answer.program
    return program, evaluate(program.blocks, declared.centring.weights_in(w))


def diverging(declared: Declared, answer: Answer) -> Array:
    """The sign of each infinite weight. Centring can hide an intercept's."""
    signs = answer.diverging
    if declared.program.labels and declared.centring.features.centre is not None:
        for face in reversed(answer.faces):
            direction = declared.centring.direction_out(face.direction)
            signs = np.where((direction != 0) | (face.direction != 0), np.sign(direction), signs)
    return signs


def judge(
    declared: Declared, p: Array | None, weights: Any, tol: float, optimum: Callable[[], Answer]
) -> Report:
    """The optimality conditions that the given parts allow, and the distance to the optimum."""
    program, notes = declared.program, []
    try:
        best = optimum()
    except InfeasibleError as error:
        best, notes = None, [str(error)]
    if not program.labels:
        program = focused(program)
    if weights is not None:
        try:
            program, state = state_at(declared, weights, optimum)
        except ValueError as error:
            return Report([Check("finite weights", np.inf, 0.0)], np.nan, [str(error)])
        measured = audit(program, state, p)
        checks = optimality_checks(program, state, measured, tol)
        gap = duality_gap(program, state, measured)
        if p is not None:
            checks.append(Check("closed form", measured.distance, tol))
        if best and best.is_boundary and np.isfinite(weights).all():
            checks.append(Check("finite weights", np.inf, 0.0))
            notes.append("The optimum is on the boundary, where no finite weights exist.")
    else:
        state = best.state if best else evaluate(program.blocks, np.zeros(program.count))
        measured = audit(program, state, p)
        pull = np.where(program.hard, measured.moments, np.clip(0, program.lower, program.upper))
        checks, gap = feasibility_checks(program, measured, tol, pull), np.nan
        if best:
            gap = duality_gap(best.program, state, measured)
            force = float(abs(state.w) @ program.scale)
            checks.append(Check("duality gap", abs(gap), tol * (1 + force)))
    if p is not None and declared.rows.log_prior is not None:
        checks.append(Check("prior zeros", measured.stray, tol))
    if best is None:
        return Report([*checks, Check("feasible", np.inf, 0.0)], gap, notes)
    own = closed_form(program.blocks, state) if p is None else p
    # Pinsker's inequality ties a gap of tol to a distance of about its root.
    distance = audit(best.program, best.state, np.asarray(own)).distance
    return Report([*checks, Check("distance to optimum", distance, np.sqrt(tol))], gap, notes)
