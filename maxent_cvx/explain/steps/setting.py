"""What kind of problem this is, and the notation that suits it.

x           an outcome, a point of an interval, or the context of a sample; y is a label
P, q        the unknown and the prior; P̃ is the data's distribution
f_i, w_i    a constraint's feature and weight, numbered from one in the order of ``weights``
l_i, u_i    the bounds on E_P(f_i); b_i is its target, or the bound that the sign of w_i selects
s_i         its softness, sd² + l2; J is the set of soft constraints
ν           the multiplier of normalisation, one for each x in a conditional model
C, t        the set that ``subject_to`` allows, and its multiplier by cell
F, L, ψ     the primal objective, the Lagrangian and the dual function
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ..document.blocks import Verbatim, verbatim
from ..tables import MOST_ROWS
from .numbers import exponential, requirement

if TYPE_CHECKING:
    from ...modeling.base import BaseProblem
    from ...modeling.solution import Solution

FEW = 6  # the rows that stand for a table too long to show


def shown_of(total: int) -> int:
    return total if total <= MOST_ROWS else FEW


def first(values: Any, count: int) -> Array:
    """The leading rows of a labelled or lazy result."""
    return np.asarray(getattr(values, "iloc", values)[:count])


def quoted(names: Sequence[Any], total: int | None = None) -> list[str]:
    """Pieces of a sentence that list the first few names."""
    pieces = [piece for name in names[:5] for piece in (", ", "“", verbatim(name), "”")][1:]
    rest = (len(names) if total is None else total) - len(names[:5])
    return [*pieces, f" and {rest:,} more" if rest else ""]


@dataclass(frozen=True, eq=False)
class Setting:
    problem: BaseProblem
    solution: Solution | None

    # The kind of problem.

    @property
    def is_density(self) -> bool:
        return self.problem.kind == "density"

    @property
    def is_conditional(self) -> bool:
        return self.problem.kind not in ("distribution", "density")

    @property
    def is_boundary(self) -> bool:
        return self.solution is not None and self.solution.status == "boundary"

    @cached_property
    def has_prior(self) -> bool:
        return self.problem.has_prior

    @cached_property
    def raw(self) -> list[Any]:
        """The names of the ``subject_to`` constraints, which only a solution knows of."""
        return [] if self.solution is None else list(self.solution.raw_duals)

    # Its constraints.

    @cached_property
    def constraints(self) -> pd.DataFrame:
        return self.problem.constraints

    @property
    def count(self) -> int:
        return len(self.constraints)

    @cached_property
    def is_view(self) -> Array:
        """Which constraints are on a conditional expectation."""
        return self.constraints["conditional"].to_numpy(bool)

    @cached_property
    def asked(self) -> tuple[Array, Array]:
        """The bounds in the user's terms."""
        return self.constraints["lower"].to_numpy(), self.constraints["upper"].to_numpy()

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """l_i and u_i. A view's linear form is bounded at zero, which l1 widens."""
        (lower, upper), l1 = self.asked, self.problem.l1
        return (
            np.where(self.is_view & np.isfinite(lower), -l1, lower),
            np.where(self.is_view & np.isfinite(upper), l1, upper),
        )

    @cached_property
    def softness(self) -> Array:
        return self.constraints["sd"].to_numpy(float) ** 2

    @cached_property
    def has_bounds(self) -> bool:
        return bool(self.problem.l1 or (self.asked[0] < self.asked[1]).any())

    @cached_property
    def has_soft(self) -> bool:
        return bool(self.softness.any())

    @cached_property
    def rows(self) -> Array:
        """The constraints to show: of many, the first or those whose weights have most effect."""
        shown = shown_of(self.count)
        if self.solution is None:
            return np.arange(shown)
        force = abs(self.solution.weights.to_numpy()) * self.constraints["scale"].to_numpy()
        return np.sort(np.argsort(-force, kind="stable")[:shown])

    @property
    def omitted(self) -> list[str]:
        """The term that ends a sum over `rows`."""
        return [r"+ \cdots"] if len(self.rows) < self.count else []

    def legend(self, width: int) -> dict[str, Sequence[str]]:
        """The columns that open a table of constraints."""
        names: list[Verbatim] = [verbatim(n, width) for n in self.constraints.index[self.rows]]
        lower, upper = self.asked
        return {
            "constraint": names,
            "$i$": [f"${j + 1}$" for j in self.rows],
            "target": [requirement(lower[j], upper[j], self.softness[j] > 0) for j in self.rows],
        }

    def outcomes(self) -> dict[str, Sequence[str]]:
        """The columns that open a table of the first outcomes or samples."""
        index = self.problem.index[: shown_of(len(self.problem.index))]
        columns: dict[str, Sequence[str]] = {
            "sample" if self.is_conditional else "$x$": [verbatim(x, 30) for x in index]
        }
        if self.has_prior:
            logs = first(self.problem.log_prior, len(index))
            columns["$q(x)$"] = [f"${exponential(log)}$" for log in logs]
        return columns

    @cached_property
    def features(self) -> Array | None:
        """On those outcomes. None where an interval on a conditional view makes two of one."""
        table = self.problem.feature_table(shown_of(len(self.problem.index))).to_numpy(float)
        return table if table.shape[1] == self.count else None

    # The notation.

    @property
    def cell(self) -> str:
        """The arguments of a feature."""
        return "(x, y)" if self.is_conditional else "(x)"

    def p(self, mark: str = "") -> str:
        return rf"P{mark}(y \mid x)" if self.is_conditional else f"P{mark}(x)"

    @property
    def prior(self) -> str:
        """As a factor."""
        return "q(x) " if self.has_prior else ""

    def log_ratio(self, mark: str = "") -> str:
        return (
            rf"\log \frac{{{self.p(mark)}}}{{q(x)}}" if self.has_prior else rf"\log {self.p(mark)}"
        )

    @property
    def divergence(self) -> str:
        return r"D(P \Vert q)" if self.has_prior else "-H(P)"

    @property
    def duals(self) -> str:
        return "w, t" if self.raw else "w"

    @property
    def score(self) -> str:
        return rf"w \cdot f{self.cell}" + (f" + t{self.cell}" if self.raw else "")

    @property
    def z(self) -> str:
        return "Z_w(x)" if self.is_conditional else "Z_w"

    @property
    def log_z(self) -> str:
        """As it enters the dual."""
        return "G_w" if self.problem.ratio_bounds else self.mean(rf"\log {self.z}")

    @property
    def nu(self) -> str:
        """The multiplier of normalisation, for each unit of its context's mass."""
        return r"\frac{\nu_x}{\tilde{P}(x)}" if self.is_conditional else r"\nu"

    def pull(self, law: str) -> str:
        """What the optimality conditions compare with the target."""
        return f"E_{law}(f_i)" + (" + s_i w_i" if self.has_soft else "")

    @property
    def soft_term(self) -> str:
        return r" - \sum_{i \in J} \frac{s_i w_i^2}{2}" if self.has_soft else ""

    def total(self, summand: str) -> str:
        """Over the cells that share one normalisation."""
        if self.is_density:
            return rf"\int {summand}\,dx"
        return rf"\sum_{'y' if self.is_conditional else 'x'} {summand}"

    def mean(self, summand: str) -> str:
        """Over the contexts."""
        return rf"\sum_x \tilde{{P}}(x) {summand}" if self.is_conditional else summand

    def overall(self, summand: str) -> str:
        return self.mean(self.total(summand))


def indexed(letter: str, position: int) -> str:
    return f"{letter}_{position + 1}" if position < 9 else f"{letter}_{{{position + 1}}}"
