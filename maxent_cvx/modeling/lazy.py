"""Rows held in Dask arrays: the same passes, run by whichever Dask scheduler is active."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse

from ..core.arrays import Array, Table
from ..core.blocks import Block, Blocks, Merge, collect_block, reduce_block, total
from ..core.features import Features, with_parts
from .inputs import first_where, is_lazy

R = TypeVar("R")

_OBJECTS = np.empty(0, object)  # the chunks of such an array are Python objects
_FAN_IN = 16


@dataclass(frozen=True, eq=False)
class LazyBlocks(Blocks):
    """``items`` is one Dask array with a block for a chunk, so a pass fuses with the loading."""

    is_local = False

    def _mapped(self, function: Callable[[Any], Any]) -> Any:
        # A name of our own saves Dask from hashing the function's weights and sample.
        name = f"pass-{np.random.default_rng().integers(1 << 62):x}"
        return self.items[0].map_blocks(function, meta=_OBJECTS, name=name)

    def map(self, function: Callable[[Block], R]) -> list[R]:
        return list(dask.compute(*self._mapped(function).to_delayed()))

    def reduce(self, function: Callable[[Block], R], merge: Merge = total) -> R:
        parts = list(self._mapped(partial(reduce_block, function, merge)).to_delayed())
        while len(parts) > _FAN_IN:
            groups = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(merge)(group) for group in groups]
        return merge(list(dask.compute(*parts)))

    def transform(self, function: Callable[[Block], Block]) -> Blocks:
        return replace(self, items=(self._mapped(function),))

    def collect(self, function: Callable[[Block], Array], like: Array | None = None) -> Any:
        if like is None:
            like = np.zeros((0, self.template.labels) if self.template.labels else 0)
        return self.items[0].map_blocks(
            partial(collect_block, function),
            chunks=(self.lengths, *like.shape[1:]),
            new_axis=range(1, like.ndim),
            meta=like,
        )


def _chunked(values: Table, lengths: tuple[int, ...]) -> Any:
    """A Dask array whose chunks are whole rows, and the same rows as every other's."""
    per_row = values.shape[0] // sum(lengths)
    chunks = (tuple(per_row * length for length in lengths), *values.shape[1:])
    if is_lazy(values):
        return values.rechunk(chunks, method="tasks")
    if isinstance(values, np.ndarray) and not any(values.strides):
        return da.full(values.shape, values.flat[0], chunks=chunks)
    # Sent to the workers once, and not with every pass.
    return da.from_array(values, chunks, name=False, asarray=False).persist()


def _block(template: Features, fields: list[str], start: Array, *chunks: Any) -> Block:
    tables = []
    for chunk in chunks:
        while isinstance(chunk, list):  # one level for each axis after the first
            (chunk,) = chunk
        tables.append(sparse.csr_array(chunk) if sparse.issparse(chunk) else np.asarray(chunk))
    count = len(tables) - len(fields)
    by_row: dict[str, Any] = dict(zip(fields, tables[count:], strict=True))
    return Block(with_parts(template, tables[:count]), start=int(start[0]), **by_row)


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
    arrays = [*features.parts, *(getattr(block, field) for field in fields)]
    leader = next(filter(is_lazy, arrays))
    ends = np.unique(np.cumsum([0, *leader.chunks[0]]) * rows // leader.shape[0])
    lengths = tuple(np.diff(ends).tolist())
    template = with_parts(features, [_no_rows(table) for table in features.parts])
    indexed = [da.from_array(ends[:-1], chunks=1), (0,)]
    for i, array in enumerate(arrays):
        indexed += [_chunked(array, lengths), (0, *(3 * i + k for k in range(1, array.ndim)))]
    build = partial(_block, template, fields)
    blocks = da.blockwise(
        build, (0,), *indexed, align_arrays=False, adjust_chunks={0: 1}, meta=_OBJECTS
    )
    return LazyBlocks((blocks,), lengths, template, block.work, block.log_prior is not None)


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
    return ys.map_blocks(labels.searchsorted, dtype=np.intp), pd.Index(labels, name="label")
