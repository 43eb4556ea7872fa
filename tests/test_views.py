"""Conditional views, arithmetic and soft targets, against references written out by hand."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq, linprog

import maxent_cvx as mx
from maxent_cvx import E, P
from tests.dice import FACES, JAYNES_WEIGHT, MEAN, die, tilted

RNG = np.random.default_rng(0)
SCENARIOS = pd.DataFrame(RNG.normal(size=(40, 3)), columns=["x", "y", "z"])
X, Y, Z = SCENARIOS.to_numpy().T
PRIOR = RNG.dirichlet(np.full(40, 5))
FALL = Z < 0


def by_hand(constraints, penalty=lambda p: 0):
    p = cp.Variable(40)
    objective = cp.sum(cp.entr(p)) + np.log(PRIOR) @ p - penalty(p)
    problem = cp.Problem(cp.Maximize(objective), [cp.sum(p) == 1, *constraints(p)])
    problem.solve("SCS", eps_abs=1e-10, eps_rel=1e-10)
    assert problem.status == "optimal"
    return p.value


def pooled(*views):
    return mx.Problem(SCENARIOS, views, prior=PRIOR)


VIEWS = {
    "conditional mean": (E("x", given=FALL) == -0.5, lambda p: [(X * FALL) @ p == -0.5 * FALL @ p]),
    "conditional probability": (
        P(lambda s: s.x > 0, given=lambda s: s.z < 0) >= 0.9,
        lambda p: [((X > 0) & FALL) @ p >= 0.9 * FALL @ p],
    ),
    "interval, from below": (
        E("x", given=FALL).between(0.6, 0.9),
        lambda p: [(X * FALL) @ p >= 0.6 * FALL @ p],
    ),
    "interval, from above": (
        E("x", given=FALL).between(-0.9, -0.6),
        lambda p: [(X * FALL) @ p <= -0.6 * FALL @ p],
    ),
    "interval, slack": (E("x", given=FALL).between(-2, 2), lambda p: []),
    "conditional matrix": (
        E(["x", "y"], given=FALL) == {"y": 0.4, "x": -0.2},
        lambda p: [((X + 0.2) * FALL) @ p == 0, ((Y - 0.4) * FALL) @ p == 0],
    ),
    "conditional ranking": (
        E("x", given=FALL) >= E("y", given=FALL.copy()) + 1,
        lambda p: [((X - Y - 1) * FALL) @ p >= 0],
    ),
    "ranking": (E("x") - 0.5 >= E("y"), lambda p: [(X - Y) @ p >= 0.5]),
    "equality": (E("x") == E("y"), lambda p: [X @ p == Y @ p]),
    "combination": (2 * E("x") - E("y") / 4 <= -1, lambda p: [(2 * X - Y / 4) @ p <= -1]),
    "number first": (np.float64(1.5) <= 1 - E("x"), lambda p: [X @ p <= -0.5]),
    "sum": (sum(E(c) for c in "xyz") == 1, lambda p: [(X + Y + Z) @ p == 1]),
    "odds": (P(FALL) == 3 * P(~FALL), lambda p: [FALL @ p == 0.75]),
    "shifted interval": ((1 - E("x")).between(0, 0.5), lambda p: [X @ p >= 0.5]),
    "sparse less dense": (
        E(sparse.csr_array(np.c_[X, Y])) - E(np.c_[Z, Z]) == [0.2, 0.3],
        lambda p: [(X - Z) @ p == 0.2, (Y - Z) @ p == 0.3],
    ),
}


@pytest.mark.parametrize("kind", VIEWS)
def test_views_agree_with_hand_written_cvxpy(kind):
    view, constraints = VIEWS[kind]
    problem, expected = pooled(view), by_hand(constraints)
    for solver in ("scs", "clarabel", "newton"):
        solution = problem.solve(solver)
        assert_allclose(solution.probabilities, expected, atol=1e-7)
    assert_allclose(problem.closed_form(solution.weights), expected, atol=1e-7)
    assert problem.verify(expected, solution.weights).ok
    textbook = problem.to_cvxpy()
    textbook.problem.solve("CLARABEL")
    assert_allclose(textbook.p.value, expected, atol=1e-4)


def test_a_conditional_view_reports_its_own_value_and_the_sign_of_its_side(solver):
    for bounds, side, sign in [((0.6, 0.9), 0.6, 1), ((-0.9, -0.6), -0.6, -1)]:
        solution = pooled(E("x", given=FALL).between(*bounds)).solve(solver)
        assert_allclose(solution.moments.iloc[0, :3], [*bounds, side], atol=1e-9)
        assert np.sign(solution.weights["c1"]) == sign
        assert solution.vacuous == []


def test_the_price_of_a_conditional_view_is_its_weight_times_its_conditions_probability():
    problem, step = pooled(E("x", given=FALL) == -0.5), 1e-5
    above, below = (problem.with_targets({"c1": -0.5 + h}).solve() for h in (step, -step))
    solution = problem.solve()
    slope = (above.relative_entropy - below.relative_entropy) / (2 * step)
    assert_allclose(slope, solution.weights["c1"] * solution.expect(P(FALL)), rtol=1e-5)


@pytest.mark.parametrize(
    "views",
    [
        {"view": E(FACES, given={1, 2}) == 3},
        {"view": E(FACES, given={1, 2}).between(2.5, 4)},
        {"view": P({1}, given={1, 2}) >= 0.7, "other": P({2}, given={1, 2}) >= 0.7},
        {"view": P({1}, given={1, 2}) == 0.5, "never": P({1}) == 0},
    ],
)
def test_a_view_met_only_by_ruling_out_its_condition_is_reported(views, solver):
    solution = die(**views).solve(solver)
    assert (solution.status, solution.zeros) == ("boundary", [1, 2])
    assert solution.vacuous == [name for name in views if name != "never"]
    assert np.isnan(solution.moments.loc["view", "achieved"])
    assert "Vacuous" in str(solution)
    assert_allclose(solution.probabilities, [0, 0, 0.25, 0.25, 0.25, 0.25], atol=1e-12)


def test_a_condition_with_no_prior_is_vacuous_and_a_very_rare_one_is_not(solver):
    view = P({1}, given={1, 2}) == 0.9
    assert die(prior=[0, 0, 1, 1, 1, 1], view=view).solve(solver).vacuous == ["view"]
    # tol alone would let so rare a condition miss its view altogether.
    for rare in (1e-6, 1e-12, 1e-30):
        solution = die(prior=[rare, rare, 1, 1, 1, 1], view=view).solve(solver)
        assert solution.vacuous == []
        assert_allclose(solution.expect(P({1}, given={1, 2})), 0.9, atol=1e-5)


def test_a_view_that_its_condition_cannot_escape_is_infeasible(solver):
    problem = die(view=E(FACES, given={1, 2}) >= 3, low=P({1, 2}) >= 0.1, mean=MEAN <= 5.9)
    with pytest.raises(mx.InfeasibleError) as caught:
        problem.solve(solver)
    assert set(caught.value.conflict) == {"view", "low"}


@pytest.mark.parametrize(
    "view", [E(FACES, given={1, 2, 3}) == 3.2, E(FACES, given={1, 2, 3}).between(3.2, 4)]
)
def test_the_nearest_feasible_view(view):
    repaired = die(view=view, low=P({1, 2, 3}) == 0.5).nearest_feasible()
    assert_allclose(repaired.constraints["lower"], [3, 0.5], atol=1e-9)
    assert_allclose(repaired.solve().probabilities, [0, 0, 0.5, 1 / 6, 1 / 6, 1 / 6], atol=1e-8)


def test_ranges_under_and_of_conditional_views():
    problem = pooled(E("x", given=FALL) >= 0.5, P(FALL).between(0.3, 0.6), E("y") == 0.2)
    rows = np.array([(0.5 - X) * FALL, 0.3 - FALL, FALL - 0.6])  # each has a mean of at most 0

    def ends(values, scale):
        """With ``scale·q = 1`` a ratio is linear in q (Charnes and Cooper)."""
        fixed = np.array([scale, Y - 0.2]), [1, 0]
        return [s * linprog(s * values, rows, np.zeros(3), *fixed).fun for s in (1, -1)]

    assert_allclose(problem.range_of(1 + E("x")), np.add(1, ends(X, np.ones(40))), atol=1e-8)
    assert_allclose(problem.range_of(E("y", given=FALL)), ends(Y * FALL, FALL), atol=1e-8)


def test_a_bare_conditional_feature_takes_its_target_from_the_samples(solver):
    problem = mx.Problem(range(1, 7), [E(FACES, given={1, 2, 3})], samples=[1, 3, 3, 3, 6])
    assert_allclose(problem.solve(solver).expect(E(FACES, given={1, 2, 3})), 2.5, atol=1e-9)


def test_views_in_a_conditional_model_hold_and_carry_over_to_predictions(solver):
    xs, ys = ["a", "a", "a", "b"], [0, 1, 1, 0]
    view = P({1}, given=lambda x, y: x == "a").between(0.8, 0.9)
    other = E(lambda x, y: y * (x == "b")) == 0.25 * P(lambda x, y: x == "b")
    solution = mx.ConditionalProblem(xs, ys, {"a": view, "b": other}).solve(solver)
    assert_allclose(solution.moments.loc["a", "achieved"], 0.8, atol=1e-9)
    assert_allclose(solution.predict_proba(["b", "a", "new"])[1], [0.25, 0.8, 0.5], atol=1e-9)
    assert_allclose(solution.predict_proba(["b"])[1], [0.25], atol=1e-9)


@pytest.mark.parametrize(("target", "sd"), [(4.5, 0.1), (4.5, 3), (9, 0.5), (-2, 0.2)])
def test_a_soft_target_misses_by_its_weight_times_its_variance(target, sd, solver):
    w = brentq(lambda w: tilted(w) @ FACES + sd**2 * w - target, -100, 100, xtol=1e-14)
    solution = die(mean=MEAN.near(target, sd)).solve(solver)
    assert solution.status == "optimal"
    assert_allclose(solution.weights["mean"], w, rtol=1e-7)
    assert_allclose(solution.probabilities, tilted(w), atol=1e-9)


def test_a_soft_target_runs_from_the_hard_one_to_none(solver):
    assert_allclose(die(mean=MEAN.near(4.5, 1e-9)).solve(solver).weights, JAYNES_WEIGHT, rtol=1e-8)
    assert_allclose(die(mean=MEAN.near(4.5, 1e9)).solve(solver).probabilities, 1 / 6, rtol=1e-8)


def test_soft_targets_that_disagree_beside_hard_ones(solver):
    def penalty(p):
        misses = [X @ p - 0.5, Y @ p + 0.2, 2 * X @ p + 1 + 0.4, (Y - Z) @ p]
        return cp.sum_squares(cp.hstack(misses) / np.array([0.1, 0.3, 0.5, 0.2])) / 2

    problem = pooled(
        E(["x", "y"]).near([0.5, -0.2], sd={"y": 0.3, "x": 0.1}),
        (2 * E("x") + 1).near(-0.4, sd=0.5),
        E("y").near(E("z"), sd=0.2),
        P(FALL) >= 0.8,
    )
    expected = by_hand(lambda p: [FALL @ p >= 0.8], penalty)
    assert_allclose(problem.solve(solver).probabilities, expected, atol=1e-7)
    assert problem.verify(expected).ok
    assert not problem.verify(by_hand(lambda p: [FALL @ p >= 0.8])).ok


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        (lambda: E("x") * E("y"), TypeError, "not linear"),
        (lambda: E("x") ** 2, TypeError, "variance"),
        (lambda: E("x") / E("y"), TypeError, "not linear"),
        (lambda: 1 / E("x"), TypeError, "not linear"),
        (lambda: abs(E("x")), TypeError, "between"),
        (lambda: 0 <= E("x") <= 1, TypeError, "between"),
        (lambda: E("x") < 1, TypeError, "<="),
        (lambda: (E("x") <= 1) & (E("y") <= 1), TypeError, "List each"),
        (lambda: E("x") + None, TypeError, "finite number"),
        (lambda: E("x") * np.nan, TypeError, "finite number"),
        (lambda: E(["x", "y"]) * np.ones(2), TypeError, "finite number"),
        (lambda: E("x").between(E("y"), E("z")), TypeError, "two constraints"),
        (lambda: E("x", given=FALL) >= E("x"), ValueError, "different conditions"),
        (lambda: E("x", given=FALL) >= E("x", given=~FALL), ValueError, "different conditions"),
        (lambda: E("x", names=["a"]) - E("y", names=["b"]), ValueError, "different names"),
        (lambda: E("x").near(1, sd=0), ValueError, "positive"),
        (lambda: E("x").near(1, sd=None), ValueError, "positive"),
        (lambda: E("x", given=FALL).near(1, sd=1), ValueError, "not convex"),
        (lambda: pooled(E("x").near(np.inf, sd=1)), ValueError, '"c1"'),
        (lambda: pooled(E("x", given=Z > 9) == 0), ValueError, '"c1".*no outcome'),
    ],
)
def test_what_is_no_view_says_why(write, error, message):
    with pytest.raises(error, match=message):
        write()


def test_views_print_as_they_are_written():
    assert repr(2 * E("x") - E("y") + 1 <= 3) == "2*E(x) - E(y) + 1 <= 3"
    assert repr(P({6}, given={6}) == 0.5) == "P({6}, given={6}) == 0.5"
    assert repr((-E("x")).near(1, sd=2)) == "(-E(x)).near(1, sd=2)"
