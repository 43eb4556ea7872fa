"""The l1 and l2 penalties, against the penalised likelihood and against scikit-learn."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import maxent_cvx as mx

RNG = np.random.default_rng(3)
X = RNG.normal(size=(60, 4)) * [1, 3, 0.3, 1] + [0, 2, 0, -1]
LABELS = (X @ RNG.normal(size=(4, 3)) / 2 + RNG.gumbel(size=(60, 3))).argmax(axis=1)
CUBE = RNG.normal(size=(40, 3, 5))
CHOSEN = (CUBE @ [1, -1, 0.5, 0, 0] + RNG.gumbel(size=(40, 3))).argmax(axis=1)
WEIGHT = RNG.integers(1, 4, 60)
PENALTIES = [(0.05, 0), (0, 0.1), (0.03, 0.2)]
SOLVERS = ["scs", "clarabel", "newton"]


def likeliest(scores, w, observed, weight, l1, l2):
    """Minimise the penalised mean negative log-likelihood, and return P."""
    losses = cp.log_sum_exp(scores, axis=1) - scores[np.arange(len(observed)), observed]
    loss = weight @ losses / weight.sum() + l1 * cp.sum(cp.abs(w)) + l2 / 2 * cp.sum_squares(w)
    problem = cp.Problem(cp.Minimize(loss))
    problem.solve("SCS", eps_abs=1e-10, eps_rel=1e-10)
    assert problem.status == "optimal"
    return np.exp(scores.value - cp.log_sum_exp(scores, axis=1, keepdims=True).value)


@pytest.mark.parametrize(("l1", "l2"), PENALTIES)
def test_a_choice_model(l1, l2):
    w = cp.Variable(5)
    scores = cp.vstack([CUBE[:, k] @ w for k in range(3)]).T
    likeliest(scores, w, CHOSEN, np.ones(40), l1, l2)
    problem = mx.ConditionalProblem.choice(CUBE, CHOSEN, l1=l1, l2=l2)
    for solver in SOLVERS:
        weights = problem.solve(solver).weights
        assert_allclose(weights, w.value, atol=1e-6)
        assert ((weights == 0) == (abs(w.value) < 1e-7)).all()
    assert (weights == 0).any() == bool(l1)


@pytest.mark.parametrize(("l1", "l2"), PENALTIES)
@pytest.mark.parametrize("table", [np.asarray, sparse.csr_array])
def test_softmax_with_sample_weights_and_free_intercepts(l1, l2, table):
    w, intercept = cp.Variable((4, 3)), cp.Variable((1, 3))
    expected = likeliest(X @ w + np.ones((60, 1)) @ intercept, w, LABELS, WEIGHT, l1, l2)
    problem = mx.ConditionalProblem.linear(table(X), LABELS, sample_weight=WEIGHT, l1=l1, l2=l2)
    for solver in SOLVERS:
        solution = problem.solve(solver)
        assert_allclose(solution.probabilities, expected, atol=1e-6)
        assert_allclose(solution.weights.to_numpy().reshape(3, 5)[:, 1:], w.value.T, atol=1e-6)
    assert problem.verify(expected).ok
    textbook = problem.to_cvxpy()
    textbook.problem.solve("CLARABEL")
    assert_allclose(textbook.p.value, expected, atol=1e-3)


@pytest.mark.parametrize("y", [LABELS, LABELS == 1])
def test_l2_is_scikit_learns_inverse_c_times_n(y, solver):
    peer = LogisticRegression(C=0.5, solver="newton-cg", tol=1e-12).fit(X, y)
    weights = mx.ConditionalProblem.linear(X, y, l2=1 / (0.5 * 60)).solve(solver).weights
    assert_allclose(
        weights.to_numpy().reshape(-1, 5), np.c_[peer.intercept_, peer.coef_], atol=1e-6
    )


def test_a_large_l1_leaves_the_intercept_alone_even_far_from_the_origin(solver):
    y = LABELS == 1
    weights = mx.ConditionalProblem.linear(X + 1e6, y, l1=10).solve(solver).weights
    assert (weights.iloc[1:] == 0).all()
    assert_allclose(expit(weights.iloc[0]), y.mean(), rtol=1e-8)


@pytest.mark.parametrize("l1", [0.1, 1e-6])
def test_a_penalty_makes_the_weights_of_separated_data_finite(l1, solver):
    # The feature's mean is 1 in the data, and l1 lets it fall to 1 − l1 = sigmoid(w).
    problem = mx.ConditionalProblem([-1, 1], [-1, 1], {"agree": lambda x, y: x == y}, l1=l1)
    solution = problem.solve(solver)
    assert solution.status == "optimal"
    assert_allclose(solution.weights, np.log((1 - l1) / l1), rtol=1e-6)


def test_duplicated_columns_share_their_weight(solver):
    y = LABELS == 1
    once = mx.ConditionalProblem.linear(X, y, l1=0.01).solve(solver)
    twice = mx.ConditionalProblem.linear(np.c_[X, X], y, l1=0.01).solve(solver)
    assert_allclose(twice.probabilities, once.probabilities, atol=1e-8)
    assert_allclose(twice.weights.iloc[1:], np.tile(once.weights.iloc[1:] / 2, 2), atol=1e-7)


@pytest.mark.parametrize("penalty", [{"l1": -1}, {"l2": np.inf}, {"l2": np.nan}])
def test_a_bad_penalty_is_named(penalty):
    with pytest.raises(ValueError, match=next(iter(penalty))):
        mx.ConditionalProblem.linear(X, LABELS, **penalty)
