"""Facial reduction: three ways to find a face, cheapest first, and the chain of those found."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import EPS, Array, column_range, dense, ratio
from ..core.blocks import Block
from ..core.exponential import evaluate, flattened
from ..core.faces import Face, live_cells, refutes, restrict, rounding, supply
from ..core.per_label import PerLabel
from ..core.program import Program
from ..core.ranges import attainable, outermost
from .cuts import data_cuts, data_is_feasible, rivals
from .margin_lp import MarginLP


class Refuted(Exception):
    """The hard constraints cannot all hold, as ``direction`` proves."""

    def __init__(self, direction: Array) -> None:
        self.direction = direction


class RawConflict(Exception):
    """Declared features and raw constraints that cannot hold together."""

    def __init__(self, direction: Array, raw: dict[Any, float], irreducible: bool = True) -> None:
        self.direction, self.raw, self.irreducible = direction, raw, irreducible


@dataclass(frozen=True, eq=False)
class Chain:
    """A program, and each smaller one that a face has led to."""

    programs: tuple[Program, ...]
    faces: tuple[Face, ...] = ()

    @property
    def program(self) -> Program:
        return self.programs[-1]

    def then(self, face: Face | None) -> "Chain":
        """The chain extended by the face, or this very one if that removes no cell."""
        if face is None:
            return self
        smaller = restrict(self.program, face)
        if live_cells(smaller) == live_cells(self.program):
            return self
        return Chain((*self.programs, smaller), (*self.faces, face))

    def reject_if_refuted(self, direction: Array) -> None:
        """A refutation on a face, plus enough of that face's direction, refutes its parent."""
        if not direction.any() or not refutes(self.program, direction):
            return
        for parent, face in zip(self.programs[-2::-1], self.faces[::-1], strict=True):
            unit = abs(direction) @ parent.scale / (abs(face.direction) @ parent.scale)
            lifts = (direction + unit * m * face.direction for m in (0, *4.0 ** np.arange(-2, 15)))
            lifted = next((lift for lift in lifts if refutes(parent, lift)), None)
            if lifted is None:
                return
            direction = lifted
        raise Refuted(direction)


def _room_around_data(block: Block) -> tuple[Array, Array]:
    """Whether moving mass off the observed cells can lower, and can raise, each moment."""
    features, live, seen = block.features, block.live, (block.shares > 0) & block.live
    if isinstance(features, PerLabel):
        can_gain, can_lose = live & (seen.sum(axis=0) > seen), seen & (live.sum(axis=0) > 1)
        positive = features.with_table((features.table > 0).astype(float))
        negative = features.with_table((features.table < 0).astype(float))
        rises, falls = (positive.moments(cells * 1.0) > 0 for cells in (can_gain, can_lose))
        flips = [negative.moments(cells * 1.0) > 0 for cells in (can_lose, can_gain)]
        for flipped in flips:
            flipped[:: features.width] &= not features.intercept
        return -1.0 * (falls | flips[1]), 1.0 * (rises | flips[0])
    label, group = np.nonzero(live)
    steps = features.rows(label, group) - features.rows(seen.argmax(axis=0)[group], group)
    low, high = column_range(steps)
    both_ways = np.maximum(*map(abs, column_range(steps[seen[label, group]]))) * 1.0
    both_ways[np.isinf(both_ways)] = 0
    return np.minimum(low, -both_ways), np.maximum(high, both_ways)


def peel(chain: Chain) -> Chain:
    """Take every face that single features show: a target at an end of its own range."""
    while (smaller := chain.then(_coordinate_face(chain))) is not chain:
        chain = smaller
    return chain


def _coordinate_face(chain: Chain) -> Face | None:
    program = chain.program
    if data_is_feasible(program):
        assert program.data_moments is not None
        low, high = program.blocks.reduce(_room_around_data, outermost)
        at_least = (low >= 0) & (program.upper - program.data_moments <= program.slop)
        at_most = (high <= 0) & (program.data_moments - program.lower <= program.slop)
        varies = high > low
    else:
        low, high = attainable(program)
        beyond = np.maximum(program.lower - high, low - program.upper) - program.slop
        if (excess := np.where(program.hard, beyond / program.scale, 0)).max(initial=0) > 0:
            worst = np.arange(program.count) == excess.argmax()
            chain.reject_if_refuted(worst * np.where(program.lower > high, 1.0, -1.0))
        at_least = program.upper - low <= program.target_rounding + 64 * EPS * abs(low)
        at_most = high - program.lower <= program.target_rounding + 64 * EPS * abs(high)
        varies = high - low > program.slop
    # What never occurs goes first: its weight is −inf, rather than every rival's +inf.
    for sign, found in ((-1.0, at_least), (1.0, at_most)):
        if (found := found & varies & program.hard).any():
            direction = sign * found / program.scale
            chain.reject_if_refuted(direction)
            return measured_face(program, direction, 0.0)
    return None


def measured_face(program: Program, direction: Array, width: float) -> Face:
    level = supply(program.blocks, direction)
    deficit = abs(program.demand(direction) - level) / max(rounding(program, direction), 1e-300)
    return Face(direction, width, level, deficit)


def separating_face(program: Program, w: Array) -> Face | None:
    """Weights that rank every observed label strictly first are themselves a face's direction."""
    if not (program.hard.all() and program.all_equal and data_is_feasible(program)):
        return None
    lead = program.blocks.reduce(lambda block: rivals(block, w)[2].max(), max)
    width = rounding(program, w)
    return measured_face(program, w, width) if -np.inf < lead < -4 * width else None


def exposed_face(chain: Chain, hint: Array) -> Face | None:
    """Ask the linear program. None means that the targets are in the relative interior."""
    program = chain.program
    from_data = data_is_feasible(program)
    lp = MarginLP(program, hint, from_data)
    if not lp.size:
        return None
    if from_data:
        centre = program.blocks.reduce(_flat_less_observed) / program.length
    else:
        if (direction := lp.widest_margin(enough=0.5)) is not None:
            chain.reject_if_refuted(direction)
        centre = evaluate(flattened(program.blocks), np.zeros(program.count)).moments
    if (
        lp.most_exposing(centre, weight=min(program.cells, 1e4)) is None
        or not lp.point[: lp.size].any()
    ):
        return None
    point = lp.point
    tight = lp.rows[np.flatnonzero(lp.rows @ point > -1e-8)]
    for polish in (False, True):
        if polish:
            point = _polished(point, tight)
        direction = lp.direction(point)
        if from_data:
            margin = -np.max(data_cuts(program, direction, 1).values, initial=0)
        else:
            chain.reject_if_refuted(direction)
            margin = program.demand(direction) - supply(program.blocks, direction)
        # Only the cells on the face bring rounding, so a rare event's 1e-20 is not taken for 0.
        size = np.max(abs(tight) @ abs(point), initial=0) * max(lp.bundles, 1)
        doubt = abs(direction) @ program.target_rounding
        if margin >= -(doubt + 256 * EPS * size):
            # Rounded targets tilt the direction, which must not cost the face any of its cells.
            tilt = 0.0 if from_data else min(1e3 * doubt, 1e-3)
            face = measured_face(program, direction, max(1e-7 * abs(point[: lp.size]).max(), tilt))
            if face.deficit <= 1:
                return face
    return None


def _flat_less_observed(block: Block) -> Array:
    """With every group counted alike, so that a light one can be exposed too."""
    live = block.live
    return block.features.moments(ratio(live, live.sum(axis=0)) - block.shares * live.any(axis=0))


def _polished(point: Array, tight: Array) -> Array:
    """The nearest point that meets the nearly tight cuts exactly."""
    used = np.flatnonzero(point)
    if tight.shape[0] * len(used) ** 2 > 2e10:
        return point
    rows, result = dense(tight[:, used]), point.copy()
    result[used] -= np.linalg.lstsq(rows, rows @ point[used], rcond=1e-10)[0]
    return result
