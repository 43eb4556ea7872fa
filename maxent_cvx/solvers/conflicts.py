"""Questions about the feasible set: which constraints clash, what is in reach, what is nearest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, dense
from ..core.blocks import Block, Blocks, joined
from ..core.errors import SolveError
from ..core.faces import refutes
from ..core.matrix import Matrix
from ..core.program import Program
from .margin_lp import MarginLP

UNBOUNDED = 1e7  # a multiplier that no attainable optimum needs, in standard units


class Conflict(NamedTuple):
    direction: Array  # its support is the conflict
    irreducible: bool


def hull(program: Program) -> Program:
    """A program with the same feasible moments and no ratio bounds.

    Each cell becomes a group that mixes its least and its greatest ratio. One more feature, last,
    keeps the total at one.
    """
    if not program.ratio_bounds:
        return program
    return program.once("hull", lambda: _two_cell_program(program))


def _two_cell_program(program: Program) -> Program:
    assert program.ratio_bounds
    low, high = program.ratio_bounds

    def paired(block: Block) -> list[tuple[Array, Array]]:
        assert block.log_prior is not None
        prior = np.exp(block.log_prior)
        ends = np.c_[np.full(len(prior), low), np.minimum(high, 2 / np.maximum(prior, 1e-300))]
        table = np.c_[dense(block.features.table), np.ones(len(prior))]
        return [((ends[:, :, None] * table[:, None, :])[prior > 0], prior[prior > 0])]

    cube, mass = map(np.concatenate, zip(*program.blocks.reduce(paired, joined), strict=True))
    blocks = Blocks.of(Block(Matrix((cube,), 2), mass=mass))
    return Program(
        blocks,
        lower=np.r_[program.lower, 1],
        upper=np.r_[program.upper, 1],
        softness=np.r_[program.softness, 0],
        scale=np.r_[program.scale, 1],
        magnitude=np.r_[program.magnitude, 1],
        offset=np.r_[program.offset, 0],
    )


def _limits(geometry: Program, most: Array) -> Array:
    return np.r_[most, np.full(geometry.count - len(most), 1e3 * most.max(initial=1))]


def find_conflict(program: Program, direction: Array) -> Conflict:
    """A deletion filter: lift each constraint in turn, and leave it out if the rest still clash."""
    geometry, count = hull(program), program.count
    if np.count_nonzero(direction[:count]) <= 1:
        return Conflict(direction[:count], True)
    lp = MarginLP(geometry, direction)
    try:
        for feature in np.argsort(abs(direction[:count]) * program.scale, kind="stable"):
            if direction[feature]:
                others = (direction[:count] != 0) & (np.arange(count) != feature)
                lp.limit(_limits(geometry, others * 1.0))
                found = lp.widest_margin(enough=0.1)
                if found is not None and refutes(geometry, found):
                    direction = found
    except SolveError:
        return Conflict(direction[:count], False)
    return Conflict(direction[:count], True)


def extreme(program: Program, feature: int, sign: float) -> Array:
    """The moments of a feasible distribution at which ``sign`` times one moment is greatest.

    The feature's own bounds are ignored, and the rest must be feasible.
    """
    own = np.arange(program.count) == feature
    # With its own multiplier fixed, the feature is the objective and the others are its duals.
    lower, upper = np.where(own, 0.0, program.lower), np.where(own, 0.0, program.upper)
    softness = np.where(own, 0.0, program.softness)
    geometry = hull(replace(program, lower=lower, upper=upper, softness=softness))
    push = np.zeros(geometry.count)
    push[feature] = sign
    lp = MarginLP(geometry, push / geometry.scale)
    lp.limit(np.full(geometry.count, UNBOUNDED), fixed=push)
    lp.widest_margin()
    return lp.attained()[: program.count]


def nearest_moments(program: Program) -> Array:
    """Attainable moments with the least total miss of the hard bounds, in standard deviations."""
    geometry = hull(program)
    lp = MarginLP(geometry, np.zeros(geometry.count))
    lp.limit(_limits(geometry, np.ones(program.count)))
    lp.widest_margin()
    return lp.attained()[: program.count]
