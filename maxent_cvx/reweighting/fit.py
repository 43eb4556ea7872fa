"""Solving for row weights, and the fit that reports them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InfeasibleError
from ..explain.summary import some
from ..explain.tables import MOST_ROWS, Summary, Table, count, number
from ..modeling.feasibility import WAY_OUT
from ..modeling.frozen import Frozen, result
from ..modeling.problem import Problem
from ..modeling.solution import Solution


class Spread(NamedTuple):
    """Of each of some features."""

    mean: Array
    sd: Array

    @staticmethod
    def of(rows: Array, shares: Array) -> "Spread":
        """``rows`` has one row a feature."""
        offsets = rows - rows[:, [shares.argmax()]]  # exactly zero in a constant feature
        shift = np.einsum("ij,j", offsets, shares)  # waking BLAS's threads costs more than this
        offsets -= shift[:, None]
        variance = np.einsum("ij,ij,j->i", offsets, offsets, shares)
        return Spread(rows[:, shares.argmax()] + shift, np.sqrt(variance))

    @staticmethod
    def of_levels(codes: Array, width: int, shares: Array) -> "Spread":
        sums = np.bincount(codes, shares, width)
        mean = sums / sums.sum()  # never above one, however the shares round
        return Spread(mean, np.sqrt(mean * (1 - mean)))

    @staticmethod
    def joined(parts: Sequence["Spread"]) -> "Spread":
        return Spread(*np.concatenate([np.zeros((2, 0)), *parts], axis=1))


def solved(problem: Problem, solver: str, tol: float, way_out: str) -> Solution:
    """An infeasible problem gets a way out in the caller's terms."""
    try:
        return problem.solve(solver, tol=tol)
    except InfeasibleError as error:
        parts = [str(error).removesuffix(WAY_OUT).rstrip()]
        if "prior" in parts[0]:
            parts.append("The prior is the base weights.")
        parts += [way_out, *["Wider ratio_bounds may also do."] * bool(problem.ratio_bounds)]
        raise InfeasibleError(" ".join(parts), error.conflict, error.certificate) from None


def ratios(solution: Solution, shares: Array) -> Array:
    """Final over base share, for each outcome. Rounding never takes one past its bounds."""
    p = solution.probabilities.to_numpy()
    values = np.divide(p, shares, out=np.ones(len(p)), where=shares > 0)
    bounds = solution.problem.ratio_bounds
    return values.clip(*bounds) if bounds else values


class Fit(Frozen):
    """What `reweight` and `balance` return.

    Attributes
    ----------
    solution : Solution
        The verified solution. Its outcomes are the frame's rows; or their cells, where only
        margins were given; or the controls, from `balance`.
    """

    solution: Solution
    _weights: pd.Series
    _adjusted: Array | slice  # the rows whose weights were solved for
    _before: Spread
    _noun: str
    _notes: Sequence[str]

    def __init__(
        self,
        solution: Solution,
        weights: pd.Series,
        before: Spread,
        notes: Sequence[str],
        controls: Array | None = None,
    ) -> None:
        self._set(solution=solution, _weights=weights, _before=before, _notes=notes)
        self._set(
            _adjusted=slice(None) if controls is None else controls,
            _noun="row" if controls is None else "control",
        )

    @result
    def row_weights(self) -> pd.Series:
        """A weight for each row, on the frame's index."""
        return self._weights

    @result
    def effective_size(self) -> float:
        """Kish's ``(Σw)² / Σw²``. From `balance`, that of the controls."""
        weights = self._weights.to_numpy()[self._adjusted]
        shares = weights / weights.sum()
        return float(1 / np.square(shares).sum())

    @result
    def table(self) -> pd.DataFrame:
        """By constraint: ``target``, ``before``, ``after``, ``before_smd`` and ``after_smd``.

        Levels are in shares. The last two columns are differences from the target in standard
        deviations. The target of a bound is its nearer end, and within it the difference is zero.
        """
        moments, (before, sd) = self.solution.moments, self._before
        lower, upper, after = (moments[name].to_numpy() for name in ("lower", "upper", "achieved"))
        columns: dict[str, Any] = {
            "target": np.where(
                (abs(after - upper) < abs(after - lower)) | np.isinf(lower), upper, lower
            ),
            "before": before,
            "after": after,
        }
        for name, value in (("before_smd", before), ("after_smd", after)):
            columns[name] = (value - value.clip(lower, upper)) / np.where(sd > 0, sd, np.inf) + 0.0
        return pd.DataFrame(columns, moments.index)

    def _summary(self) -> Summary:
        weights, solution, table = (
            self._weights.to_numpy()[self._adjusted],
            self.solution,
            self.table,
        )
        title = f"Weights for {count(len(weights), self._noun)} ({solution.solver}, verified)"
        figures = (
            f"Total {weights.sum():,.8g}; effective size {self.effective_size:,.1f} "
            f"({self.effective_size / len(weights):.0%}); "
            f"weights from {number(weights.min(), 4)} to {number(weights.max(), 4)}"
        )
        parts: list[str | Table] = [figures, *self._notes]
        if bounds := solution.problem.ratio_bounds:
            parts.append("Final over base weight is held between {:g} and {:g}.".format(*bounds))
        if solution.status == "boundary":
            causes = solution.weights.index[np.isinf(solution.weights)].tolist()
            cause = f": {some(causes)}" if causes else ""
            parts.append(f"Some targets are at the edge of what is possible{cause}.")
        if zeros := int((weights == 0).sum()):
            parts.append(f"The weight is zero for {count(zeros, self._noun)}.")
        if solution.vacuous:
            parts.append(f"Met only by giving the condition no weight: {some(solution.vacuous)}.")
        if len(table):
            worst = np.argsort(-table["before_smd"].abs().to_numpy(), kind="stable")[:MOST_ROWS]
            head = table.iloc[np.sort(worst)].round({"before_smd": 3, "after_smd": 3})
            # A target of zero is met to within rounding, which is no digit worth reading.
            head.loc[(head["target"] == 0) & (head["after"].abs() < 1e-9), "after"] = 0.0
            parts.append(Table.of(head, "constraint", len(table), ", which were nearer before"))
        return Summary(title, parts)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()
