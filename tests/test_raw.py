"""Raw cvxpy constraints, against hand-written cvxpy, closed forms and finite differences."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, isotonic_regression, linprog
from scipy.special import softmax

import maxent_cvx as mx
from maxent_cvx import E, P
from maxent_cvx.solvers.raw import solve as raw_solve
from maxent_cvx.solvers.raw.compiled import Raw
from maxent_cvx.solvers.raw.cones import Cones
from maxent_cvx.solvers.raw.system import Point

K = np.arange(1.0, 7)
FAIR, RISING = np.full(6, 1 / 6), K / 21
POWERS = np.vander(K - 3.5, 3, increasing=True)

both = pytest.mark.parametrize("solver", ["clarabel", "scs"])


def die(mean=None, **options):
    return mx.Problem(range(1, 7), {} if mean is None else {"mean": E(K) == mean}, **options)


def by_hand(objective, constraints):
    problem = cp.Problem(cp.Maximize(objective), constraints)
    problem.solve("SCS", eps_abs=1e-10, eps_rel=1e-10)
    assert problem.status == "optimal"


def moment_matrix(p):
    return POWERS.T @ cp.diag(p) @ POWERS


# Each has the form g(p) <= level, and binds on the die whose mean is 4.5.
BINDING = {
    "cap": (cp.max, 0.3),
    "l1": (lambda p: cp.norm1(p - FAIR), 0.45),
    "second-order": (lambda p: cp.norm(p - FAIR), 0.241),
    "squares": (cp.sum_squares, 0.225),
    "cubes": (lambda p: cp.pnorm(p, 3), 0.385),
    "reciprocal": (lambda p: cp.inv_pos(p[0]), 15),
    "largest two": (lambda p: cp.sum_largest(p, 2), 0.57),
    "exponential": (lambda p: -cp.sum(cp.log(p)), 11.9),
    "divergence": (lambda p: cp.sum(cp.rel_entr(p, RISING[[0, 1, 2, 3, 5, 4]])), 0.015),
    "semidefinite": (lambda p: -cp.lambda_min(moment_matrix(p)), -0.42),
    "determinant": (lambda p: -cp.log_det(moment_matrix(p)[:2, :2]), -1.0),
    "complex": (lambda p: cp.abs(np.exp(1j * K) @ p - 0.3), 0.2),
}


@both
@pytest.mark.parametrize("kind", BINDING)
def test_it_agrees_with_hand_written_cvxpy(kind, solver):
    g, level = BINDING[kind]
    p = cp.Variable(6)
    mean, limit = K @ p == 4.5, g(p) <= level
    by_hand(cp.sum(cp.entr(p)), [cp.sum(p) == 1, mean, limit])
    assert limit.dual_value > 1e-4
    solution = die(4.5).solve(solver, subject_to=lambda p: {kind: g(p) <= level})
    assert (solution.status, solution.solver) == ("optimal", solver)
    assert_allclose(solution.probabilities, p.value, atol=1e-7)
    assert_allclose(solution.weights["mean"], -mean.dual_value, atol=1e-6)
    assert_allclose(solution.raw_duals[kind], limit.dual_value, rtol=1e-5)


@pytest.mark.parametrize("kind", ["cap", "second-order", "squares", "exponential", "semidefinite"])
def test_duals_are_the_slopes_of_the_optimum(kind):
    (g, level), step = BINDING[kind], 1e-5

    def solved(mean=0.0, bound=0.0):
        problem = die(4.5 + mean, prior=[19, 20, 20, 20, 20, 20])
        return problem.solve(subject_to=lambda p: {kind: g(p) <= level + bound})

    by_mean = solved(mean=step).relative_entropy - solved(mean=-step).relative_entropy
    by_bound = solved(bound=step).relative_entropy - solved(bound=-step).relative_entropy
    assert_allclose(solved().weights["mean"], by_mean / (2 * step), rtol=1e-4)
    assert_allclose(solved().raw_duals[kind], -by_bound / (2 * step), rtol=1e-4)


@both
def test_a_cap_has_its_closed_form(solver):
    # With 0.4 on the six and nothing else known, the rest share 0.6; the price is the log ratio.
    solution = die(prior=[1, 1, 1, 1, 1, 15]).solve(solver, subject_to=lambda p: {"cap": p <= 0.4})
    assert_allclose(solution.probabilities, [0.12] * 5 + [0.4], atol=1e-10)
    assert_allclose(solution.raw_duals["cap"], [0] * 5 + [np.log(15 * 0.12 / 0.4)], atol=1e-9)
    expected = 0.6 * np.log(0.12 / 0.05) + 0.4 * np.log(0.4 / 0.75)
    assert_allclose(solution.relative_entropy, expected, atol=1e-10)
    assert_allclose(solution.entropy, -0.6 * np.log(0.12) - 0.4 * np.log(0.4), atol=1e-10)
    assert solution.verify(against="scs").ok
    assert abs(solution.verify().gap) < 1e-9


def test_constraints_that_do_not_bind_change_nothing():
    def slack(p):
        return [p >= 0, p <= np.r_[np.inf, np.ones(5)], cp.norm(p) <= 1e9]

    for subject_to in (slack, lambda p: {}, lambda p: {"none": []}):
        solution = die(4.5).solve(subject_to=subject_to)
        assert_allclose(solution.weights, [0.3710489381], atol=1e-9)
        assert all(np.allclose(dual, 0, atol=1e-9) for dual in solution.raw_duals.values())


@both
def test_cone_constraints_have_cvxpys_duals(solver):
    def cones(p):
        return {
            "soc": cp.SOC(cp.Constant(0.3), p - FAIR),
            "psd": moment_matrix(p)[:2, :2] >> np.diag([0.1, 3.3]),
            "power": cp.PowCone3D(p[0], p[1], 0.09, 0.3),
            "mean": cp.PowConeND(p[1:4], cp.Constant(0.09), np.array([0.2, 0.3, 0.5])),
            "equal": p[1] == p[2],
        }

    p = cp.Variable(6)
    named = cones(p)
    by_hand(cp.sum(cp.entr(p)), [cp.sum(p) == 1, K @ p == 4.3, *named.values()])
    solution = mx.Problem(K, [E(K) == 4.3]).solve(solver, subject_to=cones)
    assert_allclose(solution.probabilities, p.value, atol=1e-7)
    assert abs(named["psd"].dual_value).max() > 0.01
    for name in ("psd", "equal"):
        assert_allclose(solution.raw_duals[name], named[name].dual_value, atol=1e-5)
    assert len(solution.raw_duals["power"]) == 3


@both
def test_auxiliary_variables_keep_their_values(solver):
    top, spare = cp.Variable(nonneg=True), cp.Variable((2, 2), PSD=True)
    budget = cp.Parameter(value=0.33)
    held = {}

    def subject_to(p):
        held.update(p=p, budget=top + p[0] <= budget)
        return {"top": p <= top, "budget": held["budget"], "spare": [spare == cp.diag(p[:2])]}

    solution = die(4.5).solve(solver, subject_to=subject_to)
    p = solution.probabilities.to_numpy()
    assert_allclose([top.value, top.value + p[0]], [p.max(), 0.33], atol=1e-9)
    assert_allclose(spare.value, np.diag(p[:2]), atol=1e-9)
    assert_allclose(held["p"].value, p, atol=1e-15)
    assert solution.raw_duals["budget"] == held["budget"].dual_value > 0.1
    # Stationarity in `top`: the prices of the caps add up to that of the budget.
    assert_allclose(solution.raw_duals["top"].sum(), solution.raw_duals["budget"], atol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e-4, 1e4, 1e9])
@pytest.mark.parametrize(("kind", "degree"), [("cap", 1), ("norm", 1), ("squares", 2)])
def test_units_do_not_matter(kind, degree, unit):
    g, level = BINDING.get(kind, (cp.norm, 0.225**0.5))
    plain = die(4.5).solve(subject_to=lambda p: g(p) <= level)
    scaled = die(4.5).solve(subject_to=lambda p: g(unit * p) <= level * unit**degree)
    assert_allclose(scaled.probabilities, plain.probabilities, atol=1e-8)
    assert_allclose(scaled.raw_duals["raw 1"] * unit**degree, plain.raw_duals["raw 1"], rtol=1e-5)


@pytest.mark.parametrize("offset", [1e5, 1.7e9, 1e13])
def test_an_offset_does_not_matter(offset):
    solution = die(4.5).solve(subject_to=lambda p: (K**2 + offset) @ p <= offset + 21.5)
    declared = mx.Problem(K, [E(K) == 4.5, E(K**2) <= 21.5]).solve("newton")
    assert_allclose(solution.probabilities, declared.probabilities, atol=1e-9)
    assert_allclose(solution.raw_duals["raw 1"], -declared.weights["c2"], rtol=1e-7)


@pytest.mark.parametrize(("solver", "n"), [("auto", 2000), ("scs", 300)])
def test_a_monotone_distribution_is_an_isotonic_regression_of_the_log_prior(solver, n):
    log_prior = np.linspace(0, 2, n) + np.random.default_rng(0).normal(size=n)
    problem = mx.Problem(range(n), log_prior=log_prior)
    solution = problem.solve(solver, subject_to=lambda p: cp.diff(p) >= 0)
    assert_allclose(solution.probabilities, softmax(isotonic_regression(log_prior).x), rtol=1e-6)


@pytest.mark.parametrize("span", [3, 2000])
def test_a_cap_on_many_outcomes_clips_the_prior(span):
    log_prior, cap = -span * np.linspace(0, 1, 1000), 0.002

    def clipped(shift):
        return np.exp(np.minimum(log_prior + shift, np.log(cap)))

    expected = clipped(brentq(lambda shift: clipped(shift).sum() - 1, -20, span))
    solution = mx.Problem(range(1000), log_prior=log_prior).solve(subject_to=lambda p: p <= cap)
    assert_allclose(solution.probabilities, expected, atol=1e-11)


@both
def test_priors_that_are_tiny_or_zero(solver):
    problem = die(prior=[1e-40, 0, 1, 1, 1, 1e-30])
    solution = problem.solve(solver, subject_to=lambda p: {"floor": p[0] >= 0.1})
    assert solution.status == "optimal"
    assert_allclose(solution.probabilities, [0.1, 0, 0.3, 0.3, 0.3, 3e-31], rtol=1e-8)
    assert_allclose(solution.raw_duals["floor"], np.log(1e40 / 3), rtol=1e-9)


def test_soft_targets_bounds_and_ratio_bounds_hold_beside_raw_constraints():
    p, prior = cp.Variable(6), np.array([2, 2, 3, 3, 2, 2]) / 14
    objective = cp.sum(cp.entr(p)) + np.log(prior) @ p - cp.square(K @ p - 5) / (2 * 0.3**2)
    box = [p >= 0.4 * prior, p <= 2 * prior]
    by_hand(objective, [cp.sum(p) == 1, p[0] + p[1] >= 0.2, p[4] <= p[3], *box])
    views = [E(K).near(5, sd=0.3), P({1, 2}) >= 0.2]
    problem = mx.Problem(range(1, 7), views, prior=prior, ratio_bounds=(0.4, 2))
    solution = problem.solve(subject_to=lambda p: p[4] <= p[3])
    assert_allclose(solution.probabilities, p.value, atol=1e-7)


@both
def test_a_conditional_model(solver):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(30, 2)), rng.integers(1, 4, 30)
    y = (X @ rng.normal(size=(2, 3)) + rng.gumbel(size=(30, 3))).argmax(axis=1)
    mass, p = weight / weight.sum(), cp.Variable((30, 3))
    miss, floor = cp.multiply(mass[:, None], p - np.eye(3)[y]), p >= 0.15
    objective = cp.sum(mass @ cp.entr(p)) - cp.sum_squares(X.T @ miss) / (2 * 0.1)
    by_hand(objective, [cp.sum(p, axis=1) == 1, cp.sum(miss, axis=0)[1:] == 0, floor])
    problem = mx.ConditionalProblem.linear(X, y, sample_weight=weight, l2=0.1)
    solution = problem.solve(solver, subject_to=lambda p: {"floor": p >= 0.15})
    assert floor.dual_value.max() > 1e-3
    assert_allclose(solution.probabilities, p.value, atol=1e-6)
    assert_allclose(solution.raw_duals["floor"], floor.dual_value, atol=1e-7)
    with pytest.raises(ValueError, match="cannot predict"):
        solution.predict(X)


@both
@pytest.mark.parametrize(
    "zero",
    [
        lambda p: p[:2] == 0,
        lambda p: cp.sum(p[2:]) >= 1,
        lambda p: cp.norm(p[:2]) <= 0,
        lambda p: cp.sum_squares(p[:2]) <= 0,
        lambda p: [p[1] <= 0, p[0] <= 1e-4 * p[1]],
    ],
)
def test_forced_zeros_are_exact(zero, solver):
    solution = die(5).solve(solver, subject_to=lambda p: {"zero": zero(p)})
    w = brentq(lambda w: softmax(w * K[2:]) @ K[2:] - 5, 0, 5)
    assert (solution.status, solution.zeros) == ("boundary", [1, 2])
    assert_allclose(solution.probabilities, [0, 0, *softmax(w * K[2:])], rtol=1e-8)
    assert_allclose(solution.weights, [w], rtol=1e-8)
    assert np.isinf(solution.raw_duals["zero"]).any()


@both
def test_a_weight_diverges_where_it_forces_zeros_with_a_raw_constraint(solver):
    solution = die(4.5).solve(solver, subject_to=lambda p: {"cap": p <= 0.25})
    assert_allclose(solution.probabilities, [0, 0, 0.25, 0.25, 0.25, 0.25], rtol=1e-9)
    assert solution.weights["mean"] == solution.raw_duals["cap"][5] == np.inf
    assert die(6).solve(solver, subject_to=lambda p: p <= 1).zeros == [1, 2, 3, 4, 5]


def test_a_tiny_cap_is_not_a_zero():
    solution = die(4.5).solve(subject_to=lambda p: p[0] <= 1e-10)
    assert solution.status == "optimal"
    assert_allclose(solution.probabilities[1], 1e-10, rtol=1e-4)


def test_a_view_made_vacuous_by_a_raw_constraint():
    problem = mx.Problem(range(1, 7), {"view": P({6}, given={5, 6}) >= 0.9})
    assert problem.solve(subject_to=lambda p: p[5] <= 0).vacuous == ["view"]


@both
@pytest.mark.parametrize(
    ("subject_to", "point"),
    [
        (lambda p: p <= RISING, RISING),
        (lambda p: p == RISING, RISING),
        (lambda p: cp.norm(p - RISING) <= 0, RISING),
        (lambda p: cp.sum_squares(p - RISING) <= 0, RISING),
        (lambda p: [cp.diff(p) <= 0, K @ p >= 3.5], FAIR),
    ],
)
def test_a_single_point(subject_to, point, solver):
    solution = die(prior=[5, 1, 4, 1, 2, 3]).solve(solver, subject_to=subject_to)
    assert_allclose(solution.probabilities, point, atol=1e-9)


def test_a_ball_that_only_touches_is_named():
    radius = 17.5**-0.5  # from the fair die to the nearest one whose mean is 4.5
    with pytest.raises(mx.SolveError, match=r'"ball".*can only just be met'):
        die(4.5).solve("clarabel", subject_to=lambda p: {"ball": cp.norm(p - FAIR) <= radius})
    solution = die(4.5).solve(subject_to=lambda p: cp.norm(p - FAIR) <= radius + 1e-6)
    assert_allclose(solution.probabilities, FAIR + (K - 3.5) / 17.5, atol=1e-3)


@both
@pytest.mark.parametrize(
    ("mean", "clashing", "conflict"),
    [
        (4.5, lambda p: {"cap": p <= 0.2}, {"mean", "cap"}),
        (6, lambda p: {"cap": p <= 0.9}, {"mean", "cap"}),
        (3.5, lambda p: {"cap": p <= 1 / 6 - 1e-9}, {"cap"}),
        (4.5, lambda p: {"ball": cp.norm(p - FAIR) <= 0.2}, {"mean", "ball"}),
        (3.5, lambda p: {"logs": cp.sum(cp.log(p)) >= -10}, {"logs"}),
        (3.5, lambda p: {"psd": moment_matrix(p) >> 2 * np.eye(3)}, {"psd"}),
        (3.5, lambda p: {"a": p[0] >= (t := cp.Variable()), "b": t >= 2}, {"a", "b"}),
        (7, lambda p: {}, {"mean"}),
    ],
)
def test_a_conflict_is_named_among_harmless_constraints(mean, clashing, conflict, solver):
    problem = mx.Problem(range(1, 7), {"mean": E(K) == mean, "loose": P({3}) <= 0.9})
    with pytest.raises(mx.InfeasibleError) as caught:
        problem.solve(solver, subject_to=lambda p: {"wide": cp.norm(p) <= 2, **clashing(p)})
    assert set(caught.value.conflict) == set(caught.value.certificate.index) == conflict
    assert all(f'"{name}"' in str(caught.value) for name in conflict)


def test_a_conflict_says_when_the_prior_is_part_of_it_or_the_search_was_cut_short(monkeypatch):
    with pytest.raises(mx.InfeasibleError, match="prior"):
        die(prior=[0, 1, 1, 1, 1, 1]).solve(subject_to=lambda p: p >= 0.01)
    monkeypatch.setattr("maxent_cvx.solvers.raw.verdicts.FILTER_SECONDS", -1)
    with pytest.raises(mx.InfeasibleError, match="timed out"):
        die(4.5).solve(subject_to=lambda p: p <= 0.2)


@pytest.mark.parametrize("seed", range(6))
def test_conflicts_are_irreducible_by_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    rows, bounds = rng.normal(size=(16, 6)), rng.uniform(-0.5, 0, 16)

    def is_feasible(kept):
        return linprog(np.zeros(6), rows[kept], bounds[kept], np.ones((1, 6)), [1]).success

    problem = mx.Problem(range(6), {j: E(rows[j]) <= bounds[j] for j in range(2)})
    with pytest.raises(mx.InfeasibleError) as caught:
        problem.solve(subject_to=lambda p: {j: rows[j] @ p <= bounds[j] for j in range(2, 16)})
    conflict = caught.value.conflict
    assert not is_feasible(conflict)
    assert all(is_feasible([j for j in conflict if j != lifted]) for lifted in conflict)


@pytest.mark.parametrize(
    ("odd", "error", "message"),
    [
        (lambda p: cp.norm(p) >= 0.5, ValueError, "not convex"),
        (lambda p: cp.square(p[0]) == 0.1, ValueError, "not convex"),
        (lambda p: [p >= 0, p[0] * p[1] <= 0.01], ValueError, "not convex"),
        (lambda p: p <= cp.Variable(6, boolean=True), ValueError, "not convex"),
        (lambda p: cp.FiniteSet(p[0], [0.1, 0.2]), ValueError, "not convex"),
        (lambda p: p <= cp.Parameter(), ValueError, "no value"),
        (lambda p: p <= np.r_[np.nan, np.ones(5)], ValueError, "NaN"),
        (lambda p: p >= np.inf, ValueError, "infinity"),
        (lambda p: cp.sum(p), TypeError, "not a cvxpy constraint"),
        (lambda p: True, TypeError, "not a cvxpy constraint"),
        (lambda p: E(K) == 4, TypeError, "among the problem's constraints"),
    ],
)
def test_a_bad_constraint_is_named(odd, error, message):
    with pytest.raises(error, match=f'"odd".*{message}'):
        die(4.5).solve(subject_to=lambda p: {"fine": p <= 0.5, "odd": odd(p)})


def test_what_cannot_take_raw_constraints_says_so():
    with pytest.raises(ValueError, match="conic solver"):
        die().solve("newton", subject_to=lambda p: p <= 0.5)
    with pytest.raises(TypeError, match="returned None"):
        die().solve(subject_to=lambda p: None)
    model = mx.ConditionalProblem.linear([0, 0, 1], [0, 1, 1], sample_weight=[1, 1, 0])
    with pytest.raises(ValueError, match="zero weight"):
        model.solve(subject_to=lambda p: p >= 0.1)


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (lambda y: 0.99 * y, "raw constraints"),  # too low a price lets the six pass its cap
        (lambda y: 1.01 * y, "raw slackness"),  # too high a one holds it below
    ],
)
def test_an_answer_with_spoiled_raw_duals_is_not_returned(monkeypatch, spoil, check):
    refined = raw_solve._refined
    monkeypatch.setattr(
        raw_solve, "_refined", lambda *given: (p := refined(*given))._replace(y=spoil(p.y))
    )
    with pytest.raises(mx.SolveError, match=check):
        die(4.5).solve("clarabel", subject_to=lambda p: p[5] <= 0.3)


def test_duals_of_the_wrong_sign_or_that_price_an_auxiliary_fail():
    def failures(subject_to, x, y):
        system = Raw.of(subject_to, (2,)).compiled(np.ones(2, bool)).system
        system = replace(system, A=system.A[:1], b=system.b[:1], cones=(Cones("non-negative", 1),))
        checks = raw_solve.raw_checks(system, Point(np.array(x), np.array([y])), 1e-9)
        return [check.name for check in checks if not check.ok]

    assert failures(lambda p: p[0] <= 0.3, [0.3, 0.7], 1.0) == []
    assert failures(lambda p: p[0] <= 0.3, [0.3, 0.7], -1.0) == ["raw duals"]
    assert failures(lambda p: p[0] <= cp.Variable(), [0.0, 1.0, 0.0], 1.0) == ["raw duals"]


@pytest.mark.parametrize(
    "cones",
    [
        Cones("second-order", 1, 4),
        Cones("semidefinite", 1, 6),
        Cones("exponential", 1, 3),
        Cones("power", 1, 3, (0.3, 0.7)),
        Cones("power", 1, 4, (0.2, 0.3, 0.5)),
    ],
)
def test_cones_and_their_duals_split_a_point_as_moreau_says(cones):
    # A point is its projection on K less a point of K*; stepping out from either leaves its cone.
    point, inside = np.r_[0.3, -0.4, np.ones(cones.size - 2)], cp.Variable(cones.size)
    by_hand(-cp.sum_squares(inside - point), cones.for_cvxpy(inside))
    primal, dual = inside.value[None], inside.value[None] - point
    assert max(cones.distance(primal, False), cones.distance(dual, True)) < 1e-7
    assert cones.distance(primal - 0.01 * dual, False) > 1e-4
    assert cones.distance(dual - 0.01 * primal, True) > 1e-4


@pytest.mark.parametrize(("size", "mean"), [(100, 0.7), (100, 0.8), (200, 0.8)])
def test_a_row_that_normalisation_makes_tight(size, mean):
    """Dominance over the uniform distribution, which the tilt to a higher mean has anyway."""
    grid = np.linspace(0, 1, size)
    problem, ceiling = mx.Problem(grid, [E(grid) == mean]), np.arange(1, size + 1) / size
    solution = problem.solve("clarabel", subject_to=lambda p: [cp.cumsum(p) <= ceiling])
    np.testing.assert_allclose(solution.probabilities, problem.solve().probabilities, atol=1e-8)
