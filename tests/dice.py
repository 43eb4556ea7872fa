"""The dice that many tests throw."""

import numpy as np

import maxent_cvx as mx
from maxent_cvx import E, P

FACES = np.arange(1, 7)
MEAN, THREE_OR_SIX = E(FACES), P({3, 6})
JAYNES_WEIGHT = 0.3710489381  # of the mean, when it is 4.5


def die(prior=None, **constraints):
    return mx.Problem(range(1, 7), constraints, prior=prior)


def tilted(weight):
    """P(k) ∝ exp(weight·k)."""
    return np.exp(weight * FACES) / np.exp(weight * FACES).sum()
