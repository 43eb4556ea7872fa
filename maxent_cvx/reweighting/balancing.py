"""Entropy balancing: the most even weights that give the controls the moments of the treated."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import compress, groupby, islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..explain.tables import count
from ..modeling.expressions import Constraint, E
from ..modeling.feasibility import listed
from ..modeling.inputs import first_where, shown
from ..modeling.outcomes import suggestion
from ..modeling.problem import Problem
from .cells import Coded, indicators, pooled
from .fit import Fit, Spread, ratios, solved
from .frames import Frame
from .margins import level_name, without_rows

WAY_OUT = (
    "The targets are the means of the treated, and the controls do not reach them. "
    "Drop a covariate, or the treated rows that no control resembles."
)


def balance(
    frame: Any,
    treatment: Hashable,
    covariates: Sequence[Hashable],
    moments: int | Mapping[Hashable, int] = 1,
    *,
    treated: Any = True,
    base_weights: Any = None,
    ratio_bounds: tuple[float, float] | None = None,
    solver: str = "newton",
    tol: float = 1e-9,
) -> Fit:
    """Weight the controls so that their covariates have the moments of the treated.

    Treated rows keep their base weights, and the controls' weights sum to the same total, so a
    weighted difference in means estimates the effect on the treated.

    Parameters
    ----------
    frame
        A pandas or polars DataFrame.
    treatment
        The column that tells the two groups apart.
    covariates
        Columns. Those of text or categories are balanced level by level.
    moments
        How many moments of each numeric covariate to match: 2 adds the variance, and 3 the
        skewness. A dict gives a number by covariate, and the others have 1.
    treated
        The value of ``treatment`` in the treated rows; by default 1 or True.
    base_weights
        A column's name, or a value for each row. By default each is 1.
    ratio_bounds
        ``(low, high)``: bounds on a control's final over base weight, scaled to the same total.
    solver, tol
        As in ``Problem.solve``.

    Raises
    ------
    InfeasibleError
        No weights give balance. It names the covariates that conflict.

    Examples
    --------
    >>> study = pd.DataFrame({"treat": [1, 1, 0, 0], "age": [20, 30, 20, 40]})
    >>> balance(study, treatment="treat", covariates=["age"]).row_weights.round(6).tolist()
    [1.0, 1.0, 1.5, 0.5]
    """
    rows = Frame(frame)
    is_treated = _is_treated(rows, treatment, treated)
    cases, controls = np.flatnonzero(is_treated), np.flatnonzero(~is_treated)
    base = rows.base_weights(base_weights)
    weights = np.ones(len(is_treated)) if base is None else base.copy()
    total, control_total = weights[cases].sum(), weights[controls].sum()
    if not total or not control_total:
        group = "control" if total else "treated row"
        raise ValueError(f"base_weights: every {group} has a weight of zero.")
    case_shares, shares = weights[cases] / total, weights[controls] / control_total

    orders = _orders(covariates, moments, treatment)
    columns = [rows.column(name, "covariates") for name in orders]
    declared: list[Constraint] = []
    goals, before = [], []
    for has_levels, run in groupby(columns, lambda c: rows.is_categorical(c.name, "covariates")):
        if not has_levels:  # neighbours share one matrix
            features: dict[Hashable, Array] = {}
            for column in run:
                values = rows.numbers(column)
                features |= _powers(column.name, values, orders[column.name], cases, case_shares)
            names, matrix = list(features), np.stack(list(features.values()))
            goal, matrix = Spread.of(matrix.take(cases, 1), case_shares), matrix.take(controls, 1)
            table = matrix.T
            before.append(Spread.of(matrix, shares))
        else:
            found = {column.name: _common_levels(rows, column, controls) for column in run}
            names = [level_name([name], (v,)) for name in found for v in found[name][1]]
            coded = [(codes, len(levels)) for codes, levels in found.values()]
            goal = Spread.joined([Spread.of_levels(c[cases], k, case_shares) for c, k in coded])
            table = indicators([(codes[controls], width) for codes, width in coded])
            before += [Spread.of_levels(codes[controls], width, shares) for codes, width in coded]
        declared.append(E(table, names=names) == goal.mean)
        goals.append(goal)

    outcomes = pd.DataFrame(index=rows.index[controls])
    prior = None if base is None else shares
    problem = Problem(outcomes, declared, prior=prior, ratio_bounds=ratio_bounds)
    solution = solved(problem, solver, tol, WAY_OUT)
    weights[controls] = total * shares * ratios(solution, shares)
    # Differences are in standard deviations of the treated, as is usual for the effect on them.
    (mean, sd), treated_sd = Spread.joined(before), Spread.joined(goals).sd
    spread = Spread(mean, np.where(treated_sd > 0, treated_sd, sd))
    notes = [f"The targets are the means of {count(len(cases), 'treated row')}."]
    series = pd.Series(weights, rows.index, name="weight", copy=False)
    return Fit(solution, series, spread, notes, controls)


def _categories(rows: Frame, column: pd.Series, sort: bool = False) -> tuple[Array, list[Any]]:
    """Each row's position among the levels that occur."""
    coded = Coded.of(column, sort)
    if (row := first_where(coded.codes < 0)) is not None:
        raise ValueError(f"Column {shown(column.name)}: the value at {rows.place(row)} is missing.")
    cells = pooled([coded])
    return cells.of_row, coded.take(cells.example).values()


def _common_levels(rows: Frame, column: pd.Series, controls: Array) -> tuple[Array, list[Any]]:
    """As ``_categories``, where each level of the treated is known to have controls."""
    codes, levels = _categories(rows, column, sort=True)
    has_controls = np.bincount(codes[controls], minlength=len(levels)) > 0
    if (j := first_where(~has_controls)) is not None:
        hint = suggestion(levels[j], islice(compress(levels, has_controls), 1000))
        trouble = f"{shown(levels[j])} has treated rows but no controls.{hint}"
        name = level_name([column.name], (levels[j],))
        raise without_rows(name, f"Column {shown(column.name)}: {trouble}")
    return codes, levels


def _is_treated(rows: Frame, treatment: Hashable, treated: Any) -> Array:
    codes, levels = _categories(rows, rows.column(treatment, "treatment"))
    holds = (
        f"treatment: column {shown(treatment)} holds {'only ' * (len(levels) == 1)}{listed(levels)}"
    )
    if len(levels) != 2:
        raise ValueError(f"{holds}, but there must be two groups: the treated and the controls.")
    # In a column of 1 and 2, nothing says that 1 is the treatment.
    if treated not in levels or (treated is True and False not in levels):
        hint = "" if treated is True else suggestion(treated, levels)
        raise ValueError(f"{holds}. Say which is the treatment with treated=.{hint}")
    return codes == levels.index(treated)


def _orders(covariates: Any, moments: Any, treatment: Hashable) -> dict[Hashable, int]:
    """How many moments each covariate has."""
    is_by_name = isinstance(moments, Mapping)
    names = [covariates] if isinstance(covariates, str) else covariates
    orders = dict.fromkeys(names, 1 if is_by_name else moments)
    if not orders:
        raise ValueError("covariates: there are none.")
    if treatment in orders:
        raise ValueError(
            f"covariates: {shown(treatment)} is the treatment, and cannot be balanced."
        )
    for name, order in moments.items() if is_by_name else ():
        if name not in orders:
            raise ValueError(f"moments: {shown(name)} is no covariate.{suggestion(name, orders)}")
        orders[name] = order
    for order in orders.values():
        if not isinstance(order, Integral) or order < 1:
            raise ValueError(f"moments must be a whole number, 1 or more; got {shown(order)}.")
    return orders


def _powers(
    name: Hashable, values: Array, order: int, cases: Array, case_shares: Array
) -> dict[Hashable, Array]:
    """Higher moments are about the mean of the treated: a raw power of a date loses its digits."""
    if order == 1 or np.isin(values, [values.min(), values.max()]).all():
        return {name: values}
    offsets = values - np.average(values[cases], weights=case_shares)
    return {name: values} | {f"({name} - mean)^{k}": offsets**k for k in range(2, order + 1)}
