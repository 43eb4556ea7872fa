"""Raking and calibration: the weights nearest the base weights, in relative entropy, on target."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, Table, dense
from ..modeling.columns import evaluated, named
from ..modeling.expressions import E
from ..modeling.inputs import shown
from ..modeling.outcomes import Outcomes
from ..modeling.problem import Problem
from .cells import Coded, indicators, pooled
from .fit import Fit, Spread, ratios, solved
from .frames import Frame
from .margins import Margin, common_total, level_name, matched, read_margin

WAY_OUT = "Change a target, or merge levels that have few rows."


def reweight(
    frame: Any,
    margins: Mapping[Hashable, Any] | None = None,
    means: Mapping[Hashable, float] | None = None,
    constraints: Any = (),
    *,
    base_weights: Any = None,
    ratio_bounds: tuple[float, float] | None = None,
    total: float | None = None,
    solver: str = "newton",
    tol: float = 1e-9,
) -> Fit:
    """Weight the rows of a frame to known margins and means, as near the base weights as can be.

    Parameters
    ----------
    frame
        A pandas or polars DataFrame.
    margins
        For each column, or tuple of columns, the count or share of every level: a dict, a Series
        or a frame. Totals that agree within 1% are rescaled to one total.
    means
        For each column, its weighted mean.
    constraints
        Any others, as `Problem` takes them with the frame as its outcomes.
    base_weights
        A column's name, or a value for each row. By default each is 1.
    ratio_bounds
        ``(low, high)``: bounds on final over base weight, with both scaled to the same total.
    total
        What the weights sum to: by default the margins' total where they are counts, else the
        sum of the base weights.
    solver, tol
        As in ``Problem.solve``.

    Raises
    ------
    InfeasibleError
        No weights meet the targets. It names those that conflict.

    Examples
    --------
    >>> survey = pd.DataFrame({"region": ["north", "north", "north", "south"]})
    >>> fit = reweight(survey, margins={"region": {"north": 300, "south": 700}})
    >>> fit.row_weights.round(6).tolist()
    [100.0, 100.0, 100.0, 700.0]
    """
    rows, extra = Frame(frame), named(constraints)
    if total is not None and not (isinstance(total, Real) and 0 < total < np.inf):
        raise ValueError(f"total must be a positive number; got {shown(total)}.")
    wanted = [read_margin(key, given, rows) for key, given in _items(margins, "margins")]
    averages = _items(means, "means")
    counted, notes = common_total(wanted, total)
    base = rows.base_weights(base_weights)
    base_total = float(len(rows.index) if base is None else base.sum())

    declared: dict[Hashable, Any] = {}
    before, outcomes = [], frame
    # Rows that no target tells apart get the same ratio, so their cell can stand for them.
    is_pooled = bool(wanted) and not averages and not extra
    if wanted:
        cells = _by_cell(rows, wanted, base, is_pooled)
        table = cells.indicators if is_pooled else cells.indicators[cells.of_row]
        declared[cells.names[0]] = E(table, names=cells.names) == cells.targets
        before.append(cells.before)
    if is_pooled:
        outcomes, shares = cells.index, cells.shares
    else:
        shares = (np.ones(len(rows.index)) if base is None else base) / base_total
    for name, target in averages:
        values = rows.numbers(rows.column(name, "means"))
        declared[name] = E(values) == target
        before.append(Spread.of(values[None], shares))
    for name in declared.keys() & extra.keys():
        raise ValueError(f"constraints: {shown(name)} already names a margin or a mean.")

    prior = shares if is_pooled or base is not None else None
    problem = Problem(outcomes, declared | extra, prior=prior, ratio_bounds=ratio_bounds)
    before += _spreads(frame, extra, shares)
    solution = solved(problem, solver, tol, WAY_OUT)
    weights = ratios(solution, shares) * ((total or counted or base_total) / base_total)
    if is_pooled:
        weights = weights.take(cells.of_row)
    if base is not None:
        weights *= base
    series = pd.Series(weights, rows.index, name="weight", copy=False)
    return Fit(solution, series, Spread.joined(before), notes)


def _items(given: Any, what: str) -> list[tuple[Hashable, Any]]:
    if given is not None and not isinstance(given, Mapping | pd.Series):
        raise TypeError(f"{what}: expected a dict by column; got a {type(given).__name__}.")
    return [] if given is None else list(given.items())


class _ByCell(NamedTuple):
    """The margins, on the combinations of levels that occur."""

    index: pd.Index
    of_row: Array
    shares: Array  # of the base weights
    indicators: Table
    names: list[str]
    targets: Array
    before: Spread


def _by_cell(rows: Frame, margins: Sequence[Margin], base: Array | None, alone: bool) -> _ByCell:
    used = dict.fromkeys(name for margin in margins for name in margin.columns)
    by_row = {name: Coded.of(rows.column(name, "margins")) for name in used}
    cells = pooled(list(by_row.values()))
    columns = {name: column.take(cells.example) for name, column in by_row.items()}
    found = [matched(m, [columns[name] for name in m.columns], cells, rows) for m in margins]
    variables = [(codes, len(margin.levels)) for margin, codes in found]
    sums = np.bincount(cells.of_row, base)
    codes, levels = zip(*columns.values(), strict=True)
    index = pd.MultiIndex(levels, codes, names=list(columns), verify_integrity=False)
    return _ByCell(
        index if len(columns) > 1 else index.get_level_values(0),
        cells.of_row,
        sums / sums.sum(),
        indicators(variables, alone),
        [level_name(margin.columns, level) for margin, _ in found for level in margin.levels],
        np.concatenate([margin.targets / margin.total for margin, _ in found]),
        Spread.joined([Spread.of_levels(codes, width, sums) for codes, width in variables]),
    )


def _spreads(frame: Any, constraints: Mapping[Hashable, Any], shares: Array) -> list[Spread]:
    """Under the base weights, and within its condition, for each column of each constraint."""
    if not constraints:
        return []
    columns: Any = evaluated(Outcomes(frame), constraints, None)
    spreads: list[Spread] = []
    for table in columns.source:
        for j in range(1 if table.ndim == 1 else table.shape[1]):
            values = dense(table if table.ndim == 1 else table[:, [j]]).astype(float)
            mass = shares * columns.conditions.get(len(spreads), True)
            spreads.append(Spread.of(values.reshape(1, -1), mass / (mass.sum() or np.nan)))
    return spreads
