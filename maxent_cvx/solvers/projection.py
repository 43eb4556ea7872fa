"""A face read off diverging weights, for more features than the linear program bears.

Once Newton's method has all but emptied some cells, the part of w that the other cells cannot see
is a direction along which only the emptied ones move. If it lowers them all, it exposes a face.
A faint cell that it raises belongs with the others, and the projection is taken again.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..core.arrays import Array
from ..core.blocks import Block
from ..core.exponential import State, log_probabilities
from ..core.faces import Face, supply
from ..core.iterative import System
from ..core.program import Program
from .facial import measured_face

WIDTH = 1e-6  # nats; the weights have taken the emptied cells down by ten or more

Mask = Callable[[Block], Array]


def projected_face(program: Program, state: State) -> Face | None:
    """Tries a few meanings of "all but emptied", as shares of an even probability."""
    floors = np.log(np.array([1e-4, 1e-6, 1e-9]) / (program.labels or program.length))
    return next(filter(None, (_projected(program, state, floor) for floor in floors)), None)


def _projected(program: Program, state: State, floor: float) -> Face | None:
    free = program.hard & (state.w != 0)
    steps: list[tuple[Array, float]] = []
    for _ in range(12):
        kept = partial(_kept, state, floor, tuple(steps))
        blocks = program.blocks.with_log_prior(partial(_only, kept))
        direction = free * (state.w - System.flat(blocks, free).visible(state.w * free))
        level = supply(blocks, direction)
        lowest, highest = program.blocks.reduce(partial(_leads, kept, direction, level), _extremes)
        if lowest > -1:
            return None
        if highest < WIDTH:
            direction = System.flat(program.blocks, free).visible(direction)
            size = abs(direction) * program.scale
            face = measured_face(program, direction * (size > 1e-9 * size.max()), WIDTH)
            return face if face.deficit <= 1 else None
        steps.append((direction, level))
    return None


def _lead(block: Block, kept: Array, direction: Array, level: float) -> Array:
    """How far the direction raises each cell above the kept ones of its group."""
    scores = block.features.scores(direction)
    if block.mass is None:
        return scores - level
    return scores - np.max(scores, axis=0, where=kept, initial=-np.inf)


def _kept(
    state: State, floor: float, steps: tuple[tuple[Array, float], ...], block: Block
) -> Array:
    kept = log_probabilities(block, state) > floor
    for direction, level in steps:
        kept |= block.allowed & (_lead(block, kept, direction, level) > WIDTH)
    return kept


def _only(kept: Mask, block: Block) -> Array:
    return np.where(kept(block), 0.0, -np.inf)


def _leads(kept: Mask, direction: Array, level: float, block: Block) -> tuple[float, float]:
    leads = _lead(block, kept(block), direction, level)[block.live]
    return np.min(leads, initial=0), np.max(leads, initial=0)


def _extremes(parts: list[tuple[float, float]]) -> tuple[float, float]:
    return min(part[0] for part in parts), max(part[1] for part in parts)
