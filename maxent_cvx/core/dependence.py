"""Combinations of features that are constant within every group, so that P_w cannot see them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .arrays import EPS, Array
from .blocks import Block, Blocks
from .exponential import (
    State,
    centred_scores,
    covariance,
    covariance_root,
    evaluate,
    flattened,
    movable,
    selected,
)
from .per_label import PerLabel
from .program import Program
from .sampling import sample_of, width

DENSE_LIMIT = 3000  # features whose covariance is formed and factored
SPARSE_BOUNDS_LIMIT = 500  # the same for the active bounds of an l1 penalty on sparse data
QR_LIMIT = 2e11  # cells × features², about ten seconds


@dataclass(frozen=True, eq=False)
class Dependence:
    spare: Array  # features that are combinations of the others
    basis: Array  # (features, spare): a null direction for each
    fragile: bool = False  # the others are so nearly dependent that H loses them

    @property
    def involved(self) -> Array:
        return np.count_nonzero(self.basis, axis=1) > 0


def restricted(blocks: Blocks, state: State, columns: Array) -> tuple[Blocks, State, Array]:
    """Rows and a state that give H on ``columns`` cheaply, and where to find them in it."""
    if blocks.ratio_bounds or len(state.w) <= max(100, min(2 * len(columns), DENSE_LIMIT)):
        return blocks, state, columns
    rest = state.w.copy()
    rest[columns] = 0
    if rest.any():

        def tilted(block: Block) -> Array:
            prior = 0.0 if block.log_prior is None else block.grid(block.log_prior)
            return block.features.scores(rest) + prior

        blocks = blocks.with_log_prior(tilted)
    narrow = State(state.w[columns], state.log_partition, state.moments[columns])
    return selected(blocks, columns), narrow, np.arange(len(columns))


def affordable(program: Program, among: Array) -> Array:
    """The mask, less its soft features and then its bounds, if it is too many to factor."""
    limit = (
        SPARSE_BOUNDS_LIMIT if program.blocks.template.is_sparse and program.labels else DENSE_LIMIT
    )
    for fewer in (program.hard, program.equal):
        among = among & fewer if among.sum() > limit else among
    return among


def dependence(program: Program, among: Array) -> Dependence:
    """The dependence among the masked features. Past ``DENSE_LIMIT``, none is looked for."""
    return program.once(among.tobytes(), lambda: _find(program, np.flatnonzero(among)))


def implied(program: Program) -> Dependence:
    """The constraints that the equalities decide: spare equalities and, in a distribution, bounds
    on a combination of them. They take no part in Newton's steps."""
    return program.once("implied", lambda: _implied(program))


def _implied(program: Program) -> Dependence:
    tied = dependence(program, program.hard & program.equal)
    bounded = (
        program.hard & ~program.equal & (np.isfinite(program.lower) | np.isfinite(program.upper))
    )
    if program.labels or not bounded.any() or not program.equal.any():
        return tied
    null = dependence(program, bounded | (program.hard & program.equal)).basis
    if not null[bounded].any():
        return tied
    # A null direction whose only bounded feature is j, where there is one.
    part, columns = null[bounded] * program.scale[bounded, None], np.flatnonzero(bounded)
    mix = np.linalg.pinv(part, 1e-8)
    alone = np.einsum("ij,ji->i", part, mix) > 1 - 1e-6
    basis = null @ mix[:, alone] * program.scale[columns[alone]]
    return Dependence(np.r_[tied.spare, columns[alone]], np.c_[tied.basis, basis], tied.fragile)


def tolerant(program: Program) -> Program:
    """The program with room for the rounding that dependent targets cannot share out.

    A target that the user summed over n cells may be off by n roundings, and features stored in
    float32 are dependent only to their own precision. A spare feature absorbs both.
    """
    if program.labels and not np.any(program.grain):
        return program
    tied = implied(program)
    is_constant = (program.magnitude == 0) & (program.offset > 0)
    if not len(tied.spare) and not is_constant.any():
        return program
    summed = 0 if program.labels else EPS * min(program.cells, 4e6) / 4
    error = 8 * program.grain + summed * (program.offset + program.target_size)
    room = error * is_constant
    room[tied.spare] = error @ abs(tied.basis)
    return program.with_room(room)


def _find(program: Program, columns: Array) -> Dependence:
    none = Dependence(np.zeros(0, int), np.zeros((program.count, 0)))
    if not 0 < len(columns) <= DENSE_LIMIT:
        return none
    template = program.blocks.template
    has_intercepts = isinstance(template, PerLabel) and template.intercept
    if has_intercepts and not program.blocks.has_prior and not (columns % width(program)).any():
        # Intercepts alone, of which only all K together are dependent.
        shift = np.isin(np.arange(program.count), columns)[:, None] * 1.0
        return Dependence(columns[:1], shift) if len(columns) == program.labels else none
    sample = sample_of(program)
    sources = [sample.estimate] if sample else []
    for source in [*sources, program.blocks]:
        flat = flattened(source)
        state = evaluate(flat, np.zeros(program.count))
        noise = (
            2 * program.sum_noise * (program.magnitude + abs(state.moments))
            + 8 * EPS * program.offset
        )
        noise = np.where(noise > 0, noise + program.grain, 1.0)
        blocks, narrow, where = restricted(flat, state, columns)
        gram = covariance(blocks, narrow)[np.ix_(where, where)]
        found = _from_gram(program, columns, gram, noise[columns])
        if not len(found.spare) or _is_null(program, found, noise):
            return found
        # Most dependence is in whole numbers, which the rounding of H hides.
        whole = found.basis.round()
        snapped = replace(
            found, basis=np.where(abs(found.basis - whole) < 1e-7, whole, found.basis)
        )
        if (snapped.basis != found.basis).any() and _is_null(program, snapped, noise):
            return snapped
    if program.cells * len(narrow.w) ** 2 > QR_LIMIT:
        return Dependence(none.spare, none.basis, fragile=True)
    root = covariance_root(blocks, narrow)[:, where]
    triangle, order = linalg.qr(root / noise[columns], mode="r", pivoting=True)
    rank = int((abs(np.diag(triangle)) > 3).sum())
    return _solved(program, columns[order], triangle[:rank], noise[columns][order], True)


def _from_gram(program: Program, columns: Array, gram: Array, noise: Array) -> Dependence:
    spread = np.sqrt(np.maximum(np.diag(gram), 0))
    varies = spread > noise
    # Lean towards sparing features with large targets: a tiny one is lost in a difference.
    rank_of = np.argsort(np.argsort((program.target_size / program.scale)[columns], kind="stable"))
    unit = np.where(varies, spread, noise) * (1 + rank_of / len(columns))
    # And more towards those whose targets are coarsely rounded, which can absorb the others' error.
    unit = unit * np.where(program.target_rounding[columns] > 1e-11 * unit, 30, 1)
    scaled = gram * np.outer(varies / unit, varies / unit)
    triangle, order, rank, _ = linalg.lapack.dpstrf(scaled, tol=1e-10)
    order = order - 1
    return _solved(program, columns[order], np.triu(triangle[:rank]), unit[order], False)


def _solved(
    program: Program, order: Array, triangle: Array, unit: Array, fragile: bool
) -> Dependence:
    """Read the null directions off a pivoted triangular factor of the columns over ``unit``."""
    rank, spare = len(triangle), len(order) - len(triangle)
    basis = np.zeros((program.count, spare))
    if spare:
        mix = np.zeros((rank, spare))
        if rank:
            mix = linalg.solve_triangular(triangle[:, :rank], triangle[:, rank:])
        mix[abs(mix) < (1e-7 if fragile else 1e-10)] = 0
        basis[order] = np.vstack([-mix, np.eye(spare)]) * unit[rank:] / unit[:, None]
    return Dependence(order[rank:], basis, fragile)


def _is_null(program: Program, found: Dependence, noise: Array) -> bool:
    """Test a generic mixture of the directions on every row."""
    mixture = np.random.default_rng(0).uniform(1, 2, len(found.spare))
    direction = found.basis @ (mixture / np.linalg.norm(noise[:, None] * found.basis, axis=0))
    flat = flattened(program.blocks)
    state = State(np.zeros(program.count), 0.0, np.zeros(program.count))
    if not program.labels:
        state = evaluate(flat, state.w)

    def local(block: Block) -> float:
        q, mean = movable(block, state)
        return float(np.vdot(q, centred_scores(block, q, mean, direction) ** 2))

    return bool(flat.reduce(local) <= mixture @ mixture)
