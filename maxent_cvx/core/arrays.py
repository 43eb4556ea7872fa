"""Array types, and the few operations that differ between dense and sparse tables."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = Any  # a NumPy array or a SciPy CSR array

EPS = float(np.finfo(float).eps)


def dense(table: Table) -> Array:
    return table.toarray() if sparse.issparse(table) else table


def loaded(table: Table, centre: Array | None, dtype: Any, order: str = "C") -> Table:
    """As a centred matrix of floats, dense unless it is mostly empty."""
    if table.ndim == 3:
        table = table.reshape(table.shape[0] * table.shape[1], table.shape[2])
    cells = table.shape[0] * table.shape[1]
    if sparse.issparse(table) and cells <= table.size * (8 if cells < 1e6 else 4):
        table = table.toarray(order)
    if centre is not None and centre.any():
        if sparse.issparse(table):  # a column so far from zero is nearly full already
            return (
                table
                - sparse.csr_array(np.ones((table.shape[0], 1))) @ sparse.csr_array(centre[None])
            ).astype(dtype)
        table = table - centre
    if sparse.issparse(table) and table.dtype != dtype:
        return _mapped(table, lambda values: values.astype(dtype))
    return table.astype(dtype, copy=False)


def _mapped(table: Table, function: Callable[[Array], Array]) -> Table:
    """A sparse table with other values in the same places, whose indices are not copied."""
    result = copy(table) if table.has_canonical_format else table.copy()
    result.sum_duplicates()
    result.data = function(result.data)
    return result


def sparse_products(table: Table, vectors: Array) -> Array:
    """``table @ v`` for each row of ``vectors``. SciPy is faster on whole SIMD registers."""
    count, lanes = len(vectors), 16 // vectors.itemsize
    padded = np.zeros((table.shape[1], count + -count % lanes * (count > lanes)), vectors.dtype)
    padded[:, :count] = vectors.T
    return (table @ padded).T[:count]


def scale_rows(table: Table, factors: Array) -> Table:
    if not sparse.issparse(table):
        return table * factors[:, None]
    data = table.data * np.repeat(factors, np.diff(table.indptr))
    return sparse.csr_array((data, table.indices, table.indptr), shape=table.shape)


def stack_rows(tables: Sequence[Table]) -> Table:
    if any(sparse.issparse(table) for table in tables):
        return sparse.vstack([sparse.csr_array(table) for table in tables], format="csr")
    return np.concatenate(tables)


def _as_csr(table: Table) -> Table:
    """A dense table keeps its zeros, for looking for them costs more than they do."""
    if sparse.issparse(table):
        return table
    rows, width = table.shape
    columns = np.tile(np.arange(width, dtype=np.int32), rows)
    return sparse.csr_array((table.ravel(), columns, np.arange(rows + 1) * width), table.shape)


def is_mostly_empty(tables: Sequence[Table]) -> bool:
    return 4 * sum(t.size for t in tables) < sum(t.shape[0] * t.shape[1] for t in tables)


def stack_columns(tables: Sequence[Table]) -> Table:
    """Side by side, and sparse where that saves most of the room."""
    if len(tables) == 1:
        return tables[0]
    if is_mostly_empty(tables):
        return sparse.hstack([_as_csr(table) for table in tables], format="csr")
    return np.concatenate([dense(table) for table in tables], axis=1)


def weighted_squares(table: Table, weights: Array) -> Array:
    """``weightsᵀ table²``, for a vector of weights or a matrix with a row a table row."""
    if sparse.issparse(table):
        return (_mapped(table, np.square).T @ weights).T
    if weights.ndim == 1 and weights.min() == weights.max():
        fold = math.gcd(len(table), 16) if table.flags.c_contiguous else 1
        long = table.reshape(len(table) // fold, fold * table.shape[1])  # short rows are slow
        return weights[0] * np.einsum("ij,ij->j", long, long).reshape(fold, table.shape[1]).sum(
            axis=0
        )
    return weights.T @ np.square(table)


def sparse_gram(table: Table) -> Array:
    """``tableᵀ table``, dense. Unless it is very empty, BLAS is faster on a few rows at a time."""
    rows, width = table.shape
    if rows * width > 25 * table.size:
        return dense(table.T @ table)
    result, step = np.zeros((width, width)), max(width, (1 << 18) // (width or 1))
    for start in range(0, rows, step):
        part = table[start : start + step].toarray()
        result += part.T @ part
    return result


def column_range(table: Table) -> tuple[Array, Array]:
    """The least and the greatest value of each column."""
    if not table.shape[0]:
        return np.full(table.shape[1], np.inf), np.full(table.shape[1], -np.inf)
    return dense(table.min(axis=0)).ravel(), dense(table.max(axis=0)).ravel()


def triangle(table: Array) -> Array:
    """R, of the table's QR factorisation."""
    return np.asarray(np.linalg.qr(table, mode="r"))


def ratio(numerator: Any, denominator: Any) -> Array:
    """The quotient, and zero where the denominator is."""
    return numerator / np.where(denominator == 0, np.inf, denominator)
