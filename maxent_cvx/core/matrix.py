"""Features that are stored, a value for each cell. ``features`` gives the notation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import (
    Array,
    Table,
    dense,
    is_mostly_empty,
    loaded,
    ratio,
    scale_rows,
    sparse_gram,
    stack_columns,
    weighted_squares,
)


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
        order = "F" if keep and not self.labels else "C"  # NumPy is slow along short rows
        parts = [loaded(p, c, dtype, order) for p, c in zip(self.parts, centres, strict=True)]
        if keep and is_mostly_empty(parts):
            parts = [stack_columns(parts)]
        elif order == "F" and not any(map(sparse.issparse, parts)):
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
            result = second - sparse_gram(self._group_means(table, q))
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
