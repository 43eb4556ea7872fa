"""Sparse designs of a few thousand weights, on which conjugate gradients do not settle."""

import numpy as np
import pytest
from scipy import sparse

import maxent_cvx as mx


def assert_optimal(X, y, l2, l1):
    solution = mx.ConditionalProblem.linear(sparse.csr_array(X), y, l2=l2, l1=l1).solve()
    w = solution.finite_weights.to_numpy().reshape(-1, X.shape[1] + 1)[:, 1:]
    errors = solution.probabilities.to_numpy() - np.eye(y.max() + 1)[y]
    slope = (errors.T @ X / len(X))[-len(w) :] + l2 * w
    excess = np.where(w != 0, slope + l1 * np.sign(w), np.maximum(abs(slope) - l1, 0))
    assert (abs(excess) <= 1e-8 * np.sqrt(np.mean(X**2, axis=0))).all()
    assert solution.status == ("optimal" if l2 or l1 else "boundary")


@pytest.mark.parametrize(("l2", "l1"), [(0, 1e-4), (0, 1e-5), (1e-12, 0)])
def test_word_counts_under_a_weak_penalty(l2, l1):
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=700)
    rates = 12 / np.arange(1, 1501) * rng.lognormal(0, 0.3, (3, 1500))
    assert_optimal(rng.poisson(rates[y] * rng.lognormal(0, 0.7, (700, 1))), y, l2, l1)


@pytest.mark.parametrize(("l2", "l1"), [(1e-8, 0), (1e-3, 1e-3), (0, 0)])
def test_rare_columns_in_mixed_units(l2, l1):
    rng = np.random.default_rng(0)
    rows, labels = 700, 5
    common = rng.standard_t(3, (rows, 20))
    y = (common @ rng.normal(size=(20, labels)) / 2 + rng.gumbel(size=(rows, labels))).argmax(1)
    common *= 10.0 ** rng.integers(-2, 4, 20) * (rng.random(common.shape) < 0.1)
    X = np.c_[common, rng.random((rows, 200)) * (rng.random((rows, 200)) < 0.01)]
    assert_optimal(X, y, l2, l1)
