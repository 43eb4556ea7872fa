"""The features of a linear model, from its design matrix. ``features`` gives the notation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import (
    Array,
    Table,
    dense,
    loaded,
    ratio,
    scale_rows,
    sparse_gram,
    sparse_products,
    stack_columns,
    weighted_squares,
)
from .matrix import Matrix


@dataclass(frozen=True, eq=False)
class PerLabel:
    """The features ``x_j·[y = k]``, ordered by label and then column, and never expanded."""

    table: Table
    labels: int
    first: int  # 1 where the first label is the reference and has no features, else 0
    intercept: bool  # a leading column of ones, which is not stored
    centre: Array | None = None  # subtracted from the table on loading

    @property
    def width(self) -> int:
        return self.table.shape[1] + self.intercept

    @property
    def count(self) -> int:
        return (self.labels - self.first) * self.width

    @property
    def length(self) -> int:
        return self.table.shape[0]

    @property
    def stored(self) -> int:
        return self.table.size

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.table)

    @property
    def parts(self) -> tuple[Table, ...]:
        return (self.table,)

    def take(self, rows: slice | Array) -> PerLabel:
        return PerLabel(self.table[rows], self.labels, self.first, self.intercept, self.centre)

    def load(self, dtype: Any = np.float64, keep: bool = False) -> PerLabel:
        return self.with_table(loaded(self.table, self.centre, dtype))

    def with_table(self, table: Table) -> PerLabel:
        return PerLabel(table, self.labels, self.first, self.intercept)

    def select(self, columns: Array) -> Matrix:
        label, column = np.divmod(columns, self.width)
        stored = column >= self.intercept
        values = sparse.coo_array(self.table[:, column[stored] - self.intercept])
        ones = np.flatnonzero(~stored)
        group = np.r_[values.row, np.repeat(np.arange(self.length), len(ones))]
        where = np.r_[np.flatnonzero(stored)[values.col], np.tile(ones, self.length)]
        data = np.r_[values.data, np.ones(self.length * len(ones))]
        cells = group * self.labels + label[where] + self.first
        shape = (self.length * self.labels, len(columns))
        return Matrix((sparse.csr_array((data, (cells, where)), shape=shape),), self.labels)

    def scores(self, w: Array) -> Array:
        grid = w.reshape(self.labels - self.first, self.width)
        result = np.empty((self.labels, self.length), w.dtype)
        result[: self.first] = 0
        if self.is_sparse:
            result[self.first :] = self._sparse_scores(grid[:, self.intercept :])
        else:
            np.matmul(grid[:, self.intercept :], self.table.T, out=result[self.first :])
        if self.intercept:
            result[self.first :] += grid[:, :1]
        return result

    def moments(self, q: Array) -> Array:
        own = q[self.first :]
        sums = sparse_products(self.table.T, own) if self.is_sparse else own @ self.table
        return self._with_intercept(own, sums)

    def rows(self, label: Array, group: Array) -> Table:
        design = self._design(self.table[group])
        if not self.is_sparse and self.labels <= 3:
            owners = range(self.first, self.labels)
            return stack_columns([scale_rows(design, label == k) for k in owners])
        design = sparse.csr_array(design)
        columns = design.indices + np.repeat(label * self.width, np.diff(design.indptr))
        shape = (len(label), self.labels * self.width)
        spread = sparse.csr_array((design.data, columns, design.indptr), shape=shape)
        return spread[:, self.first * self.width :]

    def deviations(self, q: Array, mean: Array | None) -> Array:
        coding = np.eye(self.labels)[:, self.first :]
        offsets = coding - ratio(q, q.sum(axis=0)).T[:, None, self.first :]
        design = dense(self._design(self.table))
        return (offsets[..., None] * design[:, None, None, :]).reshape(q.size, self.count)

    def covariance(self, q: Array, mean: Array | None, dtype: Any = np.float64) -> Array:
        """A Laplacian over pairs of labels, which has no ``p − p²`` to cancel."""
        labels, width = self.labels, self.width
        roots = ratio(q, np.sqrt(q.sum(axis=0)))
        if labels == 2 or (
            q[0, 0] == q[-1, 0] and (q == q[0]).all()
        ):  # every pair has the same weight
            shared = self.gram(np.sqrt(roots[:1] * roots[-1:]), dtype)
            pairs = np.tile(shared, (labels, labels))
        else:
            pairs = self.gram(roots, dtype)
        grid = pairs.reshape(labels, width, labels, width)
        own = np.einsum("kikj->kij", grid)  # a view
        own[:] = 0
        own -= grid.sum(axis=2)
        return -pairs[self.first * width :, self.first * width :]

    def variances(self, q: Array, mean: Array | None) -> Array:
        spread = (q * np.maximum(1 - ratio(q, q.sum(axis=0)), 0))[self.first :]
        if len(spread) and (spread == spread[0]).all():
            squares = np.tile(weighted_squares(self.table, spread[0]), (len(spread), 1))
        else:
            squares = weighted_squares(self.table, spread.T)
        return self._with_intercept(spread, squares)

    def gram(self, factors: Array, dtype: Any) -> Array:
        """``ZᵀZ``, where Z holds the design once for each row of ``factors``, scaled by it."""
        if self.is_sparse:
            design = self._design(self.table)
            wide = sparse.hstack([scale_rows(design, row) for row in factors], format="csr")
            return sparse_gram(wide)
        if dtype == np.float32:  # products of such factors are subnormal, and slow
            factors = np.where(factors > 1e-12, factors, 0).astype(dtype)
        size = len(factors) * self.width
        result, step = np.zeros((size, size)), max(2 * size, (1 << 17) // (size or 1))
        for start in range(0, self.length, step):  # Z is K times the table, so a part at a time
            rows = self.table[start : start + step]
            design = np.ones((len(rows), self.width), dtype)
            design[:, self.intercept :] = rows
            wide = np.einsum("kg,gj->gkj", factors[:, start : start + step], design)
            wide = wide.reshape(len(rows), size)
            result += wide.T @ wide
        return result

    def _sparse_scores(self, slopes: Array) -> Array:
        """Several passes in a row use the same weights, so the last product is remembered."""
        if slopes.dtype == np.float32:
            return sparse_products(self._by_column, slopes)
        last = self.__dict__.get("_last")
        if last is None or not np.array_equal(last[0], slopes):
            last = self.__dict__["_last"] = slopes.copy(), sparse_products(self.table, slopes)
        return last[1]

    @cached_property
    def _by_column(self) -> Table:
        """For the many float32 products: SciPy scatters nearly twice as fast as it gathers."""
        return self.table.tocsc() if self.labels > 2 else self.table

    def _design(self, table: Table) -> Table:
        if not self.intercept:
            return table
        ones = np.ones((table.shape[0], 1))
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(ones), table], format="csr")
        return np.hstack([ones, table])

    def _with_intercept(self, q: Array, products: Array) -> Array:
        result = np.empty((len(q), self.width), q.dtype)
        result[:, self.intercept :] = products
        if self.intercept:
            result[:, 0] = q.sum(axis=1)
        return result.ravel()
