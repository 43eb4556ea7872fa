"""Rows held in Dask arrays: the same passes, run by whichever Dask scheduler is active."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from scipy import sparse

from ..core.arrays import Array, Table
from ..core.blocks import Block, Blocks, Merge, collect_block, joined, reduce_block, total
from ..core.features import Features, with_parts
from .inputs import first_where, is_lazy

R = TypeVar("R")

_FAN_IN = 16


@dataclass(frozen=True, eq=False)
class LazyBlocks(Blocks):
    """``items`` are Dask arrays that are chunked alike. A pass is one task for each chunk of rows,
    which builds the block where the data lies and returns only the function's result."""

    build: Callable[..., Block]  # from the first row's position and a chunk of each array

    is_local = False

    def _tasks(self, function: Callable[[Block], Any], keys: list[Any]) -> list[Task]:
        run, starts = partial(_composed, function, self.build), np.cumsum([0, *self.lengths[:-1]])
        chunks = zip(*(flatten(array.__dask_keys__()) for array in self.items), strict=True)
        rows = zip(keys, starts.tolist(), chunks, strict=True)
        return [Task(key, run, start, *map(TaskRef, own)) for key, start, own in rows]

    def _graph(self, name: str, tasks: list[Task]) -> HighLevelGraph:
        return HighLevelGraph.from_collections(name, {t.key: t for t in tasks}, self.items)

    def _merged(self, function: Callable[[Block], Any], merge: Merge) -> Any:
        name = f"pass-{uuid4().hex}"
        level = self._tasks(function, [(name, i) for i in range(len(self.lengths))])
        tasks = level.copy()
        while len(level) > 1:
            groups = [level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN)]
            level = [
                Task((name, len(tasks) + i), merge, List(*(task.ref() for task in group)))
                for i, group in enumerate(groups)
            ]
            tasks += level
        key = level[0].key
        return Delayed(key, da.optimize(self._graph(name, tasks), [key])).compute()

    def map(self, function: Callable[[Block], R]) -> list[R]:
        return self._merged(lambda block: [function(block)], joined)

    def reduce(self, function: Callable[[Block], R], merge: Merge = total) -> R:
        return self._merged(partial(reduce_block, function, merge), merge)

    def transform(self, function: Callable[[Block], Block]) -> Blocks:
        return replace(self, build=partial(_composed, function, self.build))

    def collect(self, function: Callable[[Block], Array], like: Array | None = None) -> Any:
        if like is None:
            like = np.zeros((0, self.template.labels) if self.template.labels else 0)
        name = f"rows-{uuid4().hex}"
        keys = [(name, i, *[0] * (like.ndim - 1)) for i in range(len(self.lengths))]
        graph = self._graph(name, self._tasks(partial(collect_block, function), keys))
        return da.Array(graph, name, (self.lengths, *((k,) for k in like.shape[1:])), meta=like)


def _composed(outer: Callable[[Any], R], inner: Callable[..., Any], *arguments: Any) -> R:
    return outer(inner(*arguments))


def _chunked(values: Table, lengths: tuple[int, ...]) -> Any:
    """A Dask array whose chunks are whole rows, and the same rows as every other's."""
    per_row = values.shape[0] // sum(lengths)
    chunks = (tuple(per_row * length for length in lengths), *values.shape[1:])
    if is_lazy(values):
        return values.rechunk(chunks, method="tasks")
    # Sent to the workers once, and not with every pass.
    return da.from_array(values, chunks, name=False, asarray=False).persist()


def _block(
    template: Features, fields: list[str], mass: float | None, start: int, *chunks: Any
) -> Block:
    tables = [sparse.csr_array(c) if sparse.issparse(c) else np.asarray(c) for c in chunks]
    count = len(tables) - len(fields)
    features = with_parts(template, tables[:count])
    by_row: dict[str, Any] = dict(zip(fields, tables[count:], strict=True))
    if mass is not None:
        by_row["mass"] = np.broadcast_to(mass, features.length)
    return Block(features, start=start, **by_row)


def _no_rows(table: Table) -> Table:
    shape = (0, *table.shape[1:])
    is_sparse = sparse.issparse(da.utils.meta_from_array(table))
    return sparse.csr_array(shape) if is_sparse else np.zeros(shape)


def lazy_blocks(block: Block) -> LazyBlocks:
    """Split a block, some of whose arrays are Dask's, along the chunks of the first of those."""
    if block.ratio_bounds:
        raise ValueError("ratio_bounds needs its rows in memory, not in Dask arrays.")
    features, rows = block.features, block.features.length
    fields = [f for f in ("mass", "log_prior", "observed") if getattr(block, f) is not None]
    mass = None
    if isinstance(block.mass, np.ndarray) and not any(block.mass.strides):  # the same in every row
        mass, fields = float(block.mass[0]), fields[1:]
    arrays = [*features.parts, *(getattr(block, field) for field in fields)]
    leader = next(filter(is_lazy, arrays))
    ends = np.unique(np.cumsum([0, *leader.chunks[0]]) * rows // leader.shape[0])
    lengths = tuple(np.diff(ends).tolist())
    template = with_parts(features, [_no_rows(table) for table in features.parts])
    items = tuple(_chunked(array, lengths) for array in arrays)
    build = partial(_block, template, fields, mass)
    return LazyBlocks(items, lengths, template, block.work, block.log_prior is not None, build)


def lazy_codes(ys: Any, what: str) -> tuple[Any, pd.Index]:
    """Each sample's position among the sorted labels, and those labels."""
    ys = ys.to_dask_array(lengths=True) if hasattr(ys, "to_dask_array") else ys
    ys = ys.compute_chunk_sizes() if np.isnan(ys.size) else ys
    if ys.ndim != 1 and ys.shape[1:] != (1,):
        raise ValueError(f"{what}: expected one label a sample; got shape {ys.shape}.")
    ys = ys.ravel()
    seen = pd.unique(np.concatenate(dask.compute(*map(dask.delayed(pd.unique), ys.to_delayed()))))
    if pd.isna(seen).any():
        row = first_where(ys.map_blocks(pd.isna, dtype=bool))
        raise ValueError(f"{what}: the label at row {row} is missing.")
    labels = np.sort(seen)
    # A byte or two a row, which every pass needs, is worth keeping on the workers.
    codes = ys.map_blocks(labels.searchsorted, dtype=np.intp)
    return codes.astype(np.min_scalar_type(-len(labels))).persist(), pd.Index(labels, name="label")
