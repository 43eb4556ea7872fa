"""Systems in the covariance H that are too wide to factor, solved by conjugate gradients."""

from collections.abc import Callable

import numpy as np

from .arrays import Array, ratio
from .blocks import Block, Blocks
from .exponential import State, covariance_operator, evaluate, flattened, movable, variances

MOST_ITERATIONS = 4000


def conjugate_gradients(
    times: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    rhs: Array,
    accuracy: float,
    most: int,
) -> tuple[Array, bool]:
    """A solution, and whether no more than the share ``accuracy`` of the residual remains."""
    residual = rhs.copy()
    result, direction = np.zeros(len(rhs)), precondition(residual)
    size = first = residual @ direction
    for _ in range(most):
        if size <= accuracy**2 * first:
            return result, True
        image = times(direction)
        bend = direction @ image
        if bend <= 1e-12 * size:  # flat this way, so only the direction can be told
            return result if result.any() else direction, False
        result += size / bend * direction
        residual -= size / bend * image
        smoothed = precondition(residual)
        size, previous = residual @ smoothed, size
        direction *= size / previous
        direction += smoothed
    return result, False


class System:
    """``H + diag(ridge)`` on the masked features. It may be singular."""

    def __init__(self, blocks: Blocks, state: State, mask: Array, ridge: Array | float = 0) -> None:
        self._product, self._ridge = covariance_operator(blocks, state, np.float64), ridge
        self.inverse_diagonal = ratio(mask, variances(blocks, state) + ridge)

    @staticmethod
    def flat(blocks: Blocks, mask: Array) -> "System":
        blocks = flattened(blocks)
        return System(blocks, evaluate(blocks, np.zeros(len(mask))), mask)

    def times(self, v: Array) -> Array:
        return self._product(v) + self._ridge * v

    def solve(self, rhs: Array, accuracy: float) -> tuple[Array, bool]:
        smooth = self.inverse_diagonal.__mul__
        return conjugate_gradients(self.times, smooth, rhs, accuracy, MOST_ITERATIONS)

    def visible(self, v: Array) -> Array:
        """The shortest vector that moves the scores as ``v`` does."""
        return self.solve(self.times(v), 1e-13)[0]


def probe(blocks: Blocks, count: int) -> Array:
    """A seeded random move of the moments, of about a standard deviation in every direction
    that the live cells allow."""
    blocks = flattened(blocks)
    state = evaluate(blocks, np.zeros(count))

    def local(block: Block) -> Array:
        q, mean = movable(block, state)
        move = np.sqrt(q) * np.random.default_rng(block.start).standard_normal(q.shape)
        if mean is not None:
            return block.features.moments(move) - move.sum() * mean
        return block.features.moments(move - q * ratio(move.sum(axis=0), q.sum(axis=0)))

    return blocks.reduce(local)
