"""Verdicts, conflicts, ranges and repairs, against linear programs written out in full."""

import pickle
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.optimize import linprog

import maxent_cvx as mx
from maxent_cvx import E, P

from .dice import FACES, MEAN, THREE_OR_SIX, die


class Polytope(NamedTuple):
    """Small integers and halves, so that a target is exactly on a face or far from it."""

    F: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    prior: np.ndarray

    @staticmethod
    def drawn(seed):
        rng = np.random.default_rng(seed)
        n, m = rng.integers(7, 12), rng.integers(2, 6)
        F = rng.integers(-2, 3, (n, m)).astype(float)
        middle = F[rng.integers(n, size=2)].mean(axis=0) + rng.choice([0, 0, 0, 0, 1], m)
        below, above = np.array([[0, 0, 0, np.inf, 0.5], [0, 0, np.inf, 0, 0.5]])[
            :, rng.integers(5, size=m)
        ]
        prior = rng.uniform(0.1, 1, n) * (np.arange(n) >= seed % 2)
        return Polytope(F, middle - below, middle + above, prior)

    @property
    def problem(self):
        constraint = E(self.F, names=range(len(self.lower))).between(self.lower, self.upper)
        return mx.Problem(range(len(self.F)), [constraint], prior=self.prior)

    def least(self, cost, kept=slice(None), price=None):
        """Of ``cost·p``, plus ``price`` for each unit by which a bound is moved. None if empty."""
        (n, m), unit = self.F.shape, np.eye(len(self.lower))
        rows = np.block([[self.F.T[kept], -unit[kept]], [-self.F.T[kept], -unit[kept]]])
        limits = np.r_[self.upper[kept], -self.lower[kept]]
        return linprog(
            np.r_[cost, np.zeros(m) if price is None else price],
            rows[np.isfinite(limits)],
            limits[np.isfinite(limits)],
            [np.r_[np.ones(n), np.zeros(m)]],
            [1],
            [(0, float(q > 0)) for q in self.prior] + [(0, 0 if price is None else None)] * m,
        ).fun

    def is_feasible(self, kept=slice(None)):
        return self.least(np.zeros(len(self.F)), kept) is not None

    def zeros(self):
        cells = np.eye(len(self.F))
        return [i for i in np.flatnonzero(self.prior) if self.least(-cells[i]) > -1e-9]


@pytest.fixture(scope="module")
def polytopes():
    """Ten of each verdict."""
    found, seed = {"optimal": [], "boundary": [], "infeasible": []}, 0
    while min(map(len, found.values())) < 10:
        drawn, seed = Polytope.drawn(seed), seed + 1
        is_empty = not drawn.is_feasible()
        found["infeasible" if is_empty else "boundary" if drawn.zeros() else "optimal"].append(
            drawn
        )
    return {verdict: some[:10] for verdict, some in found.items()}


@pytest.mark.parametrize("verdict", ["optimal", "boundary"])
def test_the_zeros_are_the_cells_that_no_feasible_distribution_uses(polytopes, verdict, solver):
    for drawn in polytopes[verdict]:
        solution = drawn.problem.solve(solver)
        assert (solution.status, solution.zeros) == (verdict, drawn.zeros())
        assert np.isinf(solution.weights).any() == (verdict == "boundary")
        # The limit is the optimum on what remains, where finite weights exist.
        prior = np.where(np.isin(range(len(drawn.F)), solution.zeros), 0, drawn.prior)
        tilted = prior * np.exp(drawn.F @ solution.finite_weights)
        assert_allclose(solution.probabilities, tilted / tilted.sum(), rtol=1e-9)
        assert drawn._replace(prior=prior).problem.verify(solution.probabilities).ok


def test_a_conflict_is_irreducible_and_its_certificate_proves_it(polytopes, solver):
    for drawn in polytopes["infeasible"]:
        with pytest.raises(mx.InfeasibleError) as caught:
            drawn.problem.solve(solver)
        names, d = caught.value.conflict, caught.value.certificate
        assert not drawn.is_feasible(names)
        assert all(drawn.is_feasible([j for j in names if j != out]) for out in names)
        demanded = d @ np.where(d > 0, drawn.lower[d.index], drawn.upper[d.index])
        assert demanded > (drawn.F[drawn.prior > 0][:, d.index] @ d).max()


def test_range_of(polytopes):
    for drawn in polytopes["optimal"] + polytopes["boundary"]:
        g = np.sin(np.arange(len(drawn.F)))
        assert drawn.problem.range_of(E(g)) == approx((drawn.least(g), -drawn.least(-g)), abs=1e-8)


def test_range_of_takes_expressions_and_conditions():
    problem = die(event=THREE_OR_SIX == 1 / 2, mean=MEAN == 5)
    assert problem.range_of(1 - 2 * P({6})) == approx((0, 1 / 3))
    assert problem.range_of(E(FACES, given={3, 6})) == approx((5, 6))


def test_range_of_an_infeasible_problem_raises():
    with pytest.raises(mx.InfeasibleError, match="mean"):
        die(mean=MEAN == 7).range_of(P({1}))


def test_nearest_feasible_moves_the_targets_least(polytopes):
    for drawn in polytopes["infeasible"]:
        repaired, price = drawn.problem.nearest_feasible(), 1 / drawn.F[drawn.prior > 0].std(axis=0)
        achieved = repaired.solve("newton").moments["achieved"].to_numpy()
        moved = abs(np.clip(achieved, drawn.lower, drawn.upper) - achieved)
        assert moved @ price == approx(drawn.least(0 * drawn.prior, price=price), abs=1e-7)


def test_nearest_feasible_leaves_a_feasible_problem_alone():
    problem = die(mean=MEAN.between(4, 5), event=THREE_OR_SIX == 0.5)
    assert problem.nearest_feasible().constraints.equals(problem.constraints)


@pytest.mark.parametrize("name", ["clarabel", "newton"])
def test_separation_zeroes_the_pairs_that_some_direction_rules_out(name):
    verdicts = Counter()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = np.c_[np.ones(12), rng.integers(-1, 2, (12, 2))]
        y = (X[:, 1:] @ rng.normal(size=(2, 3)) * seed / 4 + rng.gumbel(size=(12, 3))).argmax(1)
        y[:3] = 0, 1, 2
        cube = np.array([np.kron(np.eye(3), row) for row in X])
        leads = (cube[np.arange(12), y][:, None] - cube).reshape(36, 9)
        # As many leads as can be are raised to one, while none is negative.
        cost, bounds = np.r_[np.zeros(9), -np.ones(36)], [(None, None)] * 9 + [(0, 1)] * 36
        raised = linprog(cost, np.c_[-leads, np.eye(36)], np.zeros(36), bounds=bounds).x[9:]
        solution = mx.ConditionalProblem.linear(X[:, 1:], y).solve(name)
        assert solution.zeros == [divmod(cell, 3) for cell in np.flatnonzero(raised > 0.5)]
        assert_allclose(solution.predict_proba(X[:, 1:]), solution.probabilities, atol=1e-12)
        assert_allclose(solution.predict_proba(rng.normal(size=(20, 2)) * 50).sum(axis=1), 1)
        verdicts[solution.status] += 1
    assert min(verdicts["optimal"], verdicts["boundary"]) >= 2


def test_a_conditional_model_can_be_infeasible(solver):
    constraints = {"agree": lambda x, y: x == y, "ones": P({1}) >= 0.9}
    with pytest.raises(mx.InfeasibleError, match=r"between 0\.25 and 0\.75") as caught:
        mx.ConditionalProblem([0, 0, 1, 1], [0, 0, 1, 0], constraints).solve(solver)
    assert caught.value.conflict == ["agree", "ones"]


def test_an_ordinary_problem_needs_no_linear_program(monkeypatch, solver):
    monkeypatch.setattr("highspy.Highs", lambda: pytest.fail("A linear program was run."))
    assert die(mean=MEAN == 4.5, event=THREE_OR_SIX <= 0.4).solve(solver).status == "optimal"


def test_an_infeasible_error_crosses_processes():
    with pytest.raises(mx.InfeasibleError) as caught:
        die(mean=MEAN == 7).solve("newton")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.conflict) == (str(caught.value), ["mean"])
    assert copy.certificate.equals(caught.value.certificate)
