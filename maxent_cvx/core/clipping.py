"""The closed form under bounds on P / prior:  P = prior · clip(exp(score − ν), low, high)."""

from typing import NamedTuple

import numpy as np

from .arrays import EPS, Array


class Clipped(NamedTuple):
    p: Array
    value: float  # max over P of E_P(score) − KL(P ‖ prior), which takes the place of log Z
    level: float  # ν
    room: Array  # each cell's distance in nats from its nearer bound; negative where clipped


def clipped_law(scores: Array, log_prior: Array, bounds: tuple[float, float]) -> Clipped:
    """Find the ν at which P sums to one, by Newton's method within a bracket."""
    prior = np.exp(log_prior)
    low, high = np.log(bounds)
    high = min(high, 700.0)
    live = scores[prior > 0]
    left, right = live.min() - min(high, 50.0), live.max() + 1.0
    level = float(np.vdot(prior, scores) / prior.sum())
    for _ in range(200):
        shifted = scores - level
        log_ratio = np.clip(shifted, low, high)
        p = prior * np.exp(log_ratio)
        excess = p.sum() - 1
        if not abs(excess) > 8 * EPS or right - left <= 2 * EPS * (1 + abs(level)):
            break
        left, right = (level, right) if excess > 0 else (left, level)
        # Exact if no cell changes side.
        guess = level - np.log1p(-excess / np.vdot(p, shifted == log_ratio))
        level = guess if left < guess < right else (left + right) / 2
    value = level + float(np.vdot(p, shifted - log_ratio))
    return Clipped(p, value, level, np.minimum(shifted - low, high - shifted))
