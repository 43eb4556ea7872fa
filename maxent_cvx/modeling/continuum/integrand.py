"""A density's constraints and prior as one function of x, and as a finite problem on any points.

The function's table has a column for each named feature, then one for each conditional view's
condition, and last the log prior.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.integration.landmarks import scan
from ...core.integration.quadrature import LARGEST, Weighed, guarded
from ..columns import Columns, Layout, Space, combined, evaluated
from ..declared import Declared, Penalty, Rows, declare
from ..expressions import Constraint, E, Expectation
from ..inputs import first_where, non_negative, numeric, shown, truth
from ..interval import Interval
from ..outcomes import Outcomes
from .curves import Curve, numbers_in, place
from .log_density import LogDensity

Faces: TypeAlias = tuple[
    tuple[Array, float], ...
]  # a direction, and the least score that it allows


@dataclass(frozen=True, eq=False)
class Points:
    """As much of a ``Space`` as evaluating constraints needs."""

    x: Array
    interval: Interval
    curves: dict[int, Curve]

    @property
    def cells(self) -> int:
        return len(self.x)

    def values(self, feature: Any, what: str) -> tuple[Array, None]:
        if id(feature) not in self.curves:
            self.curves[id(feature)] = Curve(feature, what, self.interval)
        return self.curves[id(feature)](self.x), None

    def event(self, event: Any, what: str) -> Array:
        values = self.values(event, what)[0]
        if values.ndim != 1:
            raise ValueError(f"{what}: an event is one value for each x; got {values.shape[1:]}.")
        return truth(np.where(np.isfinite(values), values, 0), what, lambda i: place(self.x[i]))


@dataclass(frozen=True, eq=False)
class Reader:
    """From points to the features of some expectations, and then their conditions."""

    expectations: tuple[tuple[str, Expectation], ...]  # each with its name in errors
    interval: Interval
    curves: dict[int, Curve] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "curves": {}}  # its keys are addresses

    def space(self, x: Array) -> Space:
        return cast(Space, Points(x, self.interval, self.curves))

    def __call__(self, x: Array) -> Array:
        space, features, conditions = self.space(x), [np.empty((len(x), 0))], []
        for what, expectation in self.expectations:
            with np.errstate(all="ignore"):
                table = np.c_[combined(space, expectation, what)[0]]
            if expectation.given is not None:
                mask = space.event(expectation.given, f"{what} (given)")[:, None]
                table = np.where(mask, table, 0.0)
                conditions += [mask] * table.shape[1]
            features.append(table)
        return np.hstack([*features, *conditions], dtype=float)

    @property
    def hints(self) -> list[float]:
        return [
            number
            for _, expectation in self.expectations
            for function in (expectation.given, *(term.feature for term in expectation.terms))
            for number in numbers_in(function)
        ]

    def check_defined(self, x: Array) -> None:
        """Each function must have values wherever it counts."""
        for what, expectation in self.expectations:
            own = (
                x if expectation.given is None else x[self.space(x).event(expectation.given, what)]
            )
            for term in expectation.terms if len(own) else ():
                values = np.c_[self.space(own).values(term.feature, what)[0]]
                self.curves[id(term.feature)].check_defined(
                    own, np.isnan(values).any(axis=1), self.interval
                )


@dataclass(frozen=True, eq=False)
class Tilt:
    """``log prior + w·(f − centre)`` on the faces. The table may have more columns first."""

    w: Array  # by column, but for the prior's
    centre: Array
    faces: Faces = ()

    def __call__(self, table: Array) -> Array:
        own, used = table[..., -1 - len(self.w) : -1], self.w != 0
        score = (own[..., used] - self.centre[used]) @ self.w[used] + table[..., -1]
        for direction, floor in self.faces:
            level = own[..., direction != 0] @ direction[direction != 0]
            score = np.where(level >= floor, score, -np.inf)
        return score


@dataclass(frozen=True, eq=False)
class Integrand:
    reader: Reader
    prior: LogDensity
    columns: Columns  # for its names and bounds: its values are those at some one point
    from_data: Array
    grid: Array  # where the functions were first looked at
    seen: Array  # and their table there

    @property
    def interval(self) -> Interval:
        return self.reader.interval

    def raw(self, x: Array) -> Array:
        return np.c_[self.reader(x), self.prior(x)]

    def __call__(self, x: Array) -> Array:
        return guarded(self.raw(x))

    def unchanged(self) -> Integrand:
        """Itself, if the user's functions still give what they gave when it was declared."""
        some = slice(None, None, len(self.grid) // 32 + 1)
        with np.errstate(all="ignore"):
            now, then = self.raw(self.grid[some]), self.seen[some]
            moved = abs(now - then) > 1e-6 * np.maximum(abs(now), abs(then)) + 1e-12
        if (column := first_where(moved.T)) is not None:
            names = [*self.columns.names, *self.columns.names[list(self.columns.conditions)]]
            what = f"Constraint {shown(names[column])}" if column < len(names) else "The prior"
            raise ValueError(
                f"{what}: its function no longer gives the values that it gave when the problem "
                "was declared. It must depend on nothing that changes, and not be random."
            )
        return self

    @cached_property
    def layout(self) -> Layout:
        return self._columns(np.zeros((1, self.seen.shape[1]))).layout(None)

    @cached_property
    def mixing(self) -> Array:
        """The program's features are the table, without its last column, times this."""
        layout, count = self.layout, len(self.columns.names)
        matrix = np.eye(self.seen.shape[1] - 1)[:, layout.owner]
        for row, name in enumerate(self.columns.conditions, count):
            matrix[row] = -layout.pivot * (layout.owner == name)
        return matrix

    def spreads(self, weighed: Weighed) -> Array:
        """The mean absolute deviation of each of the program's features, or a bound on it."""
        return weighed.spread[:-1] @ abs(self.mixing)

    def _columns(self, table: Array) -> Columns:
        count = len(self.columns.names)
        masks = dict(zip(self.columns.conditions, table[:, count:-1].T > 0.5, strict=True))
        source = tuple(table[:, :count].T) or (table[:, :0],)
        return replace(self.columns, source=source, conditions=masks)

    def finite(self, x: Array, table: Array, log_masses: Array) -> Declared:
        """The problem on some points, with these prior masses."""
        space = Outcomes(pd.DataFrame(index=pd.Index(x, name="x")))
        return declare(space, self._columns(table), Rows(None, log_masses), Penalty())


def integrand_of(
    interval: Interval, constraints: Mapping[Hashable, Any], prior: LogDensity, data: Any
) -> Integrand:
    """``data`` is the distinct samples and their counts, or None."""
    expectations = tuple(
        (f"Constraint {shown(name)}", _expectation(value)) for name, value in constraints.items()
    )
    reader = Reader(expectations, interval)
    grid = scan(interval.lower, interval.upper, np.r_[reader.hints, prior.marks, prior.anchors])
    unknown = None if data is None else lambda: np.full(len(grid), np.nan)
    with np.errstate(all="ignore"):
        columns = evaluated(reader.space(grid), constraints, unknown)
    seen = np.c_[reader(grid), prior(grid)]
    reader.check_defined(grid[seen[:, -1] > -np.inf])
    if not (guarded(seen.copy())[:, -1] > -np.inf).any():
        raise ValueError(f"The features are nowhere all finite and below {LARGEST:g} in size.")
    from_data = np.isnan(columns.lower)
    if from_data.any():
        means = _sample_means(reader, columns, from_data, *data)
        lower, upper = (np.where(from_data, means, b) for b in (columns.lower, columns.upper))
        columns = replace(columns, lower=lower, upper=upper)
    nearest = np.minimum(abs(columns.lower), abs(columns.upper))
    if (
        j := first_where((nearest >= LARGEST) & (np.sign(columns.lower) == np.sign(columns.upper)))
    ) is not None:
        raise ValueError(
            f"Constraint {shown(columns.names[j])}: its target is beyond {LARGEST:g}. Rescale it."
        )
    return Integrand(reader, prior, columns, from_data, grid, seen)


def _expectation(value: Any) -> Expectation:
    if isinstance(value, Constraint):
        return value.expectation
    return value if isinstance(value, Expectation) else E(value)


def _sample_means(
    reader: Reader, columns: Columns, wanted: Array, x: Array, counts: Array
) -> Array:
    table, count = reader(x), len(wanted)
    values = np.where(wanted, table[:, :count], 0.0)
    if (row := first_where(~np.isfinite(values))) is not None:
        column = int(np.isfinite(values[row]).argmin())
        raise ValueError(
            f"Constraint {shown(columns.names[column])} is {values[row, column]} at the sample "
            f"{place(x[row])}."
        )
    totals = np.full(count, counts.sum())
    totals[list(columns.conditions)] = counts @ table[:, count:]
    if (j := first_where(wanted & (totals == 0))) is not None:
        raise ValueError(
            f"Constraint {shown(columns.names[j])}: no sample meets its condition, so the data "
            "gives no target."
        )
    return counts @ values / np.where(wanted, totals, 1.0)


def samples_in(interval: Interval, samples: Any) -> tuple[Array, Array]:
    """The distinct samples, and how often each was seen."""
    counts = None
    if isinstance(samples, Mapping) and samples:
        keys = list(samples)
        counts = numeric(list(samples.values()), "samples", lambda i: shown(keys[i]))
        counts, samples = non_negative(counts, "samples", lambda i: shown(keys[i])), keys
    listed = samples if hasattr(samples, "shape") or not np.iterable(samples) else list(samples)
    x = np.asarray(numeric(listed, "samples", lambda i: f"row {i}"), float)
    if x.shape[1:] not in ((), (1,)) or not x.ndim:
        raise ValueError(f"samples: expected a sequence of numbers; got shape {x.shape}.")
    if not len(x := x.ravel()):
        raise ValueError("samples: there are no samples.")
    if (row := first_where(~(np.isfinite(x) & interval(x)))) is not None:
        raise ValueError(
            f"samples: the value at row {row} is {x[row]}, which is not in {interval}."
        )
    distinct, which = np.unique(x, return_inverse=True)
    counts = np.bincount(which, counts).astype(float)
    return distinct[counts > 0], counts[counts > 0]
