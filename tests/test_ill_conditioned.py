"""Sparse designs of about a thousand weights, on which conjugate gradients do not settle."""

import numpy as np
import pytest
from scipy import sparse

import maxent_cvx as mx


@pytest.mark.parametrize(("l2", "l1"), [(1e-8, 0), (1e-3, 1e-3), (0, 0)])
def test_the_optimality_conditions_hold(l2, l1):
    rng = np.random.default_rng(0)
    rows, labels = 700, 5
    common = rng.standard_t(3, (rows, 20))
    y = (common @ rng.normal(size=(20, labels)) / 2 + rng.gumbel(size=(rows, labels))).argmax(1)
    common *= 10.0 ** rng.integers(-2, 4, 20) * (rng.random(common.shape) < 0.1)
    X = np.c_[common, rng.random((rows, 200)) * (rng.random((rows, 200)) < 0.01)]
    solution = mx.ConditionalProblem.linear(sparse.csr_array(X), y, l2=l2, l1=l1).solve()

    w = solution.finite_weights.to_numpy().reshape(-1, 221)[:, 1:]
    errors = solution.probabilities.to_numpy() - np.eye(labels)[y]
    slope = (errors.T @ X / rows)[-len(w) :] + l2 * w
    excess = np.where(w != 0, slope + l1 * np.sign(w), np.maximum(abs(slope) - l1, 0))
    assert (abs(excess) <= 1e-8 * np.sqrt(np.mean(X**2, axis=0))).all()
    assert solution.status == ("optimal" if l2 else "boundary")
