"""The cells of a conditional model: each sample's context with each label."""

from collections.abc import Callable, Iterable, Mapping
from collections.abc import Set as AbstractSet
from contextlib import suppress
from functools import cached_property
from itertools import chain, cycle, repeat
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ..core.arrays import Array, Table
from .inputs import (
    aligned,
    applied,
    as_index,
    first_where,
    flat_index,
    is_lazy,
    numeric,
    shown,
    truth,
)


class Row(dict):
    """A row of a frame, as a feature function sees it: ``x["age"]`` or ``x.age``."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def own_index(xs: Any) -> pd.Index | None:
    return xs.index if isinstance(xs, pd.Series | pd.DataFrame) else None


def as_rows(xs: Any) -> Any:
    """Something with a length, whose items are the contexts."""
    if nw.dependencies.is_into_dataframe(xs) or hasattr(xs, "shape"):
        return xs
    if isinstance(xs, str | Mapping) or not isinstance(xs, Iterable):
        raise TypeError(f"xs: expected a sequence of contexts; got {shown(xs)}. For one, pass [x].")
    return list(xs)


class Contexts:
    def __init__(self, xs: Any, labels: pd.Index) -> None:
        self.xs, self.labels = xs, labels
        length, index = xs.shape[0] if hasattr(xs, "shape") else len(xs), own_index(xs)
        self.index = pd.RangeIndex(length) if index is None else index

    @property
    def cells(self) -> int:
        return len(self.index) * len(self.labels)

    def place(self, cell: int) -> str:
        row, label = divmod(cell, len(self.labels))
        return f"row {shown(self.index[row])}, label {shown(self.labels[label])}"

    def row_place(self, row: int) -> str:
        return f"row {shown(self.index[row])}"

    @cached_property
    def _distinct(self) -> tuple[list[Any], Array]:
        """The different contexts, and which of them each sample has."""
        xs = self.xs
        if nw.dependencies.is_into_dataframe(xs):
            xs = list(map(Row, nw.from_native(xs).iter_rows(named=True)))
        elif getattr(xs, "ndim", 2) == 1 and hasattr(xs, "tolist"):
            xs = xs.tolist()
        seen: dict[Any, int] = {}
        with suppress(TypeError):  # contexts that cannot be hashed are each evaluated
            which = np.array([seen.setdefault((type(x), x), len(seen)) for x in xs], np.intp)
            return [x for _, x in seen], which
        return list(xs), np.arange(len(self.index))

    def _calls(self, function: Callable[..., Any], what: str) -> tuple[list[Any], Callable]:
        """``f(x, y)`` on each distinct context and label, and a way to name those cells."""
        (contexts, which), labels = self._distinct, self.labels.tolist()

        def place(cell: int) -> str:
            row, label = divmod(cell, len(labels))
            first = int(np.argmax(which == row)) * len(labels)
            return f"{self.place(first + label)} (x = {shown(contexts[row])})"

        each = chain.from_iterable(repeat(x, len(labels)) for x in contexts)
        return applied(function, what, place, each, cycle(labels)), place

    def _expanded(self, table: Table) -> Table:
        (contexts, which), count = self._distinct, len(self.labels)
        if len(contexts) == len(which):
            return table
        return table[(which[:, None] * count + np.arange(count)).ravel()]

    def values(self, feature: Any, what: str) -> tuple[Table, None]:
        """From ``f(x, y)``, or from an array by sample and label (and then by feature)."""
        if callable(feature):
            results, place = self._calls(feature, what)
            return self._expanded(numeric(results, what, place)), None
        table = numeric(self._in_order(feature, what), what, self.row_place)
        shape = (len(self.index), len(self.labels))
        if table.shape[:2] != shape or table.ndim > 3 or sparse.issparse(table):
            raise ValueError(
                f"{what}: expected a function f(x, y), or a dense array of shape {shape}, by "
                f"sample and label; got shape {table.shape}."
            )
        return table.reshape(self.cells, *table.shape[2:]), None

    def _in_order(self, values: Any, what: str) -> Any:
        values = aligned(values, own_index(self.xs), what, keyed=False)
        if isinstance(values, pd.DataFrame):
            return aligned(values.T, self.labels, f"{what} (columns)").T
        return values

    def event(self, event: Any, what: str) -> Table:
        """A predicate of ``x, y``, a mask by sample and label, or a set of labels."""
        if isinstance(event, AbstractSet):
            if strangers := [label for label in event if label not in self.labels]:
                raise ValueError(f"{what}: {shown(strangers[0])} is not a label.")
            return np.tile(self.labels.isin(list(event)), len(self.index))
        return truth(self.values(event, what)[0], what, self.place)

    def sparse_values(
        self, function: Callable[..., Any], known: pd.Index | None = None
    ) -> tuple[Table, pd.Index]:
        """From ``(x, y) -> {name: value}``. Names outside ``known``, if given, are left out."""
        what = "The feature function"
        results, place = self._calls(function, what)
        if not all(type(result) is dict for result in results):
            results = [_as_dict(result, what, place, i) for i, result in enumerate(results)]
        starts = np.r_[0, np.cumsum(np.fromiter(map(len, results), int, len(results)))]
        keys = np.fromiter(chain.from_iterable(results), object, starts[-1])

        def entry(position: int) -> str:
            cell = int(np.searchsorted(starts, position, "right")) - 1
            return f"feature {shown(keys[position])}, {place(cell)}"

        data = numeric(list(chain.from_iterable(map(dict.values, results))), what, entry)
        codes, names = pd.factorize(keys, use_na_sentinel=False)
        if known is None:
            known = pd.Index(names, name="constraint", tupleize_cols=False)
        else:
            codes = known.get_indexer(pd.Index(names, tupleize_cols=False))[codes]
            starts = np.r_[0, np.cumsum(codes >= 0)][starts]
            data, codes = data[codes >= 0], codes[codes >= 0]
        shape = (len(results), len(known))
        table = sparse.csr_array((data.astype(float), codes, starts), shape=shape)
        table.sort_indices()
        return self._expanded(table), known

    def labelled(self, by_row: Any) -> Any:
        if is_lazy(by_row):
            return by_row
        return pd.DataFrame(by_row, self.index, self.labels, copy=False)

    def by_row(self, values: Any, what: str) -> Array:
        table = self.values(values, what)[0]
        return np.asarray(table, float).reshape(len(self.index), len(self.labels))

    def cell_names(self, mask: Array) -> list[Any]:
        rows, labels = np.nonzero(mask)
        return list(zip(self.index[rows].tolist(), self.labels[labels].tolist(), strict=True))


def _as_dict(result: Any, what: str, place: Callable[[int], str], cell: int) -> dict[Any, Any]:
    if isinstance(result, Mapping):
        return dict(result)
    if isinstance(result, AbstractSet):
        return dict.fromkeys(sorted(result, key=repr), 1.0)
    raise TypeError(
        f"{what} must return a dict from name to value; at {place(cell)} it gave {shown(result)}. "
        'For one numeric feature, pass {"name": f}.'
    )


def coded(ys: Any, labels: Any, index: pd.Index | None, what: str) -> tuple[Table, pd.Index]:
    """Each sample's position among the labels, which are sorted unless they are given."""
    if is_lazy(ys) and labels is None:
        from .lazy import lazy_codes

        return lazy_codes(ys, what)
    ys = aligned(ys, index, what, keyed=False)
    if not isinstance(ys, Iterable):
        raise TypeError(f"{what}: expected one label a sample; got {shown(ys)}.")
    if not hasattr(ys, "shape"):
        ys = as_index(list(ys)).to_flat_index()
    values = np.asarray(ys)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"{what}: expected one label a sample; got shape {values.shape}.")
    codes, seen = pd.factorize(values.ravel())
    if (row := first_where(codes < 0)) is not None:
        where = row if index is None or len(index) != len(codes) else index[row]
        raise ValueError(f"{what}: the label at row {shown(where)} is missing.")
    if labels is None:
        labels = seen
        with suppress(TypeError):  # labels of mixed types keep their order of appearance
            labels = np.sort(seen)
    known = pd.Index(labels if hasattr(labels, "dtype") else list(labels), tupleize_cols=False)
    position = {label: k for k, label in enumerate(known)}
    if len(position) < len(known):
        raise ValueError(f"labels: {shown(known[known.duplicated()][0])} is repeated.")
    order = np.array([position.get(y, -1) for y in flat_index(seen)], np.int32)
    if (stranger := first_where(order < 0)) is not None:
        row = int(np.argmax(codes == stranger))
        raise ValueError(f"{what}: {shown(seen[stranger])} at row {row} is not among the labels.")
    return order[codes], known.rename("label")
