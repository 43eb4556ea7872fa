"""Directions that prove cells to be zero, or a program to be infeasible.

For a direction d, the bounds demand ``E(d·f) ≥ demand(d)``, and no distribution gives more than
``supply(d) = Σ_g mass_g · max d·f``. Their difference is the margin. A positive margin refutes the
constraints. A zero margin forces every feasible distribution onto the cells that attain the
maximum: a face. Along d the weights diverge and P_w tends to that face.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import EPS, Array
from .blocks import Block, Blocks, total
from .program import Program


@dataclass(frozen=True, eq=False)
class Face:
    direction: Array
    width: float  # cells this close to the maximum stay
    level: float  # the maximum, in a distribution; a conditional model has one a group
    deficit: float  # how far the margin is from zero, in units of its rounding error

    def log_prior(self, block: Block) -> Array:
        """The block's log prior, with the cells off the face at −inf."""
        scores = live_scores(block, self.direction)
        top = scores.max(axis=0) if block.features.labels else self.level
        prior = 0.0 if block.log_prior is None else block.grid(block.log_prior)
        return np.where(scores >= top - self.width - 16 * EPS * abs(top), prior, -np.inf)


def live_scores(block: Block, direction: Array) -> Array:
    scores = block.features.scores(direction)
    return scores if block.log_prior is None else np.where(block.allowed, scores, -np.inf)


def supply(blocks: Blocks, direction: Array) -> float:
    def local(block: Block) -> float:
        return float(block.group_mass @ live_scores(block, direction).max(axis=0))

    return blocks.reduce(local, total if blocks.template.labels else max)


def rounding(program: Program, direction: Array) -> float:
    return float(abs(direction) @ program.slop)


def refutes(program: Program, direction: Array) -> bool:
    """Whether the direction proves that no distribution meets the hard constraints."""
    if direction[~program.hard].any():
        return False
    margin = program.demand(direction) - supply(program.blocks, direction)
    return margin > rounding(program, direction)


def limited(blocks: Blocks, faces: Sequence[Face]) -> Blocks:
    """The rows of the limit model, whether they were fitted or are new."""
    for face in faces:
        blocks = blocks.with_log_prior(face.log_prior)
    return blocks


def restrict(program: Program, face: Face) -> Program:
    """The program on the face. A bound that the direction uses is met exactly there."""
    return replace(
        program,
        blocks=limited(program.blocks, [face]),
        lower=np.where(face.direction < 0, program.upper, program.lower),
        upper=np.where(face.direction > 0, program.lower, program.upper),
    )


def live_cells(program: Program) -> int:
    return program.once("live", lambda: int(program.blocks.reduce(lambda block: block.live.sum())))


def divergence(faces: Sequence[Face], count: int) -> Array:
    """The sign in which each weight diverges. An earlier face outruns a later one."""
    signs = np.zeros(count)
    for face in reversed(faces):
        signs = np.where(face.direction != 0, np.sign(face.direction), signs)
    return signs
