"""The closed form under bounds on P / prior:  P = prior · clip(exp(score − ν), low, high)."""

import numpy as np

from .arrays import EPS, Array

# Cells this close to a ratio bound, in nats, count as held by it.
CLIP_MARGIN = 1e-4


def log_ratios(shifted: Array, bounds: tuple[float, float]) -> tuple[Array, Array]:
    """``log(P / prior)`` from ``score − ν``, and a mask of the cells that no bound holds."""
    low, high = np.log(bounds[0]) if bounds[0] else -np.inf, min(np.log(bounds[1]), 700.0)
    free = (shifted > low + CLIP_MARGIN) & (shifted < high - CLIP_MARGIN)
    return np.clip(shifted, low, high), free


def clipped_level(scores: Array, log_prior: Array, bounds: tuple[float, float]) -> float:
    """The ν at which P sums to one, by Newton's method within a bracket."""
    prior = np.exp(log_prior)
    live = scores[prior > 0]
    left, right = live.min() - min(np.log(bounds[1]), 50.0), live.max() + 1.0
    level = float(prior @ scores / prior.sum())
    for _ in range(200):
        ratios = np.exp(np.minimum(scores - level, 700.0))
        held = np.clip(ratios, *bounds)
        excess = (prior * held).sum() - 1  # pairwise, unlike a dot product
        if not abs(excess) > 8 * EPS or right - left <= 2 * EPS * (1 + abs(level)):
            break
        left, right = (level, right) if excess > 0 else (left, level)
        # Exact if no cell changes side.
        guess = level - np.log1p(-excess / (prior @ (held * (held == ratios))))
        if abs(guess - level) <= 16 * EPS * (1 + abs(level)):
            return float(guess)
        level = guess if left < guess < right else (left + right) / 2
    return level
