"""The design matrix of a linear model, from an array or a frame, for fitting and for new rows."""

from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..core.arrays import Table
from .inputs import check_fits, first_where, is_lazy, numeric, shown
from .outcomes import suggestion


def _as_pandas(X: Any) -> Any:
    if isinstance(X, pd.Series):
        return X.to_frame()
    if isinstance(X, pd.DataFrame) or is_lazy(X) or not nw.dependencies.is_into_dataframe(X):
        return X
    frame = nw.from_native(X)
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns}, copy=False)


def levels_of(column: pd.Series, what: str = "X") -> list[Any] | None:
    """Those of a column of categories or text; None for numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().cat.categories.tolist()
    if column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) != "string":
        return None
    levels = sorted(column.dropna().unique())
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").notna().to_numpy()
    if numbers.mean() > 0.5:
        odd = "" if numbers.all() else f", and {shown(levels[numbers.argmin()])}"
        raise TypeError(
            f"{what}: column {shown(column.name)} holds numbers as text{odd}. Convert it with "
            'pd.to_numeric or, if they are categories, with .astype("category").'
        )
    return levels


@dataclass(frozen=True, eq=False)
class Design:
    """Categorical columns become indicators. ``dropped`` leading levels of each have none."""

    width: int
    columns: pd.Index | None = None
    levels: dict[Any, list[Any]] = field(default_factory=dict)
    dropped: int = 0

    @staticmethod
    def of(X: Any, has_reference: bool) -> tuple["Design", Table]:
        X = _as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            table = _matrix(X)
            return Design(table.shape[1]), table
        if not X.columns.is_unique:
            raise ValueError(
                f"X: column {shown(X.columns[X.columns.duplicated()][0])} is repeated."
            )
        other = [name for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]
        levels = {name: found for name in other if (found := levels_of(X[name])) is not None}
        design = Design(X.shape[1], X.columns, levels, int(has_reference))
        return design, design.table(X)

    @property
    def names(self) -> pd.Index:
        if self.columns is None:
            return pd.RangeIndex(self.width)
        names: list[Any] = []
        for name in self.columns:
            levels = self.levels.get(name)
            names += [name] if levels is None else [f"{name}={v}" for v in levels[self.dropped :]]
        return pd.Index(names, tupleize_cols=False)

    def table(self, X: Any) -> Table:
        X = _as_pandas(X)
        if isinstance(X, pd.DataFrame) and self.columns is not None:
            return self._from_frame(X, self.columns)
        if self.levels:
            raise TypeError("X: the model has categorical columns, so it needs a data frame.")
        table = _matrix(X)
        if table.shape[1] != self.width:
            raise ValueError(f"X: the model has {self.width} columns; got shape {table.shape}.")
        return table

    def _from_frame(self, X: pd.DataFrame, columns: pd.Index) -> Table:
        if not X.columns.equals(columns):
            for name in columns.difference(X.columns, sort=False):
                raise ValueError(
                    f"X: there is no column {shown(name)}.{suggestion(name, X.columns)}"
                )
            X = X[columns]

        def place(row: int) -> str:
            return f"row {shown(X.index[row])}"

        if not self.levels and all(dtype.kind in "biuf" for dtype in X.dtypes):
            return numeric(X, "X", place)
        check_fits(len(X), len(self.names))
        parts = []
        for name in columns:
            what, levels = f"Column {shown(name)}", self.levels.get(name)
            if levels is None:
                parts.append(numeric(X[name], what, place)[:, None].astype(float))
                continue
            codes = pd.Index(levels).get_indexer(X[name])
            if (row := first_where(codes < 0)) is not None:
                value = X[name].iloc[row]
                if pd.isna(value):
                    raise ValueError(f"{what}: the value at {place(row)} is missing.")
                hint = suggestion(value, levels)
                raise ValueError(f"{what}: {shown(value)} at {place(row)} was not fitted.{hint}")
            parts.append(codes[:, None] == np.arange(self.dropped, len(levels)))
        return np.concatenate(parts, axis=1, dtype=float)


def _matrix(X: Any) -> Table:
    table = numeric(X, "X", lambda row: f"row {row}")
    if table.ndim not in (1, 2):
        raise ValueError(f"X: expected a row for each sample; got shape {table.shape}.")
    return table[:, None] if table.ndim == 1 else table
