"""The exponential model P_w ∝ prior · exp(F w): log Z and its derivatives, a pass each.

A(w) = Σ_g mass_g · log Z_g(w) has the moments as its gradient, and the covariance H of the
features within groups as its Hessian. The blocks of a distribution share one group, so anything
beyond A and its gradient needs the ``State`` at w first.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, ratio, triangle
from .blocks import Block, Blocks, total
from .clipping import clipped_level, log_ratios
from .features import concatenate


class State(NamedTuple):
    """Under ratio bounds, A(w) is the greatest ``E_P(F w) − KL(P ‖ prior)`` within them."""

    w: Array
    log_partition: float  # A(w)
    moments: Array
    lift: float = 0.0  # under ratio bounds, ν − A(w)
    free_moments: Array | None = None  # and the mean of the cells that no bound holds


def _logits(block: Block, w: Array) -> Array:
    logits = block.features.scores(w) if w.any() else np.zeros(block.shape)
    if block.log_prior is not None:
        logits += block.grid(block.log_prior)
    return logits


def _clipped(block: Block, w: Array, level: float) -> tuple[Array, Array, Array]:
    """log P, the mask of the cells that no bound holds, and what the bounds took off the scores."""
    assert block.log_prior is not None and block.ratio_bounds
    shifted = block.features.scores(w) - level
    ratios, free = log_ratios(shifted, block.ratio_bounds)
    return ratios + block.grid(block.log_prior), free, shifted - ratios


def softmax(block: Block, w: Array, mass: Any = 1.0) -> tuple[Array, Array]:
    """P_w within the block, times ``mass``, and each group's log Z."""
    p = _logits(block, w)
    top = p.max(axis=0)
    if block.mass is None and top[0] == -np.inf:  # a part of a distribution with no prior mass
        return np.zeros(p.shape), top
    p -= top
    np.exp(p, out=p)
    sums = p.sum(axis=0)
    p *= mass / sums
    return p, top + np.log(sums)


def probabilities(block: Block, state: State, mass: Any = 1.0) -> Array:
    if block.mass is None:
        return np.exp(log_probabilities(block, state))
    return softmax(block, state.w, mass)[0]


def closed_form(blocks: Blocks, state: State) -> Any:
    """P_w on every cell, by row."""
    return blocks.collect(partial(_by_row, state))


def _by_row(state: State, block: Block) -> Array:
    return block.by_row(probabilities(block, state))


def log_probabilities(block: Block, state: State) -> Array:
    """Exact where the probabilities themselves underflow."""
    if block.ratio_bounds:
        return _clipped(block, state.w, state.log_partition + state.lift)[0]
    log_z = state.log_partition if block.mass is None else softmax(block, state.w)[1]
    return _logits(block, state.w) - log_z


def _merge_parts(parts: Sequence[tuple[float, Array]]) -> tuple[float, Array]:
    logs = np.array([part[0] for part in parts])
    top = logs.max()
    if not np.isfinite(top):
        return top, parts[0][1]
    shares = np.exp(logs - top)
    return top + np.log(shares.sum()), shares / shares.sum() @ np.array([p[1] for p in parts])


def _evaluate_clipped(blocks: Blocks, w: Array, bounds: tuple[float, float]) -> State:
    scores = blocks.collect(lambda block: block.features.scores(w)[:, 0])
    with np.errstate(all="ignore"):
        level = clipped_level(scores, np.concatenate(blocks.map(lambda b: b.log_prior)), bounds)

    def local(block: Block) -> tuple[float, Array, float, Array]:
        log_p, free, taken = _clipped(block, w, level)
        p, moments = np.exp(log_p), block.features.moments
        return float(np.vdot(p, taken)), moments(p), float(np.vdot(p, free)), moments(p * free)

    taken, moments, free_mass, free_sum = blocks.reduce(local)
    return State(w, level + taken, moments, -taken, free_sum / (free_mass or 1.0))


def evaluate(blocks: Blocks, w: Array) -> State:
    if bounds := blocks.ratio_bounds:
        return _evaluate_clipped(blocks, w, bounds)

    def local(block: Block) -> tuple[float, Array]:
        q, log_z = softmax(block, w, block.group_mass)
        return float((block.group_mass * log_z).sum()), block.features.moments(q)

    return State(w, *blocks.reduce(local, total if blocks.template.labels else _merge_parts))


def movable(block: Block, state: State) -> tuple[Array, Array | None]:
    """The cell masses that H is taken under, and their mean where the block cannot know it."""
    if block.ratio_bounds:
        log_p, free, _ = _clipped(block, state.w, state.log_partition + state.lift)
        return np.exp(log_p) * free, state.free_moments
    mean = state.moments if block.mass is None else None
    return probabilities(block, state, block.group_mass), mean


def covariance(blocks: Blocks, state: State, dtype: Any = np.float64) -> Array:
    return blocks.reduce(lambda block: block.features.covariance(*movable(block, state), dtype))


def variances(blocks: Blocks, state: State) -> Array:
    return blocks.reduce(lambda block: block.features.variances(*movable(block, state)))


def covariance_root(blocks: Blocks, state: State) -> Array:
    """R with RᵀR = H, by QR: it resolves directions that forming H rounds away."""

    def local(block: Block) -> Array:
        q, mean = movable(block, state)
        return triangle(block.features.deviations(q, mean) * np.sqrt(q.T.reshape(-1, 1)))

    return blocks.reduce(local, lambda parts: triangle(np.concatenate(parts)))


def centred_scores(block: Block, q: Array, mean: Array | None, direction: Array) -> Array:
    """``(f − μ)·direction``: the first-order change of log P along it."""
    scores = block.features.scores(direction)
    if mean is None:
        scores -= ratio(np.einsum("kg,kg->g", q, scores), q.sum(axis=0))
    else:
        scores -= mean @ direction
    return scores


def covariance_operator(blocks: Blocks, state: State, dtype: Any) -> Callable[[Array], Array]:
    """``v ↦ H v`` without H. Each piece keeps its cell masses between products."""

    def freeze(block: Block) -> Any:
        with np.errstate(all="ignore"):
            held = [movable(piece, state) for piece in block.pieces()]
        return block, [(np.where(q > 1e-30, q, 0).astype(dtype), mean) for q, mean in held]

    def times(item: Any, v: Array) -> Array:
        block, masses = item
        parts = []
        for piece, (q, mean) in zip(block.pieces(dtype), masses, strict=True):
            change = centred_scores(piece, q, mean, v)
            change *= q
            parts.append(piece.features.moments(change))
        return total(parts)

    frozen = blocks.transform(freeze)

    def product(v: Array) -> Array:
        narrow = v.astype(dtype, copy=False)
        return total(frozen.map(lambda item: times(item, narrow))).astype(np.float64, copy=False)

    return product


def flattened(blocks: Blocks) -> Blocks:
    """The same cells, all equally likely within their group."""

    def flatten(block: Block) -> Block:
        if block.log_prior is None:
            return block
        dead = block.log_prior == -np.inf
        log_prior = np.where(dead, -np.inf, 0.0) if dead.any() else None
        return replace(block, log_prior=log_prior, ratio_bounds=None)

    return blocks.transform(flatten)


def selected(blocks: Blocks, columns: Array) -> Blocks:
    """The rows with only some of the features."""

    def narrow(block: Block) -> Block:
        return block.with_features(
            concatenate([p.features.select(columns) for p in block.pieces()])
        )

    return replace(blocks.transform(narrow), template=blocks.template.load().select(columns))
