"""What must hold of every problem, on seeded random ones."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse
from scipy.special import rel_entr, softmax

import maxent_cvx as mx
from maxent_cvx import E

pytestmark = pytest.mark.parametrize("seed", range(6))


class Drawn(NamedTuple):
    """Equalities, one-sided bounds and intervals, all met by the distribution ``inside``."""

    F: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    prior: np.ndarray
    inside: np.ndarray

    @property
    def problem(self):
        constraint = E(self.F).between(self.lower, self.upper)
        return mx.Problem(range(len(self.prior)), [constraint], prior=self.prior)


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture
def drawn(rng):
    n = rng.integers(12, 60)
    F, prior = rng.normal(size=(n, 5)), rng.dirichlet(np.full(n, 3))
    inside = softmax(F @ rng.normal(size=5) / 2 + rng.normal(size=n) / 2)
    below, above = [0, 0, 0.05, np.inf, 0.1], [0, 0, np.inf, 0.05, 0.1]
    return Drawn(F, inside @ F - below, inside @ F + above, prior, inside)


@pytest.fixture
def labelled(rng):
    X = rng.normal(size=(60, 2))
    return X, (X @ rng.normal(size=(2, 3)) / 2 + rng.gumbel(size=(60, 3))).argmax(axis=1)


def same_distribution(first, second, atol=1e-8):
    assert first.status == second.status
    assert_allclose(first.probabilities, second.probabilities, atol=atol)


def test_rescaling_features_only_rescales_the_weights(drawn, rng, solver):
    units, before = 10 ** rng.uniform(-6, 9, 5), drawn.problem.solve("newton")
    scaled = drawn._replace(F=drawn.F * units, lower=drawn.lower * units, upper=drawn.upper * units)
    after = scaled.problem.solve(solver)
    same_distribution(after, before)
    assert_allclose(after.weights * units, before.weights, atol=1e-7)


def test_shifting_features_only_moves_log_z(drawn, rng, solver):
    by, before = 10 ** rng.uniform(0, 6, 5), drawn.problem.solve("newton")
    shifted = drawn._replace(F=drawn.F + by, lower=drawn.lower + by, upper=drawn.upper + by)
    after = shifted.problem.solve(solver)
    same_distribution(after, before)
    assert_allclose(after.weights, before.weights, atol=1e-7)
    assert after.log_partition - after.weights @ by == approx(before.log_partition, abs=1e-6)


def test_order_does_not_matter(drawn, rng):
    rows, columns = rng.permutation(len(drawn.F)), rng.permutation(5)
    F, lower, upper, prior, _ = drawn
    shuffled = Drawn(F[rows][:, columns], lower[columns], upper[columns], prior[rows], None)
    before, after = drawn.problem.solve("newton"), shuffled.problem.solve("newton")
    assert_allclose(after.probabilities, before.probabilities.iloc[rows], atol=1e-8)
    assert_allclose(after.weights, before.weights.iloc[columns], atol=1e-7)


def test_duplicates_share_their_weight_equally(drawn, solver):
    F, lower, upper = (np.tile(values, 2) for values in drawn[:3])
    before = drawn.problem.solve("newton")
    after = drawn._replace(F=F, lower=lower, upper=upper).problem.solve(solver)
    same_distribution(after, before)
    assert_allclose(after.weights, np.tile(before.weights / 2, 2), atol=1e-7)


def test_a_sparse_table_is_the_dense_one(drawn):
    packed = drawn._replace(F=sparse.csc_matrix(drawn.F))
    same_distribution(packed.problem.solve("newton"), drawn.problem.solve("newton"))


@pytest.mark.parametrize("l2", [0, 0.1])
def test_a_sample_weight_is_repeated_rows(labelled, rng, l2):
    (X, y), counts = labelled, rng.integers(0, 4, 60)
    weighted = mx.ConditionalProblem.linear(X, y, sample_weight=counts, l2=l2).solve("clarabel")
    repeated = mx.ConditionalProblem.linear(X.repeat(counts, 0), y.repeat(counts), l2=l2)
    expected = repeated.solve("newton")
    assert_allclose(weighted.weights, expected.weights, atol=1e-7)
    assert_allclose(weighted.probabilities, expected.predict_proba(X), atol=1e-7)
    assert weighted.log_likelihood == approx(expected.log_likelihood, abs=1e-6)


def test_the_four_ways_to_declare_a_conditional_model_agree(labelled):
    X, y = labelled
    design = np.c_[np.ones(len(X)), X]
    functions = {(k, j): lambda x, y, k=k, j=j: x[j] * (y == k) for k in (1, 2) for j in range(3)}
    cube = np.array([np.kron(np.eye(3)[:, 1:], row) for row in design])
    expected = mx.ConditionalProblem.linear(X, y).solve("newton")
    for problem in (
        mx.ConditionalProblem(design, y, functions),
        mx.ConditionalProblem(design, y, lambda x, y: {(y, j): x[j] for j in range(3) if y}),
        mx.ConditionalProblem.choice(cube, y),
    ):
        solution = problem.solve("newton")
        same_distribution(solution, expected)
        assert_allclose(solution.weights, expected.weights, atol=1e-7)


def test_each_weight_is_the_slope_of_the_optimum(drawn):
    def optimum(move):
        moved = drawn._replace(lower=drawn.lower + move, upper=drawn.upper + move)
        return -rel_entr(moved.problem.solve("newton", tol=1e-12).probabilities, drawn.prior).sum()

    slopes = [(optimum(move) - optimum(-move)) / 2e-5 for move in 1e-5 * np.eye(5)]
    assert_allclose(slopes, -drawn.problem.solve().weights, atol=1e-6)


def test_weak_duality_at_any_weights_and_strong_at_the_optimum(drawn, rng):
    problem = drawn.problem
    solution = problem.solve("newton")
    best = rel_entr(solution.probabilities, drawn.prior).sum()
    assert problem.dual_function(solution.weights) == approx(best, abs=1e-8)
    for size in np.logspace(-3, 3, 10):
        w = solution.weights.to_numpy() + size * rng.normal(size=5)
        w[2], w[3] = abs(w[2]), -abs(w[3])  # the other signs give −inf
        value = problem.dual_function(w)
        assert -np.inf < value < best
        assert (
            value
            <= problem.lagrangian(drawn.inside, w)
            <= rel_entr(drawn.inside, drawn.prior).sum()
        )


def test_the_dual_of_a_fitted_model_is_its_mean_log_likelihood(labelled, rng):
    (X, y), w = labelled, rng.normal(size=(2, 3))
    p = softmax(np.c_[np.zeros(60), w[:, 0] + X @ w[:, 1:].T], axis=1)
    problem = mx.ConditionalProblem.linear(X, y)
    assert problem.dual_function(w.ravel()) == approx(np.log(p[np.arange(60), y]).mean())
