"""What every problem can do, whichever front door declared it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array, dense
from ..core.checks import audit
from ..core.exponential import closed_form
from ..core.threads import borrowed_threads
from ..explain import summary
from ..solvers import route
from ..solvers.answer import Answer
from ..solvers.newton import Effort
from ..solvers.presolve import explicit
from . import feasibility
from .columns import as_expectation, check_bounds, combined, condition_of
from .declared import Declared
from .frozen import Frozen, result
from .inputs import aligned, check_length, check_tol, first_where, numeric, shown
from .outcomes import suggestion
from .progress import progress_bar
from .solution import Solution
from .verification import Report, judge, state_at

if TYPE_CHECKING:
    from ..explain.derivation import Derivation
    from ..solvers.conic import Textbook


class BaseProblem(Frozen):
    """The methods that `Problem` and `ConditionalProblem` share.

    Attributes
    ----------
    kind : str
        ``"distribution"``, ``"density"``, ``"conditional"``, ``"linear"`` or ``"choice"``.
    sample_size : float or None
        The total weight of the samples.
    """

    kind: str
    sample_size: float | None
    _declared: Declared
    _solution_type: type[Solution] = Solution

    @property
    def index(self) -> pd.Index:
        """The outcomes or, in a conditional model, the samples."""
        return self._declared.space.index

    @property
    def labels(self) -> pd.Index | None:
        """The values of y; None in a distribution."""
        return self._declared.space.labels

    @property
    def has_data(self) -> bool:
        """False only behind a solution that was kept ``without_data()``."""
        return bool(self._declared.program.blocks.items)

    @property
    def has_prior(self) -> bool:
        """Whether the objective is the relative entropy to a prior."""
        return self.labels is None and self._declared.rows.log_prior is not None

    @property
    def l1(self) -> float:
        return self._declared.penalty.l1

    @property
    def l2(self) -> float:
        return self._declared.penalty.l2

    @property
    def ratio_bounds(self) -> tuple[float, float] | None:
        return self._declared.rows.ratio_bounds

    @result
    def log_prior(self) -> Any:
        """Normalised, or None. In a choice model it is ``-inf`` where not available, else 0."""
        values = self._declared.rows.log_prior
        return None if values is None else self._declared.space.labelled(values.copy())

    @result
    def constraints(self) -> pd.DataFrame:
        """By name: ``lower``, ``upper``, ``sd`` (0 if hard), ``scale`` (the feature's standard
        deviation, which is the unit of ``tol``), ``from_data`` and ``conditional``."""
        declared = self._declared
        columns = {
            "lower": declared.bounds[0],
            "upper": declared.bounds[1],
            "sd": np.sqrt(declared.program.softness[declared.first_column]),
            "scale": declared.program.scale[declared.first_column],
            "from_data": np.isnan(declared.columns.lower),
            "conditional": np.isin(np.arange(len(declared.names)), [*declared.columns.conditions]),
        }
        return pd.DataFrame(columns, declared.names)

    def feature_table(self, rows: int | None = None) -> pd.DataFrame:
        """The value of each feature on each cell, for all rows or the first few.

        A conditional view ``E(f, given=A) ≥ c`` appears as the feature ``1_A·(f − c)``.
        """
        declared, index = self._declared, self.index[:rows]
        features = declared.layout.features.take(slice(0, len(index))).load()
        table = np.asarray(dense(features.select(np.arange(features.count)).table))
        if self.labels is not None:
            index = pd.MultiIndex.from_product([index.to_flat_index(), self.labels.to_flat_index()])
        return pd.DataFrame(table, index, declared.names[declared.layout.owner], copy=True)

    def solve(
        self,
        solver: str = "auto",
        *,
        tol: float = 1e-9,
        subject_to: Callable[[Any], Any] | None = None,
        solver_options: Mapping[str, Any] | None = None,
        progress: bool | None = None,
    ) -> Any:
        """Find the maximum-entropy distribution and its weights, and verify them.

        Parameters
        ----------
        solver
            ``"scs"``, ``"clarabel"`` or another cvxpy solver with exponential cones solves the
            primal; ``"newton"`` maximises the dual; ``"auto"`` takes the primal up to 2,000 cells.
        tol
            The bound on each constraint's violation, in standard deviations of its feature.
        subject_to
            A function from the cvxpy variable ``p`` to a dict or list of convex constraints.
        solver_options
            Passed to the conic solver. The dual route takes ``max_iterations``.
        progress
            By default a bar shows on a terminal after two seconds.

        Raises
        ------
        InfeasibleError
            No distribution meets the constraints.
        SolveError
            No answer could be verified.
        """
        if not isinstance(solver, str):
            raise TypeError(f'solver must be a name such as "scs"; got {shown(solver)}.')
        if subject_to is not None and not callable(subject_to):
            raise TypeError('subject_to must be a function, such as lambda p: {"cap": p <= 0.3}.')
        check_tol(tol)
        declared, options = self._declared, solver_options or {}
        with borrowed_threads(), progress_bar(progress) as watch, feasibility.explained(declared):
            effort = Effort(tol, watch=watch)
            answer = route.solve(declared.program, solver.lower(), effort, subject_to, options)
        return self._solution_type(self, answer, subject_to)

    def to_cvxpy(self) -> Textbook:
        """The textbook primal in the user's units: ``.problem``, ``.p`` and ``.constraints``."""
        from ..solvers.conic import textbook

        declared = self._declared
        route.check_conic_size(declared.program)
        program = replace(declared.program, blocks=declared.rows.blocks(declared.layout.features))
        bounds = np.where(program.equal, program.lower, 0.0)
        shift = declared.centring.shift(bounds)
        program = replace(program, lower=program.lower + shift, upper=program.upper + shift)
        names = declared.names[declared.layout.owner].tolist()
        return textbook(explicit(program, weightless=True), names)

    @cached_property
    def _optimum(self) -> Answer:
        return self.solve("newton", progress=False)._answer

    def _weights(self, weights: Any) -> Array:
        names = self._declared.names
        if isinstance(weights, Mapping):
            self._positions(weights, "weights")
            weights = pd.Series(
                list(weights.values()), pd.Index(list(weights), tupleize_cols=False)
            )
        given = aligned(weights, names.to_flat_index(), "weights")
        values = np.atleast_1d(numeric(given, "weights", lambda j: shown(names[j]))).astype(float)
        check_length(values := values.ravel(), len(names), "weights", "constraints")
        if (j := first_where(np.isnan(values))) is not None:
            raise ValueError(f"weights: the weight of {shown(names[j])} is NaN.")
        return values

    def _positions(self, wanted: Mapping[Hashable, Any], what: str) -> list[int]:
        known = {name: j for j, name in enumerate(self._declared.names)}
        for name in wanted:
            if name not in known:
                raise ValueError(
                    f"{what}: no constraint is named {shown(name)}.{suggestion(name, known)}"
                )
        return [known[name] for name in wanted]

    def verify(self, probabilities: Any = None, weights: Any = None, tol: float = 1e-6) -> Report:
        """Judge anybody's answer: a distribution, weights, or both.

        Examples
        --------
        >>> from maxent_cvx import P, Problem
        >>> die = Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2})
        >>> die.verify([1 / 8, 1 / 8, 1 / 4, 1 / 8, 1 / 8, 1 / 4]).ok
        True
        >>> die.verify([1 / 2, 0, 1 / 4, 0, 0, 1 / 4]).ok  # feasible, but not the optimum
        False
        """
        if probabilities is None and weights is None:
            raise ValueError("verify needs probabilities, weights or both.")
        check_tol(tol)
        space = self._declared.space
        p = None if probabilities is None else space.by_row(probabilities, "probabilities")
        w = None if weights is None else self._weights(weights)
        with borrowed_threads():
            return judge(self._declared, p, w, tol, lambda: self._optimum)

    def closed_form(self, weights: Any) -> Any:
        """``P_w ∝ prior·exp(w·f)``, labelled as ``Solution.probabilities`` is."""
        program, state = state_at(self._declared, self._weights(weights), lambda: self._optimum)
        return self._declared.space.labelled(closed_form(program.blocks, state))

    def dual_function(self, weights: Any) -> float:
        """``ψ(w) = min_P L(P, w)``: never above ``−H(P)`` for a feasible P."""
        program, state = state_at(self._declared, self._weights(weights), lambda: self._optimum)
        return float(program.dual(state.w, state.log_partition))

    def lagrangian(self, p: Any, w: Any) -> float:
        """``L(P, w) = −H(P) + w·(target − E_P(f))``.

        With a prior, the relative entropy takes the place of ``−H``. The target of a bound is the
        side that the sign of its weight selects, and a soft target adds ``−(sd·w)²/2``.
        """
        declared = self._declared
        given = declared.space.by_row(p, "p")
        if not (given >= -1e-9).all() or abs(given.sum(axis=-1) - 1).max() > 1e-6:
            raise ValueError("p: probabilities must not be negative, and must sum to one.")
        program, state = state_at(declared, self._weights(w), lambda: self._optimum)
        measured = audit(program, state, given)
        if measured.stray > 0 or measured.ratio_excess > 1e-6:
            return np.inf
        return float(measured.divergence + program.dual(state.w, float(state.w @ measured.moments)))

    def derivation(self) -> Derivation:
        """From this problem's primal to its dual, as text, ``.markdown()`` or ``.latex()``."""
        from ..explain.derivation import derive

        return derive(self, None)

    def range_of(self, expectation: Any) -> tuple[float, float]:
        """The least and greatest value of an expectation over all feasible distributions.

        Examples
        --------
        >>> from maxent_cvx import E, P, Problem
        >>> die = Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2})
        >>> [round(end, 9) for end in die.range_of(E(lambda k: k))]
        [2.0, 5.5]
        """
        space, asked = self._declared.space, as_expectation(expectation, "range_of")
        table = combined(space, asked, "range_of")[0]
        if table.ndim != 1:
            raise ValueError("range_of takes one feature at a time, not a matrix.")
        condition = None if asked.given is None else condition_of(space, asked, "range_of")
        with borrowed_threads():
            low, high = feasibility.range_of(self._declared, table, condition)
        return low + asked.constant, high + asked.constant

    def nearest_feasible(self) -> Self:
        """A problem whose targets moved least in total, each in its own standard deviations."""
        with borrowed_threads():
            return self._with(self._declared.changed(feasibility.nearest_columns(self._declared)))

    def with_targets(self, targets: Mapping[Hashable, Any]) -> Self:
        """A problem with some targets changed, each to a number or a pair ``(lower, upper)``.

        A number moves the finite side of a one-sided bound, and makes any other an equality.
        """
        columns = self._declared.columns
        lower, upper = columns.lower.copy(), columns.upper.copy()
        positions = self._positions(targets, "with_targets")
        for j, target in zip(positions, targets.values(), strict=True):
            if not np.ndim(target):
                target = [old if np.isinf(old) else target for old in (lower[j], upper[j])]
            if np.shape(target) != (2,):
                name = shown(columns.names[j])
                raise ValueError(f"with_targets: {name} needs a number or a pair; got {target}.")
            lower[j], upper[j] = target
        check_bounds(columns.names[positions], lower[positions], upper[positions])
        return self._with(self._declared.changed(replace(columns, lower=lower, upper=upper)))

    def _with(self, declared: Declared) -> Self:
        other = copy.copy(self)
        for key in [key for key in other.__dict__ if key.endswith(("_result", "_optimum"))]:
            del other.__dict__[key]
        other._set(_declared=declared)
        return other

    def __repr__(self) -> str:
        return summary.of_problem(self).text()

    def _repr_html_(self) -> str:
        return summary.of_problem(self).html()
