"""A bounded, repeatable sample of a large program's rows, which stands in for its curvature.

Rows are drawn independently, and more surely where they are heavy, carry a rare label, or hold
much of a spiky column. So sorted data, rare labels and rare columns are all represented.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .arrays import Array, dense, ratio, weighted_squares
from .blocks import Block, Blocks, collect_block, total
from .features import concatenate
from .per_label import PerLabel
from .program import Program

MOST_VALUES = 1 << 22
ENOUGH = 150  # rows that should carry each label and each column


@dataclass(frozen=True, eq=False)
class Sample:
    block: Block  # the rows, with the masses that they have in the program
    chance: Array  # of each being drawn

    @cached_property
    def estimate(self) -> Blocks:
        """The rows weighted to stand for all of them."""
        block = self.block
        if block.mass is not None:
            return Blocks.of(replace(block, mass=block.mass / self.chance))
        log_prior = 0.0 if block.log_prior is None else block.log_prior
        return Blocks.of(replace(block, log_prior=log_prior - np.log(self.chance)))

    def thinned(self, size: int) -> Block:
        """About ``size`` of the rows, and all that were drawn for being special."""
        step = max(1, len(self.chance) // size)
        kept = self.chance > 2 * np.median(self.chance)
        kept[::step] = True
        return self.block.take(np.flatnonzero(kept))


def width(program: Program) -> int:
    template = program.blocks.template
    return template.width if isinstance(template, PerLabel) else program.count


def hessian_passes(program: Program) -> float:
    """The cost of H over all rows, in gradient passes."""
    return 2 + program.count / 30


def sample_of(program: Program) -> Sample | None:
    """None where the program is too small, or too wide, to gain from one."""

    def useful() -> Sample | None:
        sample = _sample(program)
        return sample if sample and 0 < 2 * len(sample.chance) < program.length else None

    return program.once("sample", useful)


def _sample(program: Program) -> Sample | None:
    rows, work = program.length, program.blocks.work
    most = MOST_VALUES * rows // work
    size = max(100 * width(program), min(rows / max(16, hessian_passes(program)), most))
    if work < 400_000 or rows < 4 * size or program.ratio_bounds:
        return None
    base = _base_chance(program, size)
    sample = _draw(program.blocks, base)
    if not len(sample.chance):
        return sample
    columns, middle, spread = _spiky_columns(program, sample)
    if not len(columns):
        return sample
    share = min(ENOUGH, size / len(columns))

    def chance(block: Block) -> Array:
        spikes = np.square(dense(block.features.table[:, columns]) - middle) @ (share / spread)
        spikes = spikes.reshape(block.features.length, -1).mean(axis=1) / rows
        chances = base(block)
        return chances + spikes * (chances > 0)

    del sample
    return _draw(program.blocks, partial(collect_block, chance))


def _base_chance(program: Program, size: float) -> Callable[[Block], Array]:
    rows, template = program.length, program.blocks.template
    boost = None
    if isinstance(template, PerLabel) and template.intercept and program.data_moments is not None:
        shares = program.data_moments[:: template.width]
        shares = np.r_[np.full(template.first, 1 - shares.sum()), shares]
        boost = np.maximum(size, ratio(min(ENOUGH, size / len(shares)), np.maximum(shares, 0)))

    has_prior = program.blocks.has_prior
    # On a face, few rows may be left that matter. The sample is of those.
    whole = (
        total(program.blocks.map(lambda block: _importance(block).sum(axis=1)))
        if has_prior
        else np.ones(1)
    )
    factors = ratio(1 / len(whole), whole)

    def chance(block: Block) -> Array:
        share = factors @ _importance(block) if has_prior else block.mass
        if share is None:
            return np.full(block.features.length, size / rows)
        return share * (size if boost is None else boost[block.observed])

    return chance


def _importance(block: Block) -> Array:
    """Measures on the rows, each of which is to be represented."""
    if block.mass is not None:
        return (block.mass * (block.allowed.sum(axis=0) > 1))[None]
    log_prior = np.zeros(block.features.length) if block.log_prior is None else block.log_prior
    return np.array([log_prior > -np.inf, np.exp(np.minimum(log_prior, 600))])


def _draw(blocks: Blocks, chance: Callable[[Block], Array]) -> Sample:
    """The rows stay as they are stored, so a sample of float32 takes no more than its share."""

    def local(block: Block) -> tuple[Block, Array]:
        chances = chance(block)
        # Steps of the golden ratio fall evenly in [0, 1), and in step with no period of the data.
        turns = np.arange(block.span.start, block.span.stop, dtype=np.uint32)
        turns *= np.uint32(0x9E3779B9)
        drawn = np.flatnonzero(turns < chances * 2.0**32)
        return block.take(drawn), np.minimum(chances[drawn], 1.0)

    pieces, chances = zip(*blocks.map(local), strict=True)
    mass, log_prior, observed = (
        None if getattr(pieces[0], name) is None
        else np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("mass", "log_prior", "observed")
    )  # fmt: skip
    features = concatenate([piece.features for piece in pieces])
    return Sample(Block(features, mass, log_prior, observed), np.concatenate(chances))


def _spiky_columns(program: Program, sample: Sample) -> tuple[Array, Array, Array]:
    """Columns that a few rows dominate, with their usual value and their mean square about it."""
    features = sample.block.features
    if features.is_sparse:
        return np.zeros(0, int), np.zeros(0), np.zeros(0)
    step = 1 + features.stored // (4000 * width(program))
    table = features.take(np.arange(0, features.length, step)).load().table  # a copy
    middle = np.sort(table[:: max(1, len(table) // 15)], axis=0)
    middle = middle[len(middle) // 2]
    table -= middle
    table *= table
    seen = table.mean(axis=0)
    table *= ratio(1.0, seen)
    carriers = ratio(len(table) ** 2 * step, weighted_squares(table, np.ones(len(table))))
    spread = program.scale**2
    if isinstance(features, PerLabel):
        spread = features.labels * program.magnitude[features.intercept : features.width] ** 2
        spread = np.maximum(abs(spread - middle**2), seen)
    columns = np.flatnonzero(((carriers < ENOUGH) | (seen < spread / 4)) & (spread > 0))
    return columns, middle[columns], np.maximum(spread, seen)[columns]
