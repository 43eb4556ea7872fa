"""The columns of a user's frame, from any library that narwhals reads, as numbers or as codes."""

from collections.abc import Hashable
from typing import Any
from unicodedata import normalize

import narwhals as nw
import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..modeling.design import levels_of
from ..modeling.feasibility import listed
from ..modeling.inputs import aligned, check_length, first_where, non_negative, numeric, shown
from ..modeling.outcomes import suggestion
from .cells import composed


class Frame:
    def __init__(self, frame: Any) -> None:
        if not nw.dependencies.is_into_dataframe(frame):
            raise TypeError(
                f"frame: expected a pandas or polars DataFrame; got a {type(frame).__name__}."
            )
        is_pandas = isinstance(frame, pd.DataFrame)
        self._source = frame if is_pandas else nw.from_native(frame)
        self.index = frame.index if is_pandas else pd.RangeIndex(len(frame))
        self.columns = list(self._source.columns)
        if not len(self.index):
            raise ValueError("frame: it has no rows.")

    def place(self, row: int) -> str:
        return f"row {shown(self.index[row])}"

    def column(self, name: Hashable, what: str) -> pd.Series:
        if name not in self.columns:
            hint = suggestion(name, self.columns)
            if self.columns and not hint:
                hint = f" It has {listed(self.columns)}."
            raise ValueError(f"{what}: the frame has no column {shown(name)}.{hint}")
        if self.columns.count(name) > 1:
            raise ValueError(f"{what}: the frame has two columns named {shown(name)}.")
        column = self._source[name]
        return column if isinstance(column, pd.Series) else _as_pandas(column).rename(name)

    def is_categorical(self, name: Hashable, what: str) -> bool:
        """Text or categories. Text is refused if it holds numbers, or a level spelt two ways."""
        column = self._source[name]
        if not isinstance(column, pd.Series):
            if column.dtype != nw.String:
                return column.dtype in (nw.Categorical, nw.Enum)
            column = pd.Series(column.unique().to_list(), name=name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            return True
        levels = levels_of(column, what)
        spellings: dict[str, str] = {}
        for level in map(composed, levels or ()):
            first = spellings.setdefault(normalize("NFKC", level).strip(" \t\r\n.").lower(), level)
            if first != level:
                raise ValueError(
                    f"{what}: column {shown(name)} holds both {shown(first)} and {shown(level)}. "
                    "Spell them alike or, if they differ, make the column categorical."
                )
        return levels is not None

    def numbers(self, column: pd.Series) -> Array:
        what = f"Column {shown(column.name)}"
        values = numeric(column.to_numpy(), what, self.place).astype(float, copy=False)
        if (row := first_where(~np.isfinite(values))) is not None:
            trouble = "missing (NaN)" if np.isnan(values[row]) else values[row]
            raise ValueError(f"{what}: the value at {self.place(row)} is {trouble}.")
        return values

    def base_weights(self, given: Any) -> Array | None:
        """From a column's name, or from a value for each row."""
        if given is None:
            return None
        what = "base_weights"
        if isinstance(given, str | int):
            given, what = self.column(given, what).to_numpy(), f"{what} {shown(given)}"
        values = numeric(aligned(given, self.index, what, keyed=False), what, self.place)
        check_length(values, len(self.index), what, "rows")
        if values.ndim != 1:
            raise ValueError(f"{what}: expected one a row; got shape {values.shape}.")
        return non_negative(values, what, self.place)


def _as_pandas(column: nw.Series) -> pd.Series:
    """Text is coded where it is, since making a Python string for each row is slow."""
    if column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Datetime, nw.Duration):
        return pd.Series(column.to_numpy(), copy=False)
    levels = column.unique().drop_nulls().sort().to_list()
    codes = column.replace_strict(levels, range(len(levels)), default=-1, return_dtype=nw.Int32)
    values = pd.Categorical.from_codes(codes.to_numpy(), pd.Index(levels, dtype=object))
    return pd.Series(values)
