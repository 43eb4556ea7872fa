"""Large planted distributions whose mass gathers on a few far-out outcomes, close to a face."""

import numpy as np
import pytest
from scipy.special import softmax

import maxent_cvx as mx
from maxent_cvx import E


def columns(rng, rows, count):
    """Correlated, skewed, rare and heavy-tailed."""
    made = []
    for _ in range(count):
        kind, z = rng.integers(8), rng.normal(size=rows)
        if made and rng.random() < 0.3:
            other = made[rng.integers(len(made))]
            z = 0.9 * (other - other.mean()) / other.std() + z * rng.choice([0.4, 0.05, 0.005])
        skewed = np.exp(z * rng.choice([0.5, 1, 2])) if abs(z).max() < 8 else z
        rare = rng.random(rows) < rng.choice([0.5, 0.05, 0.001])
        others = rng.standard_t(3, rows), rng.poisson(3, rows), rng.random(rows), z * z
        made.append(1.0 * [z, z, skewed, rare, *others][kind])
    return np.array(made).T


def planted(seed):
    """A problem whose optimality conditions hold at a known exponential model."""
    rng = np.random.default_rng(seed)
    rows, count = rng.integers(30_000, 120_000), rng.integers(3, 25)
    F = columns(rng, rows, count)
    sd = F.std(axis=0)
    w = rng.normal(size=count)
    w *= np.minimum(rng.choice([0.1, 0.5, 1.5]) / sd, rng.choice([3, 10, 20]) / np.ptp(F, axis=0))
    kinds = rng.integers(0, 4, count)  # equal, tight, tight, slack
    log_prior = rng.normal(size=rows) * rng.choice([0, 1, 3])
    truth = softmax(F @ (w * (kinds < 3)) + log_prior)
    units = 10.0 ** rng.integers(-4, 7, count)
    F = (F + np.where(rng.random(count) < 0.2, 1e3 * sd, 0)) * units
    constraints = []
    for f, mean, kind, weight, spread in zip(F.T, truth @ F, kinds, w, sd * units, strict=True):
        room = spread * rng.choice([0.01, 0.5])
        tight = E(f) >= mean if weight > 0 else E(f) <= mean
        slack = E(f).between(mean - room, mean + room)
        constraints.append([E(f) == mean, tight, tight, slack][kind])
    return mx.Problem(range(rows), constraints, prior=softmax(log_prior)), truth


@pytest.mark.parametrize("seed", [16, 37, 140, 158, 183, 236, 535])
def test_the_planted_model_is_found(seed):
    problem, truth = planted(seed)
    solution = problem.solve()
    assert solution.status == "optimal"
    assert abs(np.asarray(solution.probabilities) - truth).sum() < 1e-6
