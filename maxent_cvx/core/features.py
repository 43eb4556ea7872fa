"""The feature operator F, on some rows of a problem.

A row is a group of K cells (a context and its labels) or, in a distribution, a single cell.
Values by cell are arrays of shape (K, G), labels first, for G groups; a distribution has G = 1.
``q`` is such an array of cell masses. ``take`` and ``load`` work on data as the user gave it;
every product needs loaded features.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .arrays import (
    Array,
    Table,
    dense,
    is_mostly_empty,
    ratio,
    scale_rows,
    stack_columns,
    stack_rows,
    weighted_squares,
)


def _loaded(table: Table, centre: Array | None, dtype: Any) -> Table:
    if table.ndim == 3:
        table = table.reshape(table.shape[0] * table.shape[1], table.shape[2])
    cells = table.shape[0] * table.shape[1]
    if sparse.issparse(table) and cells <= table.size * (8 if cells < 1e6 else 4):
        table = table.toarray()
    if centre is not None and centre.any():
        if sparse.issparse(table):  # a column so far from zero is nearly full already
            return (
                table
                - sparse.csr_array(np.ones((table.shape[0], 1))) @ sparse.csr_array(centre[None])
            ).astype(dtype)
        table = table - centre
    return table.astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Explicit features: tables side by side, each (cells, columns) or (G, K, columns)."""

    parts: tuple[Table, ...]
    labels: int | None = None  # K; None where all cells form one group
    centre: Array | None = None  # subtracted on loading

    @property
    def count(self) -> int:
        return sum(part.shape[-1] for part in self.parts)

    @property
    def length(self) -> int:
        first = self.parts[0]
        return first.shape[0] // (self.labels if self.labels and first.ndim == 2 else 1)

    @property
    def stored(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def is_sparse(self) -> bool:
        return any(sparse.issparse(part) for part in self.parts)

    @property
    def table(self) -> Table:
        return stack_columns(self.parts)

    def take(self, rows: slice | Array) -> Matrix:
        def cut(part: Table) -> Table:
            if part.ndim == 3 or not self.labels:
                return part[rows]
            if isinstance(rows, slice):
                return part[rows.start * self.labels : rows.stop * self.labels]
            return part[(rows[:, None] * self.labels + np.arange(self.labels)).ravel()]

        return Matrix(tuple(map(cut, self.parts)), self.labels, self.centre)

    def load(self, dtype: Any = np.float64, keep: bool = False) -> Matrix:
        """``keep`` says that many passes will follow, so a better layout is worth a copy."""
        centres = [None] * len(self.parts) if self.centre is None else self._split(self.centre)
        parts = [_loaded(p, c, dtype) for p, c in zip(self.parts, centres, strict=True)]
        if keep and is_mostly_empty(parts):
            parts = [stack_columns(parts)]
        elif (
            keep and not self.labels and not any(map(sparse.issparse, parts))
        ):  # NumPy is slow along short rows
            parts = [np.asfortranarray(stack_columns(parts))]
        return Matrix(tuple(parts), self.labels)

    def with_table(self, table: Table) -> Matrix:
        return Matrix((table,), self.labels)

    def select(self, columns: Array) -> Matrix:
        return self.with_table(self.table[:, columns])

    def scores(self, w: Array) -> Array:
        """``F w``, as a new array."""
        pieces = self._split(w)
        total = self.parts[0] @ pieces[0]
        for part, piece in zip(self.parts[1:], pieces[1:], strict=True):
            total += part @ piece
        return total.reshape(-1, self.labels).T.copy() if self.labels else total[:, None]

    def moments(self, q: Array) -> Array:
        """``Fᵀ q``."""
        flat = q.T.ravel()
        return np.concatenate([flat @ part for part in self.parts])

    def rows(self, label: Array, group: Array) -> Table:
        """The feature vectors of the given cells."""
        cells = label + group * (self.labels or 0)
        return stack_columns([part[cells] for part in self.parts])

    def deviations(self, q: Array, mean: Array | None) -> Array:
        """Dense rows less ``mean`` or, without one, less their own group's mean under ``q``."""
        table = dense(self.table)
        if mean is not None:
            return table - mean
        cube = table.reshape(*q.T.shape, table.shape[1])
        return (cube - ratio(q, q.sum(axis=0)).T[:, None, :] @ cube).reshape(table.shape)

    def covariance(self, q: Array, mean: Array | None, dtype: Any = np.float64) -> Array:
        """``Σ q (f − μ)(f − μ)ᵀ``, with μ as in ``deviations``."""
        flat = q.T.ravel()
        if not self.is_sparse or not sparse.issparse(table := self.table):
            rows = self.deviations(q, mean)
            rows *= np.sqrt(flat)[:, None]
            rows = rows.astype(dtype, copy=False)
            return (rows.T @ rows).astype(np.float64, copy=False)
        second = dense(table.T @ scale_rows(table, flat))
        if mean is None:
            means = self._group_means(table, q)
            result = second - dense(means.T @ means)
        else:
            cross = np.outer(flat @ table - flat.sum() / 2 * mean, mean)
            result = second - cross - cross.T
        varies = np.diag(result) > 1e-13 * np.diag(second)  # the rest is cancellation
        return result * np.outer(varies, varies)

    def variances(self, q: Array, mean: Array | None) -> Array:
        """The diagonal of ``covariance``."""
        flat = q.T.ravel()
        if not self.is_sparse or not sparse.issparse(table := self.table):
            return weighted_squares(self.deviations(q, mean), flat)
        second = weighted_squares(table, flat)
        if mean is None:
            result = second - self._group_means(table, q).power(2).sum(axis=0)
        else:
            result = second - mean * (2 * (flat @ table) - flat.sum() * mean)
        return np.where(result > 1e-13 * second, result, 0.0)

    def _group_means(self, table: Table, q: Array) -> Table:
        """Each group's mean, times the root of its mass."""
        shares = ratio(q, np.sqrt(q.sum(axis=0))).T.ravel()
        starts = np.arange(0, q.size + 1, len(q))
        return sparse.csr_array((shares, np.arange(q.size), starts)) @ table

    def _split(self, vector: Array) -> list[Any]:
        if len(self.parts) == 1:
            return [vector]
        return np.split(vector, np.cumsum([part.shape[-1] for part in self.parts[:-1]]))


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
        return self.with_table(_loaded(self.table, self.centre, dtype))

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
            table = self._by_column if w.dtype == np.float32 else self.table
            result[self.first :] = (table @ grid[:, self.intercept :].T).T
        else:
            np.matmul(grid[:, self.intercept :], self.table.T, out=result[self.first :])
        if self.intercept:
            result[self.first :] += grid[:, :1]
        return result

    def moments(self, q: Array) -> Array:
        own = q[self.first :]
        return self._with_intercept(own, own @ self.table)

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
            return dense(wide.T @ wide)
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


Features: TypeAlias = Matrix | PerLabel


def with_parts(features: Features, parts: Sequence[Table]) -> Features:
    """Other rows, to be loaded in the same way."""
    if isinstance(features, PerLabel):
        return replace(features, table=parts[0])
    return replace(features, parts=tuple(parts))


def concatenate(pieces: Sequence[Features]) -> Features:
    """One after the other."""
    columns = zip(*(piece.parts for piece in pieces), strict=True)
    return with_parts(pieces[0], [stack_rows(column) for column in columns])


def centred(features: Features, centre: Array) -> Features:
    return replace(features, centre=centre)
