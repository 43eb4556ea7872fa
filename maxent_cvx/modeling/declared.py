"""From named columns in the user's units to the internal program, and results back again."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.arrays import EPS, Array, Table
from ..core.blocks import Block, Blocks, joined
from ..core.features import Features
from ..core.per_label import PerLabel
from ..core.program import Program
from ..core.survey import Centring, NonFiniteFeature, survey
from ..core.threads import borrowed_threads
from .columns import Columns, Layout, Space
from .inputs import first_where, is_lazy, shown

SMALLEST = 1e-140  # a feature's square must be a float


class Rows(NamedTuple):
    """What is known of the cells apart from their features. Arrays run by row."""

    mass: Table | None = None
    log_prior: Table | None = None
    observed: Table | None = None
    ratio_bounds: tuple[float, float] | None = None

    def blocks(self, features: Features) -> Blocks:
        block = Block(features, self.mass, self.log_prior, self.observed, 0, self.ratio_bounds)
        if not any(map(is_lazy, (*features.parts, *self))):
            return Blocks.of(block)
        from .lazy import lazy_blocks  # Dask is optional

        return lazy_blocks(block)


class Penalty(NamedTuple):
    l1: float = 0.0
    l2: float = 0.0


@dataclass(frozen=True, eq=False)
class Declared:
    space: Space
    columns: Columns
    rows: Rows
    penalty: Penalty
    layout: Layout
    program: Program
    centring: Centring

    @property
    def names(self) -> pd.Index:
        return self.columns.names

    def changed(self, columns: Columns) -> "Declared":
        return declare(self.space, columns, self.rows, self.penalty)

    def without_rows(self, space: Space) -> "Declared":
        program = self.program.without_rows()
        layout = self.layout._replace(features=program.blocks.template)
        masks = dict.fromkeys(self.columns.conditions)
        columns = replace(self.columns, source=(), conditions=masks)
        return Declared(space, columns, Rows(), self.penalty, layout, program, self.centring)

    def by_name(self, values: Array) -> Array:
        """Weights or multipliers. At most one side of a conditional interval has any."""
        if len(values) == len(self.names):
            return values
        return np.bincount(self.layout.owner, values, len(self.names))

    def series(self, values: Array, name: str) -> pd.Series:
        return pd.Series(self.by_name(values) + 0.0, self.names, name=name)

    def names_of(self, mask: Array) -> list[Any]:
        return self.names[np.unique(self.layout.owner[mask])].tolist()

    def by_column(self, w: Array) -> Array:
        """Named weights on the program's features, in the user's units."""
        layout = self.layout
        spread, shared = w[layout.owner], np.bincount(layout.owner)[layout.owner] > 1
        other_side = np.isinf(np.where(spread > 0, layout.lower, layout.upper))
        return np.where(shared & other_side, 0.0, spread)

    def uncentred(self, moments: Array) -> Array:
        return moments + self.centring.shift(moments)

    @cached_property
    def first_column(self) -> Array:
        return np.searchsorted(self.layout.owner, np.arange(len(self.names)))

    @cached_property
    def targets(self) -> tuple[Array, Array]:
        """The bounds by name, with the data's filled in, before any l1 penalty widens them."""
        lower, upper, data = self.columns.lower, self.columns.upper, self.program.data_moments
        if data is None:
            return lower, upper
        observed = self.uncentred(data)[self.first_column]
        return np.where(np.isnan(lower), observed, lower), np.where(
            np.isnan(upper), observed, upper
        )

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        width = self.penalty.l1 * _penalised(self.layout.features)[self.first_column]
        width[list(self.columns.conditions)] = 0  # theirs widens E(1_A·(f − c)), which is not shown
        return self.targets[0] - width, self.targets[1] + width


def _penalised(features: Features) -> Array:
    mask = np.ones(features.count)
    if isinstance(features, PerLabel) and features.intercept:
        mask[:: features.width] = 0
    return mask


def declare(space: Space, columns: Columns, rows: Rows, penalty: Penalty) -> Declared:
    layout = columns.layout(None if space.labels is None else len(space.labels))
    blocks = rows.blocks(layout.features)
    with borrowed_threads():
        try:
            program, centring = survey(blocks, rows.observed is not None)
        except NonFiniteFeature:
            raise non_finite(space, columns.names[layout.owner], blocks) from None
    lower, upper, data = layout.lower, layout.upper, program.data_moments
    fitted = np.isnan(lower)
    if data is None:
        data = np.zeros(program.count)
    shift = centring.shift(np.where(fitted, data, lower))
    penalised = _penalised(layout.features)
    grain = columns.precision()[layout.owner] * (program.magnitude + program.offset) / 2
    program = replace(
        program,
        lower=np.where(fitted, data, lower - shift) - penalty.l1 * penalised,
        upper=np.where(fitted, data, upper - shift) + penalty.l1 * penalised,
        softness=columns.sd[layout.owner] ** 2 + penalty.l2 * penalised,
        offset=program.offset + abs(layout.pivot),
        prior_span=_span(rows.log_prior),
        ratio_bounds=rows.ratio_bounds,
        grain=np.where(grain < 1e-3 * program.scale, grain, 0.0),
    )
    size = np.maximum(program.magnitude, program.target_size)
    if (j := first_where((size > 0) & (size < SMALLEST))) is not None:
        name = shown(columns.names[layout.owner[j]])
        raise ValueError(f"Feature {name}: its values are below {SMALLEST}. Rescale it.")
    if (j := first_where(~fitted & (80 * EPS * program.offset > program.scale))) is not None:
        name = shown(columns.names[layout.owner[j]])
        raise ValueError(
            f"Feature {name}: its values differ only in their last digits, too little for a target "
            "to tell them apart. Subtract their common part from them and from the target."
        )
    return Declared(space, columns, rows, penalty, layout, program, centring)


def _span(log_prior: Table | None) -> float:
    if log_prior is None:
        return 0.0
    return float(log_prior.max() - np.where(log_prior > -np.inf, log_prior, 0).min())


def non_finite(space: Space, names: pd.Index, blocks: Blocks) -> ValueError:
    """The error for the first value that is NaN, infinite or too large to square."""

    def local(block: Block) -> list[tuple[int, int, float]]:
        table = block.features.table
        if sparse.issparse(table):
            entries = table.tocoo()
            bad = np.flatnonzero(~(abs(entries.data) < 1 / SMALLEST))[:1]
            found = zip(entries.row[bad], entries.col[bad], entries.data[bad], strict=True)
        else:
            rows, columns = (index[:1] for index in np.nonzero(~(abs(table) < 1 / SMALLEST)))
            found = zip(rows, columns, table[rows, columns], strict=True)
        per_row = table.shape[0] // block.features.length
        return [(block.start * per_row + row, column, value) for row, column, value in found]

    row, column, value = blocks.reduce(local, joined)[0]
    template, name, place = blocks.template, names[column], None
    if isinstance(template, PerLabel):
        name, place = names[column + template.intercept][1], f"row {shown(space.index[row])}"
    trouble = "NaN (missing)" if np.isnan(value) else f"{value:g}"
    return ValueError(
        f"Feature {shown(name)} is {trouble} at {place or space.place(row)}. "
        f"Values must be finite, and below {1 / SMALLEST:g} in size."
    )
