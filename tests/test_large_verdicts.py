"""Verdicts on more constraints than can be factored, and on more rows than are sampled."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import maxent_cvx as mx
from maxent_cvx import E
from maxent_cvx.core import certificate, dependence
from maxent_cvx.solvers import dual


@pytest.fixture
def everything_is_wide(monkeypatch):
    """So that problems small enough for an independent linear program take the same path."""
    for module in (certificate, dependence):
        monkeypatch.setattr(module, "DENSE_LIMIT", 0)
    monkeypatch.setattr(dual, "WIDE", 0)


def forced_zeros(rows, totals):
    """Cells with no mass in any solution of ``rows·p = totals``, by one homogenised program."""
    count = rows.shape[1]
    equalities = sparse.hstack([rows, rows, -totals[:, None]])
    bounds = [(0, 1)] * count + [(0, None)] * (count + 1)
    cost = np.r_[-np.ones(count), np.zeros(count + 1)]
    found = linprog(cost, A_eq=equalities, b_eq=np.zeros(len(totals)), bounds=bounds)
    return found.x[:count] < 0.5


@pytest.mark.parametrize("seed", range(12))
def test_separation_by_rare_words(seed, everything_is_wide):
    rng = np.random.default_rng(seed)
    samples, words, labels = 150, 25, 3
    zipf = 1 / np.arange(1, words + 1)
    xs = [set(rng.choice(words, 3, p=zipf / zipf.sum()).tolist()) for _ in range(samples)]
    ys = rng.integers(labels, size=samples)
    solution = mx.ConditionalProblem(xs, ys, lambda x, y: {(w, y): 1 for w in x}).solve("newton")

    X = np.array([[w in x for w in range(words)] for x in xs], float)
    rows = sparse.kron(X.T, np.eye(labels))
    rows = sparse.vstack([rows, sparse.kron(np.eye(samples), np.ones((1, labels)))])
    totals = rows @ np.eye(labels)[ys].ravel()
    p = solution.probabilities.to_numpy().ravel()
    assert ((p == 0) == forced_zeros(rows, totals)).all()
    np.testing.assert_allclose(rows @ p, totals, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_margins_of_a_table_with_holes(seed, everything_is_wide):
    rng = np.random.default_rng(seed)
    i, j = np.nonzero(rng.random((12, 12)) < 0.25)
    rows = sparse.csr_array(np.vstack([np.eye(12)[i].T, np.eye(12)[j].T]))
    counts = rng.integers(1, 4, len(i)) * (rng.random(len(i)) < 0.6)
    targets = rows @ counts / counts.sum()
    solution = mx.Problem(range(len(i)), [E(rows.T) == targets]).solve("newton")
    assert solution.zeros == np.flatnonzero(forced_zeros(rows, rows @ counts)).tolist()
    np.testing.assert_allclose(rows @ solution.probabilities.to_numpy(), targets, atol=1e-9)


def test_ten_thousand_levels_are_certified():
    rng = np.random.default_rng(0)
    cells, levels = 100_000, 5000
    codes = np.c_[np.arange(cells) % levels, levels + rng.permutation(cells) % levels]
    table = sparse.csr_array((np.ones(2 * cells), codes.ravel(), 2 * np.arange(cells + 1)))
    p = np.exp(table @ rng.normal(0, 0.5, 2 * levels))
    p /= p.sum()
    solution = mx.Problem(range(cells), [E(table) == p @ table]).solve()
    assert solution.status == "optimal" and "finite weights" in solution.verify().checks.index
    np.testing.assert_allclose(solution.probabilities, p, rtol=1e-6)


def test_a_face_that_half_of_many_rows_share():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200_000, 8))
    table[:, 0] = np.maximum(table[:, 0], 0)
    on_face = table[:, 0] == 0
    solution = mx.Problem(range(len(table)), [E(table) == table[on_face].mean(axis=0)]).solve()
    np.testing.assert_allclose(solution.probabilities, on_face / on_face.sum(), rtol=1e-6)
