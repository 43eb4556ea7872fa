"""Categorical columns as codes; rows pooled into cells; and the indicators of levels."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.arrays import Array, Table

DENSE_LEVELS = 12  # up to this mean number of levels, dense indicators suit dense neighbours


def composed(level: Any) -> Any:
    """An accent may be stored with its letter or after it. Either way the text is the same."""
    return normalize("NFC", level) if isinstance(level, str) else level


class Coded(NamedTuple):
    codes: Array  # −1 where the value is missing
    levels: pd.Index  # some may be unused

    @staticmethod
    def of(column: pd.Series, sort: bool = False) -> "Coded":
        if isinstance(column.dtype, pd.CategoricalDtype):
            return Coded(column.array.codes, column.dtype.categories)._composed()
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
            values = column.to_numpy()
            if values.min() >= 0 and (top := int(values.max())) < 100:  # codes already
                return Coded(values.astype(np.int8), pd.RangeIndex(top + 1))
        return Coded(*pd.factorize(column, sort=sort))._composed()

    def _composed(self) -> "Coded":
        given = self.levels.tolist()
        if (spelt := list(map(composed, given))) == given:
            return self
        codes, levels = pd.Index(spelt, tupleize_cols=False).factorize()
        return Coded(np.append(codes, -1)[self.codes], levels)

    def take(self, rows: Array) -> "Coded":
        return Coded(self.codes[rows], self.levels)

    def values(self) -> list[Any]:
        """The level of each row, and None where it is missing."""
        levels = [*self.levels.tolist(), None]
        return [levels[code] for code in self.codes.tolist()]


class Cells(NamedTuple):
    """The combinations of levels that occur, in order."""

    of_row: Array
    example: Array  # a row from each cell


def pooled(columns: Sequence[Coded]) -> Cells:
    rows = len(columns[0].codes)
    key, size = np.zeros(rows, np.int8), 1
    for codes, levels in columns:
        radix = len(levels) + 1
        if size * radix >= 2**63:
            key, size = _renumbered(key)
        size *= radix
        key = key.astype(np.min_scalar_type(-size - 1), copy=False)  # narrow is fast
        key *= radix
        key += codes
        key += 1
    if size > 4 * rows:  # a table by key would be mostly empty
        key, size = _renumbered(key)
    key, example = key.astype(np.intp, copy=False), np.full(size, -1, np.min_scalar_type(-rows))
    example[key] = np.arange(rows, dtype=example.dtype)
    occurs = example >= 0
    return Cells((occurs.cumsum() - 1).take(key), example[occurs])


def _renumbered(key: Array) -> tuple[Array, int]:
    codes, seen = pd.factorize(key, sort=True)
    return codes, len(seen)


def indicators(variables: Sequence[tuple[Array, int]], alone: bool = False) -> Table:
    """A column for each level of each variable, given by its codes and its number of levels."""
    codes, widths = zip(*variables, strict=True)
    starts = np.cumsum([0, *widths])
    columns = np.column_stack(codes) + starts[:-1]
    if not alone and starts[-1] <= DENSE_LEVELS * len(widths):
        table = np.zeros((len(columns), starts[-1]), bool)
        np.put_along_axis(table, columns, True, axis=1)
        return table
    pointers = np.arange(0, columns.size + 1, len(widths))
    shape = (len(columns), starts[-1])
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), pointers), shape=shape)
