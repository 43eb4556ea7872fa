"""Each check fails on an answer spoiled in its way, and such an answer is never returned."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import entr, softmax

import maxent_cvx as mx
from maxent_cvx import E, P
from maxent_cvx.solvers import conic, primal

from .dice import FACES, JAYNES_WEIGHT, MEAN, THREE_OR_SIX, die, tilted

JAYNES, BEST = die(mean=MEAN == 4.5), tilted(JAYNES_WEIGHT)
BEND = np.array([1, -2, 1, 0, 0, 0])  # changes neither the sum nor the mean


def failed(report):
    assert report.ok == bool(report) == report.checks["ok"].all()
    return set(report.checks.index[~report.checks["ok"]])


def test_a_solution_carries_its_checks(solver):
    report = JAYNES.solve(solver).verify()
    assert failed(report) == set() and abs(report.gap) < 1e-9
    assert report.checks.columns.tolist() == ["value", "tolerance", "ok"]
    assert set(report.checks.index) >= {
        "normalisation", "non-negativity", "moments", "weight signs", "complementary slackness",
        "duality gap", "finite weights", "distance to optimum",
    }  # fmt: skip
    assert ({"closed form", "log Z"} <= set(report.checks.index)) == (solver != "newton")
    assert ("by construction" in str(report)) == (solver == "newton")


@pytest.mark.parametrize("tol", [1e-2, 1e-5, 1e-9])
def test_the_distance_bound_holds(tol):
    solution = die(event=THREE_OR_SIX == 1 / 2).solve("newton", tol=tol)
    distance = abs(solution.probabilities - np.array([1, 1, 2, 1, 1, 2]) / 8).sum() / 2
    assert distance <= solution.verify().checks.loc["distance to optimum", "value"] + 1e-15


def test_against_a_second_solver():
    report = JAYNES.solve("newton").verify(against="SCS")
    assert report.ok and report.checks.loc["against scs", "value"] < 1e-8


def test_against_notices_a_different_answer(monkeypatch):
    solution, other = JAYNES.solve("newton"), die(mean=MEAN == 4.501).solve("scs")
    monkeypatch.setattr(mx.Problem, "solve", lambda *_, **__: other)
    assert failed(solution.verify(against="scs")) == {"against scs"}


@pytest.mark.parametrize(
    "answer",
    [
        {"probabilities": BEST},
        {"probabilities": pd.Series(BEST, FACES)[::-1]},
        {"probabilities": dict(zip(range(1, 7), BEST, strict=True))},
        {"weights": [JAYNES_WEIGHT]},
        {"weights": {"mean": JAYNES_WEIGHT}},
        {"probabilities": BEST, "weights": pd.Series({"mean": JAYNES_WEIGHT})},
    ],
)
def test_the_right_answer_passes_in_any_form(answer):
    assert failed(JAYNES.verify(**answer)) == set()


@pytest.mark.parametrize(
    ("check", "problem", "p", "w"),
    [
        ("normalisation", JAYNES, BEST * 1.001, None),
        ("non-negativity", JAYNES, BEST - 0.06 * BEND, None),
        ("moments", JAYNES, tilted(0.37), None),
        ("moments", JAYNES, None, [0.37]),
        ("moments", die(mean=E([1, 2, 3, 4, 5, 1e12]) == 2), [0.2] * 5 + [0], None),
        ("moments", die(mean=MEAN >= 4.5), None, [0.0]),
        ("weight signs", die(mean=MEAN <= 4.5), None, [JAYNES_WEIGHT]),
        ("weight signs", die(mean=MEAN >= 2.5), None, [-JAYNES_WEIGHT]),
        ("complementary slackness", die(mean=MEAN >= 4), None, [JAYNES_WEIGHT]),
        ("complementary slackness", die(mean=MEAN.between(4, 4.5)), None, [JAYNES_WEIGHT]),
        ("closed form", JAYNES, BEST + 1e-5 * BEND, [JAYNES_WEIGHT]),
        ("duality gap", JAYNES, BEST + 1e-2 * BEND, None),
        ("duality gap", JAYNES, BEST, [0.3]),
        ("distance to optimum", JAYNES, BEST + 1e-2 * BEND, None),
        ("prior zeros", die(prior=[0, 1, 1, 1, 1, 1]), [1e-4] + [0.19998] * 5, None),
        ("finite weights", die(mean=MEAN == 6), None, [40.0]),
        ("finite weights", JAYNES, None, [np.inf]),
        ("feasible", die(mean=MEAN == 6 + 1e-8), [0, 0, 0, 0, 0, 1], None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_spoiled_answer_fails_its_check(check, problem, p, w):
    report = problem.verify(p, w)
    assert check in failed(report)
    assert check in str(report).splitlines()[0]


def test_a_feasible_answer_fails_only_on_optimality():
    p = BEST + 1e-2 * BEND
    report = JAYNES.verify(p)
    assert failed(report) == {"duality gap", "distance to optimum"}
    assert report.gap == approx(entr(BEST).sum() - entr(p).sum(), abs=1e-9)


def test_nan_does_not_pass():
    assert not JAYNES.verify(np.where(FACES == 1, np.nan, BEST)).ok


def test_a_boundary_answer_passes():
    problem = die(event=THREE_OR_SIX == 1 / 2, mean=MEAN == 5.5)
    assert problem.verify([0, 0, 0, 0, 0.5, 0.5]).ok
    assert problem.verify([0, 0, 0, 0, 0.5, 0.5], [-np.inf, np.inf]).ok
    assert not problem.verify(weights=[np.inf, np.inf]).ok


def test_a_conditional_answer_is_judged_row_by_row():
    problem = mx.ConditionalProblem.linear([0, 0, 1, 1, 1], ["a", "b", "a", "b", "b"])
    p = pd.DataFrame({"b": [1 / 2] * 2 + [2 / 3] * 3, "a": [1 / 2] * 2 + [1 / 3] * 3})
    assert problem.verify(p, [0, np.log(2)]).ok
    assert "normalisation" in failed(problem.verify(p.mul([1.1, 0.9, 1, 1, 1], axis=0)))
    # The data's own labels meet every constraint, with no entropy at all.
    assert "duality gap" in failed(problem.verify(np.eye(2)[[0, 1, 0, 1, 1]]))


def test_closed_form_dual_and_lagrangian_follow_their_formulas():
    prior = FACES / 21
    problem, w = die(prior, mean=MEAN.between(4, 5), six=P({6}) == 0.3), np.array([-0.2, 0.7])
    scores, demand = w @ [FACES, FACES == 6], w @ [5, 0.3]
    assert_allclose(problem.closed_form(w), softmax(np.log(prior) + scores))
    assert problem.dual_function(w) == approx(demand - np.log(prior @ np.exp(scores)))
    expected = BEST @ np.log(BEST / prior) + demand - BEST @ scores
    assert problem.lagrangian(BEST, w) == approx(expected)
    assert die(mean=MEAN >= 4).dual_function([-1]) == -np.inf


@pytest.mark.parametrize("name", ["scs", "clarabel"])
@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("closed form", lambda own: own._replace(w=-own.w)),
        ("closed form", lambda own: own._replace(probabilities=own.probabilities + 0.01 * BEND)),
        ("log Z", lambda own: own._replace(log_partition=own.log_partition + 0.01)),
        ("refinement", lambda own: own._replace(probabilities=tilted(0.3), w=np.array([0.3]))),
    ],
)
def test_a_spoiled_conic_answer_is_not_returned(check, spoil, name, monkeypatch):
    honest = primal.read
    monkeypatch.setattr(primal, "read", lambda *arguments: spoil(honest(*arguments)))
    with pytest.raises(mx.SolveError, match=f"{name} did not verify.*{check}"):
        JAYNES.solve(name)


def test_auto_falls_back_and_says_so(monkeypatch):
    honest = conic.Primal.weights
    monkeypatch.setattr(conic.Primal, "weights", lambda self: -honest(self))
    solution = JAYNES.solve()
    assert (solution.solver, solution.conic) == ("newton", None)
    assert_allclose(solution.probabilities, BEST, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "options"),
    [("scs", {"max_iters": 2}), ("clarabel", {"max_iter": 1}), ("newton", {"max_iterations": 0})],
)
def test_a_named_solver_that_stops_early_is_not_replaced(name, options):
    with pytest.raises(mx.SolveError, match=name):
        JAYNES.solve(name, solver_options=options)
