"""Users' arrays, Series and functions, as numbers or as an error that names the cause."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy import sparse

from ..core.arrays import Array, Table

COPIED_VALUES = 100_000  # larger arrays are held by reference

Place = Callable[[int], str]  # names the outcome or row at a position


def is_lazy(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python one, which prints without its type."""
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def shown(value: Any) -> str:
    text = f'"{value}"' if isinstance(value, str) else repr(plain(value))
    return text if len(text) <= 80 else text[:77] + "..."


def as_index(items: Sequence[Any], name: str | None = None) -> pd.Index:
    """Tuples of one length become a MultiIndex; any others stay whole."""
    if len(items) and isinstance(items[0], tuple):
        width = len(items[0])
        if width > 1 and all(isinstance(item, tuple) and len(item) == width for item in items):
            index = pd.MultiIndex.from_tuples(items)
            if all((codes >= 0).all() for codes in index.codes):
                return index
    return flat_index(items, name)


def flat_index(items: Sequence[Any], name: str | None = None) -> pd.Index:
    """Tuples stay whole, and None is not taken for a missing value."""
    index = pd.Index(items, name=name, tupleize_cols=False)
    return pd.Index(items, object, name=name, tupleize_cols=False) if index.hasnans else index


def check_fits(cells: int, features: int) -> None:
    needed, limit = 8 * cells * (features + 4), psutil.virtual_memory().total // 2
    if needed > limit:
        raise ValueError(
            f"The table of {features:,} features on {cells:,} cells is too large: it needs "
            f"{needed / 1e9:,.1f} GB, and the limit is half the memory, {limit / 1e9:,.1f} GB. "
            "Give the features as a sparse matrix, a memory map or a Dask array."
        )


def check_tol(tol: float) -> None:
    if not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise ValueError(f"tol must lie between 0 and 1; got {tol}.")


def _is_default(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def aligned(values: Any, index: pd.Index | None, what: str, keyed: bool = True) -> Any:
    """A Series or frame in the order of ``index``, whose default labels count only if ``keyed``."""
    if not isinstance(values, pd.Series | pd.DataFrame) or index is None:
        return values
    own = values.index
    if own.equals(index):
        return values
    is_unlabelled = _is_default(own) or (not keyed and _is_default(index))
    positions = own.get_indexer(index) if own.is_unique else np.full(len(index), -1)
    if (positions >= 0).all():
        if not is_unlabelled:
            return values.iloc[positions]
        if len(own) == len(index):
            raise ValueError(
                f"{what}: its index holds the same labels as the rows in another order, so it is "
                "ambiguous. Pass .to_numpy() to match by position, or reindex it to match by label."
            )
    if is_unlabelled:
        return values
    if not own.is_unique:
        raise ValueError(f"{what}: its index repeats {shown(own[own.duplicated()][0])}.")
    raise ValueError(
        f"{what}: its index has no entry for {shown(index[positions.argmin()])}. "
        "Pass .to_numpy() to match by position."
    )


def numeric(values: Any, what: str, place: Place) -> Table:
    """A real array of any width of float or integer, or a CSR array. Small ones are copied."""
    if is_lazy(values):
        values = values.to_dask_array(lengths=True) if hasattr(values, "to_dask_array") else values
        if values.dtype.kind not in "biuf":
            raise TypeError(f"{what}: a Dask array must hold real numbers, not {values.dtype}.")
        return values.compute_chunk_sizes() if np.isnan(values.size) else values
    if sparse.issparse(values) and values.ndim != 2:
        values = values.toarray()
    if sparse.issparse(values):
        if values.dtype.kind == "c":
            raise TypeError(f"{what}: complex numbers have no order.")
        table = sparse.csr_array(values, copy=values.nnz <= COPIED_VALUES)
        if not table.has_canonical_format:
            table = table.astype(float)
            table.sum_duplicates()
        return table
    if isinstance(values, Iterator):
        values = list(values)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    if isinstance(values, pd.DataFrame) and all(t.kind in "biuf" for t in values.dtypes):
        is_plain = values.dtypes.nunique() == 1 and isinstance(values.dtypes.iloc[0], np.dtype)
        values = values.to_numpy() if is_plain else values.to_numpy(float, na_value=np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        first = np.shape(values[0])
        odd = next((i for i, value in enumerate(values) if np.shape(value) != first), 0)
        raise ValueError(f"{what}: the value at {place(odd)} differs in shape.") from None
    if array.dtype.kind not in "biuf":
        return _from_objects(np.array(values, dtype=object), array.dtype.kind, what, place)
    return array.copy() if array.size <= COPIED_VALUES else array


def _from_objects(array: Array, kind: str, what: str, place: Place) -> Array:
    if kind in "mM":
        raise TypeError(f"{what}: dates and durations need a unit. Convert them to numbers first.")
    for position, value in enumerate(array.flat):
        if not isinstance(value, Real | Decimal | np.bool_):
            where = f" at {place(position * len(array) // array.size)}" if array.ndim else ""
            if value is None or value is pd.NA:
                raise ValueError(f"{what}: the value{where} is missing.")
            raise TypeError(f"{what}: the value{where} is {shown(value)}, not a real number.")
    return array.astype(float)


def first_where(mask: Any) -> int | None:
    """The row of the first true entry."""
    flat = mask if mask.ndim == 1 else mask.any(axis=tuple(range(1, mask.ndim)))
    return int(np.asarray(flat).argmax()) if flat.any() else None


def non_negative(values: Table, what: str, place: Place) -> Table:
    """Floats that are finite, not negative, and not all zero."""
    values = values.astype(float, copy=False)
    if (row := first_where(~(values >= 0) | (values == np.inf))) is not None:
        raise ValueError(
            f"{what}: the value at {place(row)} is {np.asarray(values[row])}; "
            "it must be finite and not negative."
        )
    if not values.any():
        raise ValueError(f"{what}: every value is zero.")
    return values


def truth(values: Table, what: str, place: Place) -> Table:
    if values.dtype.kind != "b" and (row := first_where((values != 0) & (values != 1))) is not None:
        raise ValueError(
            f"{what}: an event is true or false, but at {place(row)} it is "
            f"{np.asarray(values[row])}. For a numeric feature, use E."
        )
    return values.astype(bool, copy=False)


def check_length(values: Any, length: int, what: str, rows: str) -> None:
    if not values.ndim or values.shape[0] != length:
        got = f"{values.shape[0]:,} values (shape {values.shape})" if values.ndim else "one number"
        raise ValueError(f"{what}: there are {length:,} {rows}, but it has {got}.")


def applied(function: Callable[..., Any], what: str, place: Place, *columns: Iterable) -> list[Any]:
    """``map(function, *columns)``, with a failure traced to its outcome or row."""
    results: list[Any] = []
    try:
        results.extend(map(function, *columns))  # keeps what came before a failure
    except Exception as error:
        raise ValueError(
            f"{what}: the function raised {type(error).__name__} at {place(len(results))}: {error}"
        ) from error
    return results
