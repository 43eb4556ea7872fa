"""The outcomes of a distribution: features, events, priors and samples, each read onto them."""

from collections.abc import Hashable, Iterable, Mapping
from collections.abc import Set as AbstractSet
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..core.arrays import Array, Table
from .inputs import (
    aligned,
    applied,
    as_index,
    check_length,
    first_where,
    flat_index,
    is_lazy,
    non_negative,
    numeric,
    shown,
    truth,
)


def suggestion(wanted: Any, known: Iterable[Any]) -> str:
    """A sentence on the nearest spelling, if there is one."""
    spellings = {str(name).strip().lower(): name for name in known}
    close = get_close_matches(str(wanted).strip().lower(), spellings, n=1)
    return f" Did you mean {shown(spellings[close[0]])}?" if close else ""


class Outcomes:
    """Distinct hashables, or the rows of a frame."""

    labels = None

    def __init__(self, outcomes: Any) -> None:
        self.frame: Any = None
        self._given: list[Any] | None = None
        self._source_index: pd.Index | None = None
        if nw.dependencies.is_into_dataframe(outcomes):
            is_pandas = isinstance(outcomes, pd.DataFrame)
            self.frame = outcomes.copy(deep=outcomes.size < 100_000) if is_pandas else outcomes
            self.index = outcomes.index if is_pandas else pd.RangeIndex(len(outcomes))
        else:
            self.index = self._distinct(outcomes)
        if not len(self.index):
            raise ValueError("outcomes: there are none.")

    def _distinct(self, outcomes: Any) -> pd.Index:
        if not isinstance(outcomes, Iterable):
            raise TypeError(
                f"outcomes: expected a sequence, a frame or an Interval; got {shown(outcomes)}."
            )
        if isinstance(outcomes, Mapping):
            raise TypeError("outcomes: got a dict. Pass its keys, and its values as prior=.")
        if isinstance(outcomes, pd.Series):
            self._source_index = outcomes.index
        if getattr(outcomes, "dtype", None) == np.float16:  # which no pandas index holds
            outcomes = outcomes.astype(float)
        if isinstance(outcomes, range | pd.Index | pd.Series) or getattr(outcomes, "ndim", 0) == 1:
            index = outcomes if isinstance(outcomes, pd.Index) else pd.Index(outcomes, copy=True)
        else:
            self._given = _hashables(outcomes)
            index = as_index(self._given)
        if not index.is_unique:
            repeated = index[index.duplicated()][0]
            raise ValueError(
                f"outcomes: {shown(repeated)} is repeated, and outcomes must be distinct. For "
                "scenarios that may coincide, pass a data frame or range(n)."
            )
        return index

    @property
    def cells(self) -> int:
        return len(self.index)

    @cached_property
    def items(self) -> list[Any]:
        return self.index.tolist() if self._given is None else self._given

    def place(self, position: int) -> str:
        return f"{'outcome' if self.frame is None else 'row'} {shown(self.index[position])}"

    def values(self, feature: Any, what: str) -> tuple[Table, pd.Index | None]:
        """A value or a row of values for each outcome, and the columns' labels if it has any."""
        if self.frame is not None:
            feature = self._of_frame(feature, what)
        elif isinstance(feature, str):
            raise TypeError(f"{what}: the column name {shown(feature)} needs a frame of outcomes.")
        elif callable(feature):
            feature = applied(feature, what, self.place, self.items)
        if isinstance(feature, Mapping):
            feature = applied(feature.__getitem__, what, self.place, self.items)
        if isinstance(feature, AbstractSet):
            raise TypeError(f"{what}: a set is an event; write P(...) for its probability.")
        own = getattr(feature, "index", None)
        if not (isinstance(own, pd.Index) and own.equals(self._source_index)):
            feature = aligned(feature, self.index, what)
        is_frame = nw.dependencies.is_into_dataframe(feature)
        table = numeric(feature, what, self.place)
        check_length(table, self.cells, what, "outcomes")
        if table.ndim > 2:
            raise ValueError(f"{what}: expected a vector or a matrix; got shape {table.shape}.")
        return table, pd.Index(feature.columns) if is_frame else None

    def _of_frame(self, feature: Any, what: str) -> Any:
        frame = self.frame
        if callable(feature):
            own = frame.copy(deep=False) if isinstance(frame, pd.DataFrame) else frame
            return applied(feature, what, lambda _: "the frame of outcomes", [own])[0]
        is_list = isinstance(feature, list) and feature and all(isinstance(c, str) for c in feature)
        if not is_list and not isinstance(feature, str | int | tuple):
            return feature
        for column in feature if is_list else [feature]:
            if column not in frame.columns:
                hint = suggestion(column, frame.columns)
                raise ValueError(f"{what}: the frame has no column {shown(column)}.{hint}")
        return frame[feature]

    def event(self, event: Any, what: str) -> Table:
        members = self._members(event, what)
        if members is None:
            mask = truth(self.values(event, what)[0], what, self.place)
            if mask.ndim != 1:
                raise ValueError(f"{what}: an event is one value an outcome; got {mask.shape}.")
            return mask
        mask = np.zeros(self.cells, bool)
        mask[self.positions(members, what)] = True
        return mask

    def _members(self, event: Any, what: str) -> list[Any] | None:
        """The outcomes that an event lists, or None where it is a mask, a column or a predicate."""
        if isinstance(event, bool | np.bool_):
            raise TypeError(f"{what}: the event is just {event}. Pass a set, predicate or mask.")
        if callable(event) or is_lazy(event) or isinstance(event, Mapping):
            return None
        if isinstance(event, AbstractSet | range):
            return list(event)
        if isinstance(event, str) or not isinstance(event, Iterable):
            return [event] if self.frame is None else None
        if isinstance(event, tuple) and isinstance(self.index[0], tuple):
            return [event] if event in self.index or not isinstance(event[0], tuple) else [*event]
        listed: Any = event if hasattr(event, "dtype") else list(event)
        if len(listed) and pd.api.types.infer_dtype(np.asarray(listed[:9], object)) == "boolean":
            return None
        if len(listed) == self.cells and pd.Series(list(listed)).isin([0, 1]).all():
            if self.cells == 2 and set(listed) == {0, 1} == set(self.items):
                raise ValueError(f"{what}: {listed} may be a mask or outcomes. Pass a set.")
            return None
        return list(listed)

    def positions(self, members: Any, what: str) -> Array:
        if not self.index.is_unique:
            raise ValueError(f"{what}: the frame's index repeats, so labels do not name its rows.")
        flat, wanted = self.index.to_flat_index(), flat_index(members)
        if (flat.dtype.kind == "b") != (wanted.dtype.kind == "b"):  # pandas never matches 1 to True
            known = {item: position for position, item in enumerate(flat)}
            positions = np.array([known.get(item, -1) for item in wanted], int)
        else:
            positions = flat.get_indexer(wanted)
        if (missing := first_where(positions < 0)) is not None:
            stranger = wanted[missing]
            hint = suggestion(stranger, flat[:1000]) if isinstance(stranger, str) else ""
            raise ValueError(f"{what}: {shown(stranger)} is not an outcome.{hint}")
        return positions

    def vector(self, values: Any, what: str) -> Table:
        table = self.values(values, what)[0]
        if table.ndim != 1:
            raise ValueError(f"{what}: expected one value an outcome; got shape {table.shape}.")
        return table

    def log_prior(self, prior: Any, log_prior: Any) -> Table | None:
        """Normalised."""
        if prior is not None and log_prior is not None:
            raise ValueError("Give prior or log_prior, not both.")
        if prior is not None:
            with np.errstate(divide="ignore"):
                logs = np.log(non_negative(self.vector(prior, "prior"), "prior", self.place))
        elif log_prior is not None:
            logs = self.vector(log_prior, "log_prior").astype(float)
            if (row := first_where(~(logs < np.inf))) is not None:
                raise ValueError(
                    f"log_prior: the value at {self.place(row)} is {float(logs[row])}."
                )
        else:
            return None
        top = float(logs.max())
        if top == -np.inf:
            raise ValueError("log_prior: every value is -inf.")
        logs = logs - top
        return logs - float(np.log(np.exp(logs).sum()))

    def counts(self, samples: Any) -> Array:
        """How often each outcome was observed."""
        weights = None
        is_tally = isinstance(samples, pd.Series) and samples.name in ("count", "proportion")
        if is_tally and not samples.index.equals(pd.RangeIndex(len(samples))):
            raise ValueError(
                "samples: this looks like the result of value_counts(). Pass .to_dict() if it "
                "holds counts by outcome, or .to_numpy() if its values are the samples."
            )
        if isinstance(samples, Mapping) and samples:
            keys = list(samples)
            weights = numeric(list(samples.values()), "samples", lambda i: shown(keys[i]))
            weights, samples = non_negative(weights, "samples", lambda i: shown(keys[i])), keys
        if nw.dependencies.is_into_dataframe(samples):
            positions = self._rows_like(samples)
        else:
            is_flat = getattr(samples, "ndim", 0) == 1
            positions = self.positions(samples if is_flat else _hashables(samples), "samples")
        if not len(positions):
            raise ValueError("samples: there are no samples.")
        return np.bincount(positions, weights, self.cells).astype(float)

    def _rows_like(self, samples: Any) -> Array:
        """Where each row of a frame of samples is among the outcomes."""
        seen = nw.from_native(samples)
        if self.frame is None:
            return self.positions(seen.rows(), "samples")
        known = nw.from_native(self.frame)
        shared = [column for column in known.columns if column in seen.columns]
        rows = known.select(shared).rows() if shared else []
        if len(set(rows)) != self.cells:
            raise ValueError(f"samples: its columns {shared} do not tell the outcomes apart.")
        return Outcomes(rows).positions(seen.select(shared).rows(), "samples")

    def labelled(self, by_row: Any, name: str = "probability") -> Any:
        return by_row if is_lazy(by_row) else pd.Series(by_row, self.index, name=name, copy=False)

    def by_row(self, values: Any, what: str) -> Array:
        return np.asarray(self.vector(values, what), float)

    def cell_names(self, mask: Array) -> list[Any]:
        return self.index[mask].tolist()


def _hashables(values: Iterable[Any]) -> list[Any]:
    """Rows of a matrix, and lists, become tuples. A set is sorted where it can be."""
    if isinstance(values, AbstractSet) and not hasattr(values, "mapping"):
        with suppress(TypeError):
            values = sorted(values)
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    items = [tuple(item) if isinstance(item, list | np.ndarray) else item for item in listed]
    for item in items:
        if not isinstance(item, Hashable):
            raise TypeError(f"An outcome must be hashable; {shown(item)} is not.")
    return items
