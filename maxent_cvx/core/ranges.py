"""Each feature's range, and units that suit the part of it where the mass must lie.

A standard deviation over equally likely cells is a poor unit where a few cells are enormous:
k³ on a million counts, or a sentinel in a column. A miss that is tiny in it can be a large one.
"""

from dataclasses import replace

import numpy as np

from .arrays import EPS, Array, column_range, dense
from .blocks import Block, total
from .errors import Unresolved
from .features import concatenate
from .per_label import PerLabel
from .program import Program

WIDE = 100  # a unit is narrowed to no less than this many times the spread that matters


def outermost(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return np.min([part[0] for part in parts], axis=0), np.max([part[1] for part in parts], axis=0)


def _of_cells(block: Block) -> tuple[Array, Array]:
    table = block.features.table
    return column_range(table if block.log_prior is None else table[block.live[:, 0]])


def _of_groups(block: Block) -> tuple[Array, Array]:
    cube = dense(block.features.table).reshape(*block.shape[::-1], -1)
    allowed = block.allowed.T[..., None]
    return (
        block.group_mass @ cube.min(axis=1, where=allowed, initial=np.inf),
        block.group_mass @ cube.max(axis=1, where=allowed, initial=-np.inf),
    )


def _of_columns(block: Block) -> tuple[Array, Array]:
    features, allowed = block.features, block.allowed
    may = allowed * block.group_mass
    must = may * (allowed.sum(axis=0) == 1)
    swing = features.with_table(abs(features.table)).moments(may - must) / 2
    middle = features.moments((may + must) / 2)
    return middle - swing, middle + swing


def attainable(program: Program) -> tuple[Array, Array]:
    """The least and greatest moment of each feature, taken alone."""
    blocks = program.blocks
    if not program.labels:
        return program.once("range", lambda: blocks.reduce(_of_cells, outermost))
    local = _of_columns if isinstance(blocks.template, PerLabel) else _of_groups
    return program.once("range", lambda: blocks.reduce(local, total))


def focused(program: Program) -> Program:
    """The program in narrower units, or this very one if they suit it."""
    scale, magnitude = np.minimum(program.scale, WIDE * _bulk(program)), program.magnitude
    if program.labels and program.data_moments is not None:
        lost = (scale < program.scale) & (EPS * abs(program.data_moments) > 1e-9 * scale)
        if lost.any():
            raise Unresolved(int(lost.argmax()))
    elif not program.labels:
        reach, size = _near_an_end(program)
        is_wide = WIDE * reach < program.scale
        scale = np.minimum(scale, WIDE * reach)
        magnitude = np.where(is_wide, np.minimum(magnitude, size), magnitude)
    if (scale == program.scale).all():
        return program
    return replace(program, scale=scale, magnitude=magnitude)


def _near_an_end(program: Program) -> tuple[Array, Array]:
    """A mean within D of an end of the range keeps ``E|f − end|`` at most D, whatever P is."""
    low, high = attainable(program)
    from_low, from_high = abs(program.upper - low), abs(high - program.lower)
    end, reach = np.where(from_low < from_high, low, high), np.minimum(from_low, from_high)
    reach[~program.hard | (low == high) | (reach <= program.target_rounding)] = np.inf
    if program.blocks.template.is_sparse and (WIDE * reach < program.scale).sum() > 50:
        reach[:] = np.inf  # rare indicators, which need nothing
    if len(columns := np.flatnonzero(WIDE * reach < program.scale)):

        def nearest(block: Block) -> Array:
            gaps = abs(dense(block.features.table[:, columns]) - end[columns])
            return np.min(gaps, axis=0, where=block.live & (gaps > noise), initial=np.inf)

        # No unit need be finer than the step from the end to the next value.
        noise = 64 * EPS * (abs(end) + program.offset)[columns]
        reach[columns] += program.blocks.reduce(nearest, lambda parts: np.min(parts, axis=0))
    return reach, abs(end) + reach


def _bulk(program: Program) -> Array:
    """The spread of a feature whose few outliers dwarf a compact bulk; else infinity."""
    template, none = program.blocks.template, np.full(program.count, np.inf)
    step = max(1, program.length // 500)
    if template.is_sparse and program.cells // step * program.count > 4e6:
        return none
    rows = program.blocks.map(lambda b: b.features.take(np.arange(0, b.features.length, step)))
    table = np.sort(dense(concatenate(rows).load().table), axis=0)
    sizes = np.sort(abs(table - table[len(table) // 2]), axis=0)
    varying, column = (sizes > 0).sum(axis=0), np.arange(sizes.shape[1])
    middle, most = (sizes[-1 - (share * varying).astype(int), column] for share in (0.5, 0.1))
    spread = np.where((varying >= 10) & (most < 100 * middle), most, np.inf)
    if isinstance(template, PerLabel):
        spread = np.resize(np.r_[[np.inf] * template.intercept, spread], program.count)
    return np.where(WIDE**2 * spread < program.scale, spread, none)
