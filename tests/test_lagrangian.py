"""The saddle point, probed with ``lagrangian``, and the gap closing in ``history``."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import maxent_cvx as mx
from tests.derivation_cases import CASES
from tests.derivation_world import anywhere, at_the_optimum
from tests.dice import FACES, JAYNES_WEIGHT, MEAN, THREE_OR_SIX, die, tilted

FINITE = [name for name, case in CASES.items() if case.nodes is None and not case.subject_to]
P = np.array([0.1, 0.1, 0.1, 0.2, 0.2, 0.3])  # its mean is 4.2


def test_by_hand():
    entropy = stats.entropy(P)
    assert die(mean=MEAN == 4.5).lagrangian(P, [2]) == pytest.approx(-entropy + 2 * 0.3)
    assert die(mean=MEAN.near(4.5, sd=0.5)).lagrangian(P, [2]) == pytest.approx(-entropy + 0.1)
    interval = die(mean=MEAN.between(4, 5))
    assert interval.lagrangian(P, [2]) == pytest.approx(-entropy + 2 * (4 - 4.2))
    assert interval.lagrangian(P, [-2]) == pytest.approx(-entropy - 2 * (5 - 4.2))
    with_prior = die(FACES, mean=MEAN == 4.5)
    assert with_prior.lagrangian(P, [2]) == pytest.approx(stats.entropy(P, FACES) + 2 * 0.3)


def test_a_density_by_hand():
    problem = mx.Problem(mx.Interval(0, np.inf), {"mean": mx.E(lambda x: x) == 2})
    other = stats.gamma(3)
    assert problem.lagrangian(other.pdf, [-0.5]) == pytest.approx(-other.entropy() - 0.5 * (2 - 3))


def test_arguments_are_matched_by_name():
    problem = die(mean=MEAN == 4.5, threes=THREE_OR_SIX == 0.5)
    p = pd.Series(P, FACES)[::-1]
    expected = -stats.entropy(P) + 2 * 0.3 - 1 * 0.1
    assert problem.lagrangian(p, {"threes": -1, "mean": 2}) == pytest.approx(expected)


def test_outside_its_domain_it_is_infinite():
    assert die(mean=MEAN >= 4.5).lagrangian(P, [-1]) == -np.inf
    assert die([1, 1, 1, 1, 1, 0], mean=MEAN == 4).lagrangian(P, [1]) == np.inf


def test_beyond_the_ratio_bounds_it_is_infinite():
    """Else a P out of bounds could take L below its minimum, the dual function."""
    problem = mx.Problem(range(1, 7), {"mean": MEAN == 4}, ratio_bounds=(0.5, 1.5))
    assert problem.lagrangian(tilted(2), [2]) == np.inf


@pytest.mark.parametrize(
    ("p", "w", "message"),
    [
        (2 * P, [1], "sum to one"),
        ([1.5, -0.5, 0, 0, 0, 0], [1], "negative"),
        (P[:5], [1], "6 outcomes"),
        (P, [1, 2], "1 constraint"),
        (P, {"maen": 1}, 'Did you mean "mean"'),
        (P, [np.nan], "NaN"),
    ],
)
def test_bad_arguments(p, w, message):
    with pytest.raises(ValueError, match=message):
        die(mean=MEAN == 4.5).lagrangian(p, w)


@pytest.mark.parametrize("name", FINITE)
def test_the_solution_is_a_saddle_point(name):
    """L(P*, w) ≤ L(P*, w*) ≤ L(P, w*), and the middle is the primal optimum."""
    case = CASES[name]
    problem, solution = case.problem, case.solution
    middle = problem.lagrangian(solution.probabilities, solution.weights)
    assert middle == pytest.approx(at_the_optimum(case).objective(), abs=1e-8)
    for seed in range(5):
        other = anywhere(case, seed)
        assert problem.lagrangian(solution.probabilities, other.w.ravel()) <= middle + 1e-8
        assert problem.lagrangian(other.p[0].squeeze(), solution.weights) > middle


def test_the_two_orders_of_play_agree():
    """Both games are played by a general optimiser, on the Lagrangian alone."""
    problem = mx.Problem([0, 1], {"one": mx.P({1}) == 0.8})

    def least(function, low, high):
        return optimize.minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-7})

    def value(p, w):
        return problem.lagrangian([1 - p, p], [w])

    dual = least(lambda w: -least(lambda p: value(p, w), 0, 1).fun, -5, 5)
    primal = least(lambda p: max(value(p, -5), value(p, 5)), 0, 1)  # it is linear in w
    assert -dual.fun == pytest.approx(-stats.entropy([0.2, 0.8]), abs=1e-9)
    assert primal.fun == pytest.approx(-dual.fun, abs=1e-6)
    assert (dual.x, primal.x) == pytest.approx((np.log(4), 0.8), abs=1e-4)


def test_history_starts_at_the_uniform_die_and_takes_newton_steps():
    history = die(mean=MEAN == 4.5).solve("newton").history
    assert list(history.columns) == ["dual", "primal", "gap", "residual", "step"]
    assert history.index.name == "iteration"
    assert history.loc[0, ["dual", "primal"]].tolist() == pytest.approx([-np.log(6)] * 2)
    assert history.loc[0, "residual"] == pytest.approx(1 / FACES.std())
    w = 1 / FACES.var()  # the miss over the variance
    assert history.loc[1, "dual"] == pytest.approx(4.5 * w - special.logsumexp(w * FACES))
    assert history.loc[1, "primal"] == pytest.approx(-stats.entropy(tilted(w)))
    assert history["dual"].iloc[-1] == pytest.approx(-stats.entropy(tilted(JAYNES_WEIGHT)))


@pytest.mark.parametrize("name", FINITE)
def test_the_dual_rises_to_the_optimum_and_the_gap_closes(name):
    case = CASES[name]
    history, best = case.solution.history, at_the_optimum(case).objective()
    assert (np.diff(history["dual"]) >= -1e-12).all()
    assert history["dual"].iloc[-1] == pytest.approx(best, abs=1e-8)
    assert history["gap"].tolist() == pytest.approx((history["primal"] - history["dual"]).tolist())
    assert abs(history["gap"].iloc[-1]) < 1e-8 and history["residual"].iloc[-1] < 1e-9


def test_on_the_conic_route_history_starts_from_the_solvers_duals():
    solution = die(mean=MEAN == 4.5).solve("clarabel")
    w = solution.conic.weights["mean"]
    assert solution.history.loc[0, "dual"] == pytest.approx(4.5 * w - special.logsumexp(w * FACES))
