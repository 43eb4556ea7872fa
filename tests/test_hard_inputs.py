"""Inputs on which maximum-entropy tools commonly give a wrong answer, or none."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse
from scipy.special import expit, logsumexp, softmax
from sklearn.datasets import load_breast_cancer, load_iris
from statsmodels.discrete.discrete_model import Logit

import maxent_cvx as mx
from maxent_cvx import E, P

from .dice import FACES, JAYNES_WEIGHT, MEAN, THREE_OR_SIX, die, tilted


def refusal(problem, solver):
    with pytest.raises(mx.InfeasibleError) as caught:
        problem.solve(solver)
    return caught.value


@pytest.mark.parametrize(("face", "weight"), [(6, np.inf), (1, -np.inf)])
def test_mean_at_an_end(face, weight, solver):
    solution = die(mean=MEAN == face).solve(solver)
    assert (solution.status, solution.entropy) == ("boundary", 0)
    assert solution.probabilities.tolist() == (FACES == face).tolist()
    assert solution.weights["mean"] == weight
    assert solution.zeros == [k for k in range(1, 7) if k != face]


def test_a_face_that_takes_two_constraints(solver):
    solution = die(event=THREE_OR_SIX == 1 / 2, mean=MEAN == 5.5).solve(solver)
    assert (solution.status, solution.zeros) == ("boundary", [1, 2, 3, 4])
    assert_allclose(solution.probabilities, [0, 0, 0, 0, 0.5, 0.5], rtol=1e-9)
    assert solution.weights.tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("mean", [7, 6.000001])
def test_mean_out_of_range(mean, solver):
    error = refusal(die(mean=MEAN == mean), solver)
    assert error.conflict == ["mean"]
    assert f"between 1 and 6, and {mean} was asked for" in str(error)


def test_mean_just_within_range(solver):
    solution = die(mean=MEAN == 5.999999).solve(solver)
    assert solution.status == "optimal"
    assert solution.probabilities[5] == approx(1e-6, rel=1e-2)


def test_a_conflict_among_harmless_bounds(solver):
    problem = die(
        ones=P({1}) <= 0.5,
        event=THREE_OR_SIX == 1 / 2,
        square=E(FACES**2).between(1, 36),
        mean=MEAN == 5.8,
        evens=P({2, 4, 6}) >= 0.1,
    )
    error = refusal(problem, solver)
    assert error.conflict == ["event", "mean"]
    assert "between 2 and 5.5" in str(error)


def test_impossible_moments(solver):
    x = np.linspace(0, 1, 200)
    moments = {k: E(x**k) == target for k, target in enumerate([0.7, 0.5, 0.2], 1)}
    assert refusal(mx.Problem(x, moments), solver).conflict in ([1, 3], [2, 3])


def test_a_target_of_exactly_zero(solver):
    solution = die(mean=E(FACES - 4.5) == 0).solve(solver)
    assert solution.status == "optimal"
    assert solution.weights["mean"] == approx(JAYNES_WEIGHT, abs=2e-9)


def test_a_constant_feature(solver):
    solution = die(constant=E(lambda k: 0.1) == 0.1, mean=MEAN == 4.5).solve(solver)
    assert (solution.status, solution.redundant) == ("optimal", ["constant"])
    assert_allclose(solution.weights, [0, JAYNES_WEIGHT], atol=2e-9)


def test_a_duplicated_feature(solver):
    solution = die(mean=MEAN == 4.5, again=MEAN == 4.5).solve(solver)
    assert (solution.status, solution.redundant) == ("optimal", ["mean", "again"])
    assert_allclose(solution.weights, JAYNES_WEIGHT / 2, atol=2e-9)
    assert_allclose(solution.probabilities, tilted(JAYNES_WEIGHT), atol=2e-9)


def test_all_levels_of_two_margins(solver):
    margins = [{"a": 0.2, "b": 0.8}, {"x": 0.1, "y": 0.3, "z": 0.6}]
    constraints = {
        level: P(lambda cell, level=level: level in cell) == share
        for level, share in (margins[0] | margins[1]).items()
    }
    problem = mx.Problem([(r, c) for r in "ab" for c in "xyz"], constraints)
    solution = problem.solve(solver)
    assert (solution.status, solution.redundant) == ("optimal", list("abxyz"))
    assert_allclose(solution.probabilities, np.outer([0.2, 0.8], [0.1, 0.3, 0.6]).flat, atol=1e-9)
    assert_allclose(solution.weights, problem.solve("newton").weights, atol=1e-7)


def test_a_constant_with_another_target(solver):
    problem = die(mean=MEAN == 4.5, constant=E(lambda k: 2) == 2.001)
    assert refusal(problem, solver).conflict == ["constant"]


def test_duplicates_with_different_targets(solver):
    problem = die(mean=MEAN == 4.5, event=THREE_OR_SIX == 0.5, again=MEAN == 4.500001)
    assert refusal(problem, solver).conflict == ["mean", "again"]


def test_iris_is_separated_in_part(solver):
    X, y = load_iris(return_X_y=True)
    solution = mx.ConditionalProblem.linear(X, y).solve(solver)
    p = solution.probabilities.to_numpy()
    assert solution.status == "boundary"
    assert (p[:, 0] == (y == 0)).all()
    design = np.c_[np.ones(100), X[50:]]
    coefficients = np.linalg.lstsq(design, np.log(p[50:, 2] / p[50:, 1]))[0]
    expected = [-42.6378, -2.46522, -6.68089, 9.42939, 18.2861]
    assert_allclose(coefficients, expected, rtol=5e-6)
    assert_allclose(solution.finite_weights[2] - solution.finite_weights[1], expected, rtol=5e-6)
    assert_allclose(solution.predict_proba(X), p, atol=1e-12)


def test_breast_cancer_is_completely_separated(solver):
    X, y = load_breast_cancer(return_X_y=True)
    solution = mx.ConditionalProblem.linear(X, y).solve(solver)
    assert (solution.status, solution.log_likelihood) == ("boundary", 0)
    assert "completely separated" in str(solution)
    assert (solution.probabilities[1] == y).all()
    new = X * np.random.default_rng(0).normal(1, 1e-3, X.shape)
    assert_allclose(solution.predict_proba(new).sum(axis=1), 1)
    assert (solution.predict(new) == y).mean() > 0.95


def test_a_pair_that_never_occurs(solver):
    xs, ys = list("aaaabbb"), list("uuvwuvv")
    features = {(x, y): lambda a, b, x=x, y=y: (a, b) == (x, y) for x in "ab" for y in "vw"}
    solution = mx.ConditionalProblem(xs, ys, features).solve(solver)
    assert solution.status == "boundary"
    assert_allclose(solution.weights, [-np.log(2), -np.log(2), np.log(2), -np.inf], atol=1e-8)
    assert solution.zeros == [(4, "w"), (5, "w"), (6, "w")]
    assert_allclose(solution.predict_proba(["b", "new"]), [[1 / 3, 2 / 3, 0], [1 / 3] * 3])


def test_columns_of_mixed_size_with_rare_positives(solver):
    rng = np.random.default_rng(1)
    X = np.c_[rng.random(600) < 0.3, rng.normal(1e3, 30, 600), rng.normal(1e4, 100, 600)]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    y = rng.random(600) < expit(Z @ [0.3, 0.8, -0.5] - 4)
    solution = mx.ConditionalProblem.linear(X, y).solve(solver)
    expected = Logit(y, np.c_[np.ones(600), Z]).fit()
    assert_allclose(solution.weights.iloc[1:] * X.std(axis=0), expected.params[1:], atol=1e-6)
    assert_allclose(solution.probabilities[True], expected.predict(), atol=1e-7)


def test_a_log_prior_that_spans_2000_nats(solver):
    # Any plan of the form exp(log prior + u_i + v_j) is the optimum for its own margins.
    n = 8
    source, sink = np.divmod(np.arange(n * n), n)
    log_prior = -2000 * ((source - sink) / (n - 1)) ** 2
    shift = 2000 * (source - sink) / (n - 1) ** 2  # the diagonal and its neighbour tie
    planted = np.exp(log_prior + shift - logsumexp(log_prior + shift))
    margins = np.c_[np.eye(n)[source], np.eye(n)[sink]]
    problem = mx.Problem(range(n * n), [E(margins) == planted @ margins], log_prior=log_prior)
    assert_allclose(problem.solve(solver).probabilities, planted, atol=1e-8)


def test_a_target_2000_nats_into_the_tail_of_the_prior(solver):
    problem = mx.Problem(range(1, 7), {"mean": MEAN == 4.5}, log_prior=-400 * FACES)
    solution = problem.solve(solver)
    assert_allclose(solution.probabilities, tilted(JAYNES_WEIGHT), atol=2e-9)
    assert solution.weights["mean"] == approx(400 + JAYNES_WEIGHT, abs=1e-8)


def test_a_zero_prior_where_the_target_needs_mass(solver):
    error = refusal(die(prior=[1, 1, 1, 1, 0, 0], mean=MEAN == 4.5), solver)
    assert error.conflict == ["mean"]
    assert "prior" in str(error) and "between 1 and 4" in str(error)


def test_a_zero_prior_is_not_a_boundary(solver):
    solution = die(prior=[0, 1, 1, 1, 1, 1], event=THREE_OR_SIX == 0.5).solve(solver)
    assert (solution.status, solution.zeros) == ("optimal", [])
    assert_allclose(solution.probabilities, [0, 1 / 6, 1 / 4, 1 / 6, 1 / 6, 1 / 4], rtol=1e-8)


@pytest.mark.parametrize("target", [1e-9, 1e-20, 1e-100])
def test_a_tiny_target_is_not_zero(target, solver):
    solution = die(rare=P({1}) == target).solve(solver)
    assert solution.status == "optimal"
    assert solution.weights["rare"] == approx(np.log(5 * target), abs=1e-6)


@pytest.mark.parametrize("bound", [P({1}) >= 0, P({0}) <= 1, P({2}).between(0, 0.5)])
def test_a_slack_bound_on_a_very_rare_event_has_no_weight(bound, solver):
    solution = mx.Problem(range(3), [bound], log_prior=[0, -50, -60]).solve(solver)
    assert solution.weights.item() == 0


@pytest.mark.parametrize("name", ["auto", "newton"])
def test_a_sparse_matrix_with_a_column_far_from_zero(name):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = np.eye(6)[rng.integers(6, size=24)], rng.integers(2, size=24)
        # Each column is a group, whose own share of each label is the answer.
        shares = (X @ (X.T @ np.eye(2)[y])) / (X @ X.sum(axis=0))[:, None]
        far = sparse.csr_array(X + 2.0**20 * (np.arange(6) % 2))
        solution = mx.ConditionalProblem.linear(far, y).solve(name)
        assert_allclose(solution.probabilities, shares, rtol=1e-7, atol=0)


@pytest.mark.parametrize("name", ["auto", "newton"])
def test_separable_data_with_a_faint_l1_penalty(name):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y, mass = rng.normal(size=(4, 4)), np.array([0, 1, 2, 1]), rng.dirichlet(np.ones(4) / 2)
        solution = mx.ConditionalProblem.linear(X, y, sample_weight=mass, l1=1e-6).solve(name)
        slope = (np.eye(3)[y] - solution.probabilities.to_numpy()).T * mass @ X
        w = solution.weights.to_numpy().reshape(3, 5)[:, 1:]
        assert_allclose(slope[w != 0], 1e-6 * np.sign(w[w != 0]), atol=5e-9)
        assert abs(slope).max() <= 1e-6 + 5e-9


def test_moments_of_small_counts_on_a_vast_support():
    F = np.arange(1e4)[:, None] ** [1, 2, 3]
    planted = softmax(F @ [0.05, 0, -1 / 216])
    solution = mx.Problem(range(len(F)), [E(F) == planted @ F]).solve()
    assert_allclose(solution.probabilities, planted, atol=1e-6)


def test_a_target_below_the_least_of_a_feature_with_a_vast_range(solver):
    assert refusal(die(size=E(1000.0**FACES) == 500), solver).conflict == ["size"]


def test_a_sentinel_that_swamps_its_column_is_refused_by_name():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": np.r_[1e16, rng.normal(size=99)]})
    with pytest.raises(mx.SolveError, match="income"):
        mx.ConditionalProblem.linear(X, X["income"] > rng.logistic(size=100)).solve()


def test_a_large_sparse_table_with_a_dependent_column():
    F = (np.random.default_rng(0).random((150_000, 4)) < [0, 5e-4, 0.01, 0.3]) * 1.0
    F[:, 0] = 2 * F[:, 1] + 1
    planted = softmax(F @ [0, 1, -1, 0.5])
    targets = [math.fsum(planted * column) for column in F.T]
    problem = mx.Problem(range(len(F)), [E(sparse.csr_array(F), names=list("abcd")) == targets])
    solution = problem.solve(solver_options={"max_iterations": 30})
    assert solution.redundant == ["a", "b"]
    assert_allclose(solution.probabilities, planted, rtol=1e-6)


def test_margins_whose_targets_carry_the_rounding_of_a_long_sum():
    rng = np.random.default_rng(0)
    F = np.hstack([np.eye(size)[rng.integers(size, size=200_000)] for size in (2, 3)])
    planted = softmax(F @ rng.normal(size=5))
    targets = (F * planted[:, None]).sum(axis=0)
    solution = mx.Problem(range(len(F)), [E(F) == targets]).solve()
    assert_allclose(solution.probabilities, planted, rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 1024])
def test_a_bound_at_an_end_that_a_tiny_prior_all_but_meets(offset):
    constraints = [E((FACES == 1) + offset) <= offset, MEAN == 4]
    solution = mx.Problem(FACES, constraints, log_prior=-50.0 * (FACES == 1)).solve("newton")
    assert (solution.status, solution.zeros) == ("boundary", [1])


@pytest.mark.parametrize("outlier", [1e6, 1e9, 1e11, 1e12, 1e13, 1e15])
def test_a_sentinel_gives_the_right_fit_or_a_named_refusal(outlier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 2))
    y = X @ [1, -0.5] + rng.logistic(size=50) > 0
    X[0, 0], y[0] = outlier, True  # a row that is predicted with certainty has no influence
    expected = mx.ConditionalProblem.linear(X[1:], y[1:]).solve("newton").predict_proba(X)
    try:
        solution = mx.ConditionalProblem.linear(X, y).solve("newton")
    except mx.SolveError as error:
        assert outlier > 1e9 and "(True, 0)" in str(error)
    else:
        np.testing.assert_allclose(solution.probabilities, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("constant", [1.0, 0.1, 2019.0])
@pytest.mark.parametrize("rows", [1000, 100_000])
def test_a_constant_column_beside_the_intercept(constant, rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y = X[:, 0] + rng.logistic(size=rows) > 0
    plain = mx.ConditionalProblem.linear(X, y).solve("newton")
    padded = mx.ConditionalProblem.linear(np.c_[X, np.full(rows, constant)], y).solve("newton")
    np.testing.assert_allclose(padded.weights, [*plain.weights, 0], atol=1e-7)
    assert padded.redundant == [(True, "intercept"), (True, 3)]


@pytest.mark.parametrize("seed", range(3))
def test_float32_shares_are_collinear_as_their_float64_are(seed, solver):
    rng = np.random.default_rng(seed)
    shares, y = rng.dirichlet(np.ones(3), 50), rng.integers(2, size=50)
    for declare in (
        lambda table: mx.ConditionalProblem.linear(table, y),
        lambda table: mx.Problem(range(50), [E(table) == [0.3, 0.3, 0.4]]),
        lambda table: mx.Problem(range(50), [E(table) == table.mean(axis=0)]),
    ):
        exact, short = (declare(t).solve(solver) for t in (shares, shares.astype(np.float32)))
        np.testing.assert_allclose(short.probabilities, exact.probabilities, atol=1e-6)
        assert short.redundant == exact.redundant != []


def test_values_that_differ_only_in_their_last_digits_are_refused():
    with pytest.raises(ValueError, match=r'"time".*last digits'):
        mx.Problem(range(6), {"time": E(np.arange(6) + 1.7e15) == 3.5 + 1.7e15})


def test_tight_soft_targets_that_conflict():
    k = np.arange(1, 7)
    die = mx.Problem(k, [E(k).near(4.5, sd=1e-3), E(k).near(3, sd=1e-3)])
    assert die.solve("clarabel").expect(k) == pytest.approx(3.75, abs=1e-6)


@pytest.mark.parametrize("mean", [lambda F, q: q @ F, lambda F, q: (F * q[:, None]).sum(axis=0)])
def test_summed_targets_of_a_constant_and_of_repeated_timestamps(mean):
    rng = np.random.default_rng(0)
    z = rng.normal(size=80_000)
    F = np.c_[np.full(len(z), 0.35), 1.7e9 + 86400 * z, 3 * (1.7e9 + 86400 * z)]
    q = np.exp(z / 4) / np.exp(z / 4).sum()
    solution = mx.Problem(range(len(z)), [E(F) == mean(F, q)]).solve()
    np.testing.assert_allclose(solution.probabilities, q, rtol=1e-6)
