"""Passes that find the cells a direction d undervalues, for the linear program to take in.

A cut is a row ``a`` and a bundle ``b``, and says ``a·d ≤ v_b``; the v sum to a lower bound on
``supply(d)``. A distribution has one bundle, and its cuts are cells. A conditional model bundles
its groups, and a cut sums the best cell of each. Where the data itself is feasible, no v is
needed: a cut is a cell less the observed one, and says ``a·d ≤ 0``.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arrays import Array, Table, dense, stack_rows
from ..core.blocks import Block
from ..core.faces import live_scores
from ..core.program import Program


class Cuts(NamedTuple):
    values: Array  # a·d
    rows: Table


def data_is_feasible(program: Program) -> bool:
    data = program.data_moments
    if data is None or not program.labels:
        return False
    return bool((abs(program.violation(data)) <= program.slop)[program.hard].all())


def bundle_count(program: Program) -> int:
    return 1 if not program.labels else program.length if program.length <= 1000 else 200


def _highest(values: Array, count: int) -> Array:
    if len(values) <= count:
        return np.flatnonzero(values > -np.inf)
    chosen = np.argpartition(values, -count)[-count:]
    return chosen[values[chosen] > -np.inf]


def _keep_highest(parts: list[Cuts], count: int) -> Cuts:
    values = np.concatenate([part.values for part in parts])
    chosen = _highest(values, count)
    return Cuts(values[chosen], stack_rows([part.rows for part in parts])[chosen])


def cell_cuts(program: Program, direction: Array, count: int) -> Cuts:
    def local(block: Block) -> Cuts:
        scores = live_scores(block, direction)[:, 0]
        chosen = _highest(scores, count)
        return Cuts(scores[chosen], block.features.rows(chosen, np.zeros_like(chosen)))

    return program.blocks.reduce(local, lambda parts: _keep_highest(parts, count))


def bundle_cuts(program: Program, direction: Array) -> Cuts:
    bundles, groups = bundle_count(program), program.length

    def local(block: Block) -> Array:
        own = np.arange(block.features.length)
        best = block.features.rows(live_scores(block, direction).argmax(axis=0), own)
        bundle = (own + block.start) * bundles // groups
        summing = sparse.csr_array((block.group_mass, (bundle, own)), shape=(bundles, len(own)))
        return dense(summing @ best)

    rows = program.blocks.reduce(local)
    return Cuts(rows @ direction, rows)


def rivals(block: Block, direction: Array) -> tuple[Array, Array, Array]:
    """For each group: its worst observed cell, its best other cell, and the latter's lead."""
    scores = live_scores(block, direction)
    group = np.arange(block.features.length)
    assert block.observed is not None
    seen = block.observed
    if seen.ndim == 2:
        seen = np.where(block.shares > 0, scores, np.inf).argmin(axis=0)
    own = scores[seen, group]
    scores[seen, group] = -np.inf
    other = scores.argmax(axis=0)
    return seen, other, np.where(block.group_mass > 0, scores[other, group] - own, -np.inf)


def data_cuts(program: Program, direction: Array, count: int) -> Cuts:
    def local(block: Block) -> Cuts:
        seen, other, lead = rivals(block, direction)
        chosen, rows = _highest(lead, count), block.features.rows
        return Cuts(lead[chosen], rows(other[chosen], chosen) - rows(seen[chosen], chosen))

    return program.blocks.reduce(local, lambda parts: _keep_highest(parts, count))
