"""Standard errors against published figures and statsmodels; ``expect`` and ``sample``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from statsmodels.discrete.conditional_models import ConditionalLogit

import maxent_cvx as mx
from maxent_cvx import E, P
from tests.dice import FACES, JAYNES_WEIGHT, MEAN, die, tilted

linear, choice = mx.ConditionalProblem.linear, mx.ConditionalProblem.choice
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = (X @ [1, -0.5] + RNG.logistic(size=120) > 0) * 1
CUBE = RNG.normal(size=(40, 3, 2))
CHOSEN = (CUBE @ [1, -1] + RNG.gumbel(size=(40, 3))).argmax(axis=1)
THROWS = {1: 3, 2: 5, 3: 9, 4: 12, 5: 11, 6: 20}


def logit(X, y, **options):
    return sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), **options).fit(tol=1e-13)


def test_the_election_study():
    data = sm.datasets.anes96.load_pandas()
    solution = linear(data.exog, data.endog).solve()
    errors = solution.standard_errors
    assert_allclose(errors[[(6, "intercept"), (6, "selfLR")]], [1.059955, 0.1434089], atol=1e-6)
    peer = sm.MNLogit(data.endog, sm.add_constant(data.exog)).fit(disp=False)
    assert_allclose(solution.covariance, peer.cov_params(), atol=1e-8)
    assert errors.index.equals(solution.weights.index)


def test_travel_mode(solver):
    data = sm.datasets.modechoice.load_pandas().data
    air, train, bus = (data["mode"] == mode for mode in (1, 2, 3))
    cube = np.c_[air, train, bus, data.gc, data.ttme, data.hinc * air].reshape(-1, 4, 6)
    solution = choice(cube, data.choice.to_numpy().reshape(-1, 4)).solve(solver)
    assert_allclose(solution.standard_errors[0], 0.77906, atol=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e9, 0), (1, 1e3), (60, 1.7e9)])
def test_columns_in_any_units(scale, offset, solver):
    # The peer fits the plain columns. Its covariance then follows the change of variables.
    change = np.array([[1, -offset / scale, 0], [0, 1 / scale, 0], [0, 0, 1]])
    solution = linear(X * [scale, 1] + [offset, 0], Y).solve(solver)
    assert_allclose(solution.covariance, change @ logit(X, Y).cov_params() @ change.T, rtol=1e-5)


def test_sparse_columns_far_from_the_origin():
    change = np.array([[1, -1e5, 0], [0, 1, 0], [0, 0, 1]])
    solution = linear(sparse.csr_array(X + np.array([1e5, 0])), Y).solve("newton")
    assert_allclose(solution.covariance, change @ logit(X, Y).cov_params() @ change.T, rtol=1e-5)


def test_sample_weights_are_frequencies(solver):
    weight = np.arange(120) % 4
    peer = logit(X.repeat(weight, axis=0), Y.repeat(weight))
    errors = linear(X, Y, sample_weight=weight).solve(solver).standard_errors
    assert_allclose(errors, peer.bse, rtol=1e-6)


def test_feature_functions_give_the_errors_of_the_same_regression():
    features = {"one": lambda x, y: y, "a": lambda x, y: x[0] * y, "b": lambda x, y: x[1] * y}
    errors = mx.ConditionalProblem(X, Y, features).solve().standard_errors
    assert_allclose(errors, logit(X, Y).bse, rtol=1e-6)


def test_choices_among_what_is_available():
    available = np.ones((40, 3), bool)
    available[np.arange(15), (CHOSEN[:15] + 1) % 3] = False
    groups, picked = np.nonzero(available)[0], np.eye(3)[CHOSEN][available]
    peer = ConditionalLogit(picked, CUBE[available], groups=groups).fit(method="newton")
    solution = choice(CUBE, CHOSEN, available=available).solve()
    assert_allclose(solution.covariance, peer.cov_params(), rtol=1e-5)


def test_counts_of_choices_are_so_many_samples():
    counts = np.random.default_rng(1).integers(0, 6, (40, 2)) + np.array([1, 0])
    peer = sm.GLM(counts, CUBE[:, 0] - CUBE[:, 1], sm.families.Binomial()).fit(tol=1e-13)
    assert_allclose(choice(CUBE[:, :2], counts).solve().covariance, peer.cov_params(), rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_a_distribution_fitted_to_samples_is_a_poisson_regression(offset, solver):
    prior, features = np.array([1, 2, 1, 2, 3, 1]), np.c_[FACES, FACES % 2]
    counts, design = [*THROWS.values()], sm.add_constant(features)
    peer = sm.GLM(counts, design, sm.families.Poisson(), exposure=prior).fit(tol=1e-13)
    for samples in (THROWS, FACES.repeat(counts)):
        problem = mx.Problem(range(1, 7), [features + offset], samples=samples, prior=prior)
        assert_allclose(problem.solve(solver).covariance, peer.cov_params()[1:, 1:], rtol=1e-6)


def thrown(*constraints, **options):
    return mx.Problem(range(1, 7), constraints, samples=THROWS, **options)


@pytest.mark.parametrize(
    ("solve", "reason"),
    [
        (lambda: die(mean=MEAN == 4.5).solve(), "outright"),
        (lambda: thrown(MEAN, P({1}) <= 0.01).solve(), '"c2"'),
        (lambda: thrown(MEAN).with_targets({"c1": 4}).solve(), '"c1"'),
        (lambda: thrown(E(FACES, given={1, 2})).solve(), "conditional view"),
        (lambda: thrown(MEAN, 2 * MEAN).solve(), '"c1" and "c2" are redundant'),
        (lambda: thrown(MEAN).solve(subject_to=lambda p: p <= 0.3), "subject_to"),
        (lambda: thrown(MEAN, ratio_bounds=(0.1, 1.8)).solve(), "ratio_bounds"),
        (lambda: linear(X, Y, l2=0.1).solve(), "penalty"),
        (lambda: linear(X, Y, l1=0.1).solve(), "penalty"),
        (lambda: linear(X, X[:, 0] > 0).solve(), "boundary"),
    ],
)
def test_errors_that_would_mean_nothing_are_refused(solve, reason):
    solution = solve()
    for member in ("standard_errors", "covariance"):
        with pytest.raises(ValueError, match=f"no standard errors.*{reason}"):
            getattr(solution, member)


def test_expect_takes_what_e_takes():
    solution, p = die(mean=MEAN == 4.5).solve(), tilted(JAYNES_WEIGHT)
    for square in (lambda k: k**2, FACES**2, {k: k**2 for k in range(1, 7)}, E(FACES**2)):
        assert_allclose(solution.expect(square), p @ FACES**2)
    assert_allclose(solution.expect(2 * MEAN - P({6}) + 1), 10 - p[5])
    assert_allclose(solution.expect(P({6}, given={5, 6}) - 1), p[5] / p[4:].sum() - 1)
    for table in (np.c_[FACES, FACES > 5], sparse.csr_array(np.c_[FACES, FACES > 5])):
        assert_allclose(solution.expect(table), [4.5, p[5]])
    named = solution.expect(E(np.c_[FACES, -FACES], names=np.array(["up", "down"])))
    assert named.round(6).to_dict() == {"up": 4.5, "down": -4.5}
    with pytest.raises(TypeError, match="without a comparison"):
        solution.expect(MEAN == 4.5)


def test_expect_ignores_what_has_no_probability_and_names_a_nan_that_has_some():
    solution = die(never=P({1}) == 0).solve()
    assert_allclose(solution.expect(np.r_[np.nan, FACES[1:]]), 4)
    with pytest.raises(ValueError, match="NaN at outcome 6"):
        solution.expect(np.r_[FACES[1:], np.nan])
    with pytest.raises(ValueError, match="zero probability"):
        solution.expect(E(FACES, given={1}))


def test_expect_in_a_conditional_model_averages_over_the_weighted_samples():
    weight = np.arange(120) % 4
    solution = linear(X, Y, sample_weight=weight).solve()
    assert_allclose(solution.expect(P({1})), np.average(Y, weights=weight))
    assert_allclose(solution.expect(lambda x, y: x[0] * y), np.average(X[:, 0] * Y, weights=weight))


def test_draws_follow_the_distribution_and_the_seed():
    solution = die(mean=MEAN == 4.5).solve()
    draws = solution.sample(20_000, rng=0)
    assert stats.chisquare(np.bincount(draws)[1:], 20_000 * tilted(JAYNES_WEIGHT)).pvalue > 0.01
    assert (draws == solution.sample(20_000, rng=np.random.default_rng(0))).all()
    assert (draws != solution.sample(20_000, rng=1)).any()
    assert set(die(mean=MEAN == 6).solve().sample(100)) == {6}
    assert len(solution.sample(0)) == 0


def test_draws_are_outcomes_of_the_kind_given():
    pairs = [("a", 1), ("b", 2)]
    assert set(mx.Problem(pairs).solve().sample(50, rng=0)) == set(pairs)
    for kind in (pd.DataFrame, pl.DataFrame):
        draws = mx.Problem(kind({"x": [5, 7]}), [E("x") == 6.5]).solve().sample(4000, rng=0)
        assert isinstance(draws, kind)
        assert abs(draws["x"].mean() - 6.5) < 0.05


def test_a_conditional_model_draws_a_label_for_each_sample():
    solution = linear(X, np.array(["no", "yes"])[Y]).solve()
    shares = (solution.sample(2000, rng=0) == "yes").mean(axis=1)
    assert_allclose(shares, logit(X, Y).predict(), atol=0.045)


@pytest.mark.parametrize("size", [-1, 2.5, None])
def test_a_bad_size_is_named(size):
    for problem in (die(), linear(X, Y)):
        with pytest.raises((TypeError, ValueError), match="size"):
            problem.solve().sample(size)
