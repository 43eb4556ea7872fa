"""Constraints evaluated on the cells: a named column of feature values each, with its bounds."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.arrays import EPS, Array, Table, dense
from ..core.features import Features
from ..core.matrix import Matrix
from ..core.per_label import PerLabel
from .expressions import Constraint, E, Expectation
from .inputs import aligned, as_index, check_fits, first_where, is_lazy, numeric, shown


class Space(Protocol):
    """The cells of a problem: outcomes, or samples by labels."""

    @property
    def index(self) -> pd.Index: ...
    @property
    def labels(self) -> pd.Index | None: ...
    @property
    def cells(self) -> int: ...
    def place(self, cell: int, /) -> str: ...
    def values(self, feature: Any, what: str) -> tuple[Table, pd.Index | None]: ...
    def event(self, event: Any, what: str) -> Table: ...
    def labelled(self, by_row: Any) -> Any: ...
    def by_row(self, values: Any, what: str) -> Array: ...
    def cell_names(self, mask: Array) -> list[Any]: ...


class Layout(NamedTuple):
    """The program's features. ``E(f | A) ≥ c`` is there as ``E(1_A·(f − c)) ≥ 0``."""

    features: Features
    owner: Array  # the named column that each belongs to; a conditional interval has two
    pivot: Array  # c
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class Columns:
    names: pd.Index
    source: tuple[Table, ...] | PerLabel  # side by side; a conditional one is a vector by itself
    lower: Array  # NaN where the target is the data's
    upper: Array
    sd: Array
    conditions: dict[int, Table] = field(default_factory=dict)  # a mask by cell

    @staticmethod
    def fitted(names: pd.Index, source: tuple[Table, ...] | PerLabel) -> "Columns":
        unknown = np.full(len(names), np.nan)
        return Columns(names, source, unknown, unknown, np.zeros(len(names)))

    def with_free(self, vectors: Sequence[Table]) -> "Columns":
        """With more columns, which no bound constrains."""
        source, free = self.source, np.full(len(vectors), np.inf)
        if isinstance(source, PerLabel):
            source = source.load().select(np.arange(source.count)).parts
        return replace(
            self,
            names=self.names.to_flat_index().append(pd.Index(["the expectation"] * len(free))),
            source=(*source, *vectors),
            lower=np.r_[self.lower, -free],
            upper=np.r_[self.upper, free],
            sd=np.r_[self.sd, np.zeros(len(free))],
        )

    def precision(self) -> Array:
        """The relative rounding of each column that is stored in a float shorter than float64."""

        def of(table: Table) -> float:
            return float(np.finfo(table.dtype).eps) if table.dtype in ("f2", "f4") else 0.0

        if isinstance(self.source, PerLabel):
            return np.full(len(self.names), of(self.source.table))
        widths = [table.shape[-1] if table.ndim > 1 else 1 for table in self.source]
        return np.repeat([of(table) for table in self.source], widths)

    def layout(self, labels: int | None) -> Layout:
        count = len(self.names)
        twice = np.ones(count, int)
        for j in self.conditions:
            twice[j] += -np.inf < self.lower[j] < self.upper[j] < np.inf
        owner = np.repeat(np.arange(count), twice)
        lower, upper, pivot = self.lower[owner], self.upper[owner], np.zeros(len(owner))
        if isinstance(self.source, PerLabel):
            return Layout(self.source, owner, pivot, lower, upper)
        tables, start = [], 0
        for table in self.source:
            if start in self.conditions:
                own = np.flatnonzero(owner == start)
                upper[own[:-1]], lower[own[1:]] = np.inf, -np.inf
                nearest = np.where(np.isfinite(lower[own]), lower[own], upper[own])
                pivot[own] = np.where(np.isfinite(nearest), nearest, 0.0)
                for c in pivot[own]:  # a value within rounding of the target is the target
                    differs = self.conditions[start] & ~(abs(table - c) <= 16 * EPS * abs(c))
                    tables.append(np.where(differs, table - c, 0.0))
            else:
                tables.append(table)
            start += 1 if table.ndim == 1 else table.shape[-1]
        return Layout(Matrix(_parts(tables), labels), owner, pivot, lower - pivot, upper - pivot)


def _parts(tables: list[Table]) -> tuple[Table, ...]:
    """Neighbouring vectors become one matrix. A small sparse matrix becomes dense."""
    parts: list[Table] = []
    vectors: list[Table] = []
    for table in [*tables, None]:
        if table is not None and table.ndim == 1:
            vectors.append(table)
            continue
        if vectors:
            parts.append(np.stack([vector.astype(float, copy=False) for vector in vectors]).T)
            vectors = []
        if table is not None:
            is_small = sparse.issparse(table) and table.shape[0] * table.shape[1] <= 50_000
            parts.append(dense(table) if is_small else table)
    return tuple(parts)


def named(constraints: Any) -> dict[Hashable, Any]:
    if constraints is None or isinstance(constraints, Mapping):
        return dict(constraints or {})
    if isinstance(constraints, Constraint | Expectation) or callable(constraints):
        constraints = [constraints]
    if isinstance(constraints, str) or not hasattr(constraints, "__iter__"):
        raise TypeError(f"constraints: expected a dict or a list; got {shown(constraints)}.")
    return {f"c{i + 1}": constraint for i, constraint in enumerate(constraints)}


def as_expectation(value: Any, what: str) -> Expectation:
    if isinstance(value, Constraint):
        raise TypeError(f"{what}: expected an expectation such as E(g), without a comparison.")
    return value if isinstance(value, Expectation) else E(value)


def combined(space: Space, expectation: Expectation, what: str) -> tuple[Table, pd.Index | None]:
    """The feature whose mean is the expectation, less its constant; and its columns' labels."""
    result, labels = None, None
    for coefficient, feature, is_event in expectation.terms:
        table, own = (space.event(feature, what), None) if is_event else space.values(feature, what)
        if own is not None and labels is not None and not own.equals(labels):
            raise ValueError(f"{what}: the frames that it combines have different columns.")
        if coefficient != 1 or len(expectation.terms) > 1:
            table = coefficient * table.astype(float)
        if result is not None and result.shape != table.shape:
            raise ValueError(f"{what}: it combines shapes {result.shape} and {table.shape}.")
        result, labels = table if result is None else result + table, labels if own is None else own
    return result, labels


def condition_of(space: Space, expectation: Expectation, what: str) -> Table:
    mask = space.event(expectation.given, f"{what} (given)")
    if not mask.any():
        raise ValueError(f"{what}: its condition is true of no outcome.")
    return mask


def evaluated(
    space: Space, constraints: Mapping[Hashable, Any], data: Any, for_prediction: bool = False
) -> Columns:
    """``data`` gives the observed mass of each cell, or is None where there are no samples."""
    built = sum(_is_built(value) for value in constraints.values())
    if built:
        check_fits(space.cells, 2 * built)
    names: list[Hashable] = []
    tables, bounds, conditions = [], [np.zeros((3, 0))], {}
    for name, value in constraints.items():
        what = f"Constraint {shown(name)}"
        constraint = _as_constraint(value, what, for_prediction or data is not None)
        expectation = constraint.expectation
        if for_prediction:
            _check_portable(expectation, what)
        table, labels = combined(space, expectation, what)
        own = _names(name, table, labels, expectation.names, what)
        limits = _bounds(constraint, own, labels if expectation.names is None else own, what)
        if expectation.given is None:
            tables.append(table)
        else:
            mask = (
                space.event(expectation.given, what)
                if for_prediction
                else condition_of(space, expectation, what)
            )
            for j, vector in enumerate(dense(table).reshape(space.cells, -1).T):
                conditions[len(names) + j] = mask
                tables.append(np.where(mask, vector.astype(float), 0.0))
                if np.isnan(limits[0, j]) and not for_prediction:
                    limits[:2, j] = _observed_mean(tables[-1], mask, data(), what)
        names += own
        bounds.append(limits)
    index = as_index(names, "constraint")
    if not index.is_unique:
        raise ValueError(f"Two constraints are named {shown(index[index.duplicated()][0])}.")
    lower, upper, sd = np.concatenate(bounds, axis=1)
    source = tuple(tables) or (np.empty((space.cells, 0)),)
    return Columns(index, source, lower, upper, sd, conditions)


def _check_portable(expectation: Expectation, what: str) -> None:
    for feature in (expectation.given, *(term.feature for term in expectation.terms)):
        if not (feature is None or callable(feature) or isinstance(feature, set | frozenset)):
            raise ValueError(f"{what} is an array on the fitted samples, so it cannot predict.")


def _is_built(value: Any) -> bool:
    """Whether its column is made here, and not held by reference."""
    value = value.expectation if isinstance(value, Constraint) else value
    feature = value.terms[0].feature if isinstance(value, Expectation) else value
    return not is_lazy(feature) and getattr(feature, "ndim", 1) < 2


def _as_constraint(value: Any, what: str, has_data: bool) -> Constraint:
    if isinstance(value, Constraint):
        if value.lower is None or value.upper is None:
            raise TypeError(f"{what}: a bound is None. For no bound, write -np.inf or np.inf.")
        return value
    if isinstance(value, bool | np.bool_) or type(value).__module__.startswith("cvxpy"):
        raise TypeError(
            f"{what}: got {shown(value)}. Compare E(f) or P(event) with a number; raw cvxpy "
            "constraints go to solve(subject_to=...)."
        )
    if isinstance(value, list | tuple) and any(isinstance(v, Constraint) for v in value):
        raise TypeError(f"{what}: got a sequence. Give each constraint its own name, in a dict.")
    if not has_data:
        raise ValueError(
            f"{what} has no target, and there are no samples to take one from. "
            "Write E(f) == target, or pass samples=."
        )
    expectation = E(value) if not isinstance(value, Expectation) else value
    return Constraint(replace(expectation, constant=0.0), None, None)


def _names(name: Hashable, table: Table, labels: Any, given: Any, what: str) -> list[Hashable]:
    width = 1 if table.ndim == 1 else table.shape[1]
    if given is not None:
        if len(given) != width:
            raise ValueError(f"{what}: there are {width} features, but {len(given)} names.")
        return list(given)
    if table.ndim == 1:
        return [name]
    return [f"{name}[{label}]" for label in (range(width) if labels is None else labels)]


def _bounds(constraint: Constraint, names: list[Hashable], labels: Any, what: str) -> Array:
    """Rows of lower bounds, upper bounds and sd."""
    result = np.zeros((3, len(names)))
    if constraint.lower is None:
        result[:2] = np.nan
        return result
    index = None if labels is None else as_index(list(labels))
    for row, given in zip(result, (constraint.lower, constraint.upper, constraint.sd), strict=True):
        given = pd.Series(given) if isinstance(given, Mapping) else given
        given = np.asarray(given) if is_lazy(given) else aligned(given, index, f"{what} (target)")
        values = numeric(given, f"{what} (target)", lambda i: f"position {i}")
        if values.ndim and values.size != len(names):
            raise ValueError(f"{what}: there are {len(names)} features but {values.size} targets.")
        is_short = values.dtype.kind == "f" and values.itemsize < 8
        # A float32 0.1 stands for the decimal, not for 0.10000000149.
        row[:] = values.ravel().astype(str).astype(float) if is_short else values.ravel()
    result[:2] -= constraint.expectation.constant
    check_bounds(names, result[0], result[1])
    return result


def check_bounds(names: Any, lower: Array, upper: Array) -> None:
    if (j := first_where(~(lower <= upper) | (lower > 1e150) | (upper < -1e150))) is not None:
        what = f"Constraint {shown(names[j])}"
        if lower[j] > upper[j]:
            raise ValueError(f"{what}: the lower bound {lower[j]} is above the upper, {upper[j]}.")
        bad = lower[j] if not lower[j] < 1e150 else upper[j]
        raise ValueError(f"{what}: its target is {bad}, which no expectation can meet.")


def _observed_mean(vector: Array, mask: Array, mass: Array, what: str) -> float:
    share = float(mass @ mask)
    if not share:
        raise ValueError(f"{what}: no sample meets its condition, so the data gives no target.")
    return float(mass @ vector) / share
