"""The rows of a problem in blocks. Every pass over the data is a map over them and a merge."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from .arrays import Array
from .features import Features
from .threads import thread_map

R = TypeVar("R")
Merge = Callable[[Any], Any]  # from a list of the pieces' results to one of the same kind

CACHE_VALUES = 1 << 18  # a piece of this many values is still in cache for its second product
TASKS = 8  # fixed, so that sums do not depend on the number of threads


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows. Arrays run by row, as (rows,) or (rows, K); ``grid`` turns them."""

    features: Features
    mass: Array | None = None  # of each group; None in a distribution
    log_prior: Array | None = None
    observed: Array | None = None  # the data: label indices, or shares
    start: int = 0
    ratio_bounds: tuple[float, float] | None = None  # on P / prior, in a distribution

    @property
    def shape(self) -> tuple[int, int]:
        labels, length = self.features.labels, self.features.length
        return (labels, length) if labels else (length, 1)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.features.length)

    @property
    def group_mass(self) -> Array:
        return np.ones(1) if self.mass is None else self.mass

    @property
    def allowed(self) -> Array:
        """Cells with a positive prior."""
        if self.log_prior is None:
            return np.ones(self.shape, bool)
        return self.grid(self.log_prior) > -np.inf

    @property
    def live(self) -> Array:
        """Cells that can carry mass."""
        return self.allowed & (self.group_mass > 0)

    @property
    def shares(self) -> Array:
        """The observed distribution within each group."""
        assert self.observed is not None
        if self.observed.dtype.kind == "f":
            return self.grid(self.observed)
        return self.observed == np.arange(self.shape[0])[:, None]

    def data_moments(self) -> Array:
        return self.features.moments(self.shares * self.group_mass)

    def grid(self, by_row: Array) -> Array:
        return by_row.T if self.features.labels else by_row[:, None]

    def by_row(self, grid: Array) -> Array:
        return grid.T if self.features.labels else grid[:, 0]

    def with_features(self, features: Features) -> Block:
        return Block(
            features, self.mass, self.log_prior, self.observed, self.start, self.ratio_bounds
        )

    def take(self, rows: slice | Array) -> Block:
        mass, log_prior, observed = (
            None if values is None else values[rows]
            for values in (self.mass, self.log_prior, self.observed)
        )
        start = self.start + rows.start if isinstance(rows, slice) else 0
        return Block(self.features.take(rows), mass, log_prior, observed, start, self.ratio_bounds)

    @property
    def work(self) -> int:
        """About how many values a pass reads and writes."""
        return self.features.stored + 2 * self.shape[0] * self.shape[1]

    def split(self, count: int) -> list[Block]:
        length = self.features.length
        if count <= 1:
            return [self]
        step = -(-length // count)
        step += -step % 16 * (step > 256)  # such rows fold evenly into longer ones
        return [self.take(slice(i, min(i + step, length))) for i in range(0, length, step)]

    @cached_property
    def _views(self) -> list[Block]:
        features = self.features
        # Longer pieces contend less for the interpreter, but one that is converted is a copy.
        if all(part.dtype == np.float64 for part in features.parts):
            size = min(max(self.work // 4, CACHE_VALUES), 4 * CACHE_VALUES)
        else:
            size = min(max(self.work // 12, CACHE_VALUES // 4), CACHE_VALUES)
        if features.is_sparse or self.work < CACHE_VALUES:
            size = 8 * CACHE_VALUES
        # Each piece returns a value a feature, which must stay small beside the piece itself.
        size = max(size, (512 if features.is_sparse else 64) * features.count)
        return self.split(-(-self.work // size))

    @cached_property
    def _kept(self) -> dict[Any, list[Block]]:
        return {}

    def pieces(self, dtype: Any = np.float64) -> Iterable[Block]:
        """The block in cache-sized pieces. Large dense ones are loaded when their turn comes."""
        if dtype in self._kept:
            return self._kept[dtype]
        keep = self.features.is_sparse or self.work < CACHE_VALUES
        loaded = (view.with_features(view.features.load(dtype, keep)) for view in self._views)
        return self._kept.setdefault(dtype, list(loaded)) if keep else loaded


def total(parts: Sequence[Any]) -> Any:
    """The usual merge: a sum, element by element where the parts are tuples."""
    if isinstance(parts[0], tuple):
        return tuple(total(column) for column in zip(*parts, strict=True))
    return sum(parts[1:], parts[0])


def joined(parts: Sequence[list[R]]) -> list[R]:
    return [item for part in parts for item in part]


def reduce_block(function: Callable[[Block], R], merge: Merge, block: Block) -> R:
    parts: list[R] = []
    # Infinities are ordinary values here: a zero prior, or a trial step that is too long.
    with np.errstate(all="ignore"):
        for piece in block.pieces():
            parts.append(function(piece))
            if len(parts) == 16:
                parts = [merge(parts)]
        return merge(parts) if len(parts) > 1 else parts[0]


def collect_block(function: Callable[[Block], Array], block: Block) -> Array:
    return np.concatenate(reduce_block(lambda piece: [function(piece)], joined, block))


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks in this process, mapped on threads. A subclass may keep them elsewhere."""

    items: tuple[Any, ...]
    lengths: tuple[int, ...]
    template: Features  # the features of no rows, which tell their kind and count
    work: int
    has_prior: bool

    is_local = True

    @staticmethod
    def of(block: Block) -> Blocks:
        features = block.features
        tasks = min(TASKS, block.work // max(CACHE_VALUES, 8 * features.count))
        items = block.split(tasks - tasks % 2)
        lengths = tuple(item.features.length for item in items)
        template = features.take(np.arange(0))
        return Blocks(tuple(items), lengths, template, block.work, block.log_prior is not None)

    @property
    def ratio_bounds(self) -> tuple[float, float] | None:
        return self.items[0].ratio_bounds if self.is_local and self.items else None

    def reduce(self, function: Callable[[Block], R], merge: Merge = total) -> R:
        parts = self.map(partial(reduce_block, function, merge))
        return merge(parts) if len(parts) > 1 else parts[0]

    def map(self, function: Callable[[Block], R]) -> list[R]:
        return thread_map(function, self.items)

    def transform(self, function: Callable[[Block], Block]) -> Blocks:
        """New blocks, one for each of these."""
        return replace(self, items=tuple(self.map(function)))

    def collect(self, function: Callable[[Block], Array], like: Array | None = None) -> Any:
        """A value for each row. ``like`` is such a result for no rows, where that is not floats
        shaped as the cells are."""
        return np.concatenate(self.map(partial(collect_block, function)))

    def with_log_prior(self, function: Callable[[Block], Array]) -> Blocks:
        """The same rows under the log prior that ``function`` gives each piece, as a grid."""

        def rebuild(block: Block) -> Block:
            return replace(block, log_prior=collect_block(lambda b: b.by_row(function(b)), block))

        return replace(self.transform(rebuild), has_prior=True)


class NoBlocks(Blocks):
    """The shape of rows that were let go."""

    def map(self, function: Callable[[Block], R]) -> list[R]:
        raise AttributeError("This solution was kept without its data, which that needs.")
