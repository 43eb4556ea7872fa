"""The conic route: its own answer, the sign of its duals, and the textbook problem."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import logsumexp

import maxent_cvx as mx
from maxent_cvx import E, P
from maxent_cvx.solvers import route

from .dice import FACES, JAYNES_WEIGHT, MEAN, THREE_OR_SIX, die, tilted

each_conic_solver = pytest.mark.parametrize("name", ["scs", "clarabel"])


@pytest.mark.parametrize(
    ("constraint", "sign"),
    [
        (MEAN == 4.5, +1),
        (4.5 == MEAN, +1),
        (np.float64(4.5) == MEAN, +1),
        (np.array([4.5]) == E(FACES[:, None]), +1),
        (MEAN - 4.5 == 0, +1),
        (MEAN >= 4.5, +1),
        (4.5 <= MEAN, +1),
        (MEAN.between(4.5, 5), +1),
        (MEAN.between(4.5, np.inf), +1),
        (MEAN == 2.5, -1),
        (MEAN <= 2.5, -1),
        (np.float32(2.5) >= MEAN, -1),
        (MEAN.between(2, 2.5), -1),
        (MEAN <= 4.5, 0),
        (MEAN.between(3, 4), 0),
        (MEAN.between(-np.inf, np.inf), 0),
    ],
)
def test_one_sign_rule_however_typed(constraint, sign, solver):
    solution = die(mean=constraint).solve(solver)
    assert solution.weights.iloc[0] == approx(sign * JAYNES_WEIGHT, rel=1e-8, abs=0)
    if solver != "newton":
        assert solution.conic.weights.iloc[0] == approx(sign * JAYNES_WEIGHT, abs=1e-3)


@each_conic_solver
def test_the_solvers_own_answer_is_kept_in_the_users_units(name):
    years, prior = 2000 + 10 * FACES, np.array([3, 1, 0, 1, 2, 1]) / 8
    solution = die(prior, year=E(years) == 2045).solve(name)
    own = solution.conic
    assert own.iterations > 0 and own.probabilities.index.tolist() == FACES.tolist()
    assert 0 < abs(own.probabilities - solution.probabilities).max() < 1e-4
    assert own.weights["year"] == approx(solution.weights["year"], rel=1e-3)
    assert own.log_partition == approx(logsumexp(own.weights["year"] * years, b=prior), abs=1e-3)


@each_conic_solver
def test_each_context_has_its_own_normalisation_dual(name):
    x = np.array([0, 0, 1, 1, 1, 3, 3.0])
    problem = mx.ConditionalProblem.linear(x, [0, 1, 0, 1, 1, 0, 1], sample_weight=range(1, 8))
    own = problem.solve(name).conic
    scores = own.weights[1, "intercept"] + own.weights[1, 0] * x
    assert_allclose(own.log_partition, np.logaddexp(0, scores), atol=1e-3)
    assert_allclose(own.probabilities[1], np.exp(scores - own.log_partition), atol=1e-3)


def test_the_dual_route_has_no_conic_answer():
    assert die(mean=MEAN == 4.5).solve("newton").conic is None


@pytest.mark.parametrize("name", ["SCS", cp.CLARABEL, "Newton"])
def test_a_solvers_name_takes_any_case(name):
    assert die(mean=MEAN == 4.5).solve(name).solver == name.lower()


@pytest.mark.parametrize("name", ["highs", "simplex"])
def test_an_unfit_solver_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match=f"{name}.*newton.*clarabel"):
        die().solve(name)


@pytest.mark.parametrize(("extra", "expected"), [(0, "clarabel"), (1, "newton")])
def test_auto_takes_the_primal_while_it_is_small(extra, expected):
    x = np.linspace(0, 1, route.AUTO_CELLS + extra)
    assert mx.Problem(x, [E(x) == 0.4]).solve().solver == expected


def test_the_textbook_problem_is_in_the_users_units():
    textbook = die(year=E(2000 + FACES) == 2004.5).to_cvxpy()
    assert textbook.problem.solve("CLARABEL") == approx(1.6135810982, abs=1e-6)
    assert_allclose(textbook.p.value, tilted(JAYNES_WEIGHT), atol=1e-4)
    assert textbook.constraints["year"].args[1].value == 2004.5
    assert textbook.constraints["year"].dual_value == approx(-JAYNES_WEIGHT, abs=1e-3)


@pytest.mark.parametrize(
    "problem",
    [
        die(),
        die([0, 1, 2, 3, 2, 1], mean=MEAN.between(4.5, 5), event=THREE_OR_SIX <= 0.3),
        die(low=P({1}) >= 0.3, free=MEAN.between(-np.inf, np.inf)),
        mx.ConditionalProblem.linear([100, 100, 101, 101, 101, 103], [0, 1, 0, 1, 1, 0]),
        mx.ConditionalProblem.linear([0, 1, 2, 3], list("abca"), l2=0.1, l1=0.01),
    ],
    ids=["fair", "prior and bounds", "free", "linear", "penalised"],
)
def test_the_textbook_problem_has_the_same_optimum(problem):
    textbook, solution = problem.to_cvxpy(), problem.solve("newton")
    value = textbook.problem.solve("CLARABEL")
    assert_allclose(textbook.p.value, solution.probabilities, atol=2e-4)
    assert value == approx(-problem.dual_function(solution.weights), abs=1e-6)


def test_the_textbook_problem_is_fresh_each_time():
    problem = die(mean=MEAN == 4.5)
    problem.to_cvxpy().problem.solve("SCS")
    assert problem.to_cvxpy().p.value is None
