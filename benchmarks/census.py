"""How often each route, and textbook cvxpy, is right on problems with planted answers.

Textbook cvxpy needs the right feasibility, probabilities to 1e-4 and identifiable weights to 1e-3.
We also need to tell a boundary from an interior, with probabilities to 1e-6 and weights to 1e-5.
"""

import warnings
from functools import partial

import cvxpy as cp
import numpy as np

from tests.census import cases
from tests.census_judge import fault, weight_error

from .timing import duration, once

SEEDS = (0, 1, 2)
SCS_STEPS = 20_000  # with its default of a million, the census takes tens of minutes


def _textbook(case, solver):
    """The status, the probabilities and the weights."""
    mass = np.repeat(case.px, case.prior.shape[1])
    table, prior = case.features.reshape(len(case.features), -1) * mass, case.prior.ravel()
    P = cp.Variable(case.prior.shape)
    p, live, equal = cp.vec(P, order="C"), prior > 0, case.lower == case.upper
    above, below = np.isfinite(case.lower) & ~equal, np.isfinite(case.upper) & ~equal
    moments = [  # which features, the sign that makes a dual a weight, and the constraint
        (rows, sign, relation(table[rows] @ p))
        for rows, sign, relation in [
            (equal, -1, lambda e: e == case.lower[equal]),
            (above, +1, lambda e: e >= case.lower[above]),
            (below, -1, lambda e: e <= case.upper[below]),
        ]
        if rows.any()
    ]
    constraints = [constraint for *_, constraint in moments] + [cp.sum(P, axis=1) == 1]
    constraints += [] if live.all() else [p[~live] == 0]
    entropy = mass[live] @ (cp.entr(p[live]) + cp.multiply(np.log(prior[live]), p[live]))
    problem = cp.Problem(cp.Maximize(entropy), constraints)
    problem.solve(solver=solver.upper(), **({"max_iters": SCS_STEPS} if solver == "SCS" else {}))
    if P.value is None:
        return problem.status, None, None
    weights = np.zeros(len(table))
    for rows, sign, constraint in moments:
        weights[rows] += sign * constraint.dual_value
    return problem.status, P.value, weights


def _judge_textbook(solver, case):
    """Whether the answer is right, and whether it came with a confident status."""
    try:
        with warnings.catch_warnings(action="ignore"):
            status, p, weights = _textbook(case, solver)
    except cp.SolverError:
        return False, False
    if case.verdict == "infeasible":
        is_right = status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE)
    else:
        is_right = (
            p is not None
            and abs(p - case.probabilities).max() <= 1e-4
            and (case.verdict == "boundary" or weight_error(case, weights) <= 1e-3)
        )
    return is_right, status in (cp.OPTIMAL, cp.INFEASIBLE)


def _judge_ours(solver, case):
    found = fault(case, solver)
    return found is None, not (found or "").startswith("no answer")


def census(sheet):
    step = max(round(1 / sheet.scale), 1)
    samples = [list(cases(seed))[::step] for seed in SEEDS]

    def measure(judge):
        seconds, verdicts = once(lambda: np.array([[*map(judge, sample)] for sample in samples]))
        right, confident = verdicts[..., 0], verdicts[..., 1]
        counts = [f"{row.sum()} of {len(row)}" for row in right]
        return [*counts, (confident & ~right).sum(), duration(seconds)]

    rows = {f'maxent_cvx, "{s}"': partial(_judge_ours, s) for s in ("auto", "scs", "newton")}
    rows["Textbook cvxpy, Clarabel"] = partial(_judge_textbook, "Clarabel")
    rows[f"Textbook cvxpy, SCS, up to {SCS_STEPS:,} iterations"] = partial(_judge_textbook, "SCS")
    header = ["Right answers", *(f"Seed {seed}" for seed in SEEDS), "Confidently wrong", "Time"]
    sheet.table("The census", header, rows, measure)
