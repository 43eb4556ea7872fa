"""A density on an interval, declared by what is known of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.threads import borrowed_threads
from ..explain import summary
from ..explain.tables import Summary, count
from ..solvers import route
from ..solvers.newton import Effort
from .base import _check_tol, _progress_bar
from .columns import named
from .continuum.integrand import Integrand, integrand_of, samples_in
from .continuum.log_density import prior_of
from .continuum.refinement import first_rule, search
from .continuum.solution import DensitySolution, pointwise, refused
from .declared import Declared
from .frozen import result
from .inputs import shown
from .interval import Interval
from .problem import Problem


class DensityProblem(Problem):
    """What ``Problem(Interval(a, b), ...)`` makes: the density of greatest differential entropy.

    Features, events and the prior are functions of x, written for one number or for an array.

    Examples
    --------
    >>> from maxent_cvx import E, Interval, Problem
    >>> moments = {"mean": E(lambda x: x) == 0, "square": E(lambda x: x**2) == 1}
    >>> normal = Problem(Interval(-np.inf, np.inf), moments).solve()
    >>> round(normal.cdf(1.96), 6), round(normal.entropy, 6)
    (0.975002, 1.418939)
    """

    kind = "density"
    _integrand: Integrand
    _samples: tuple[Array, Array] | None

    def __init__(
        self,
        outcomes: Interval,
        constraints: Any = (),
        *,
        samples: Any = None,
        prior: Any = None,
        log_prior: Any = None,
        ratio_bounds: None = None,
    ) -> None:
        if ratio_bounds is not None:
            raise ValueError("ratio_bounds needs finitely many outcomes, not an Interval.")
        data = None if samples is None else samples_in(outcomes, samples)
        with borrowed_threads():
            own = prior_of(prior, log_prior, outcomes)
            integrand = integrand_of(outcomes, named(constraints), own, data)
        size = None if data is None else float(data[1].sum())
        self._set(_integrand=integrand, _samples=data, sample_size=size)

    @cached_property
    def _declared(self) -> Declared:  # type: ignore[override]
        """On a first, rough rule: good for names and bounds."""
        return first_rule(self._integrand).declared

    @property
    def interval(self) -> Interval:
        return self._integrand.interval

    @property
    def has_prior(self) -> bool:
        return self._integrand.prior.curve is not None

    def prior_pdf(self, x: Any) -> Any:
        """The prior's density, normalised unless its integral is infinite."""
        if not self.has_prior:
            raise ValueError("prior_pdf: this problem has no prior.")
        return np.exp(pointwise(self._integrand.prior, x, self.interval))

    index = property(refused("index", "Use interval."))
    log_prior = property(refused("log_prior", "Use has_prior and prior_pdf(x)."))
    feature_table = refused("feature_table", "Call the features on any x.", TypeError)
    to_cvxpy = refused("to_cvxpy", "Declare a Problem on a grid of x.", TypeError)
    nearest_feasible = refused(
        "nearest_feasible", "The nearest targets need point masses; see range_of.", TypeError
    )

    @result
    def constraints(self) -> pd.DataFrame:
        return super().constraints.assign(from_data=self._integrand.from_data)

    def solve(
        self,
        solver: str = "auto",
        *,
        tol: float = 1e-9,
        subject_to: Callable[[Any], Any] | None = None,
        solver_options: Mapping[str, Any] | None = None,
        progress: bool | None = None,
    ) -> DensitySolution:
        """Find a quadrature rule that resolves the density, solve on it, and verify on another.

        The arguments are those of `Problem.solve`, but for ``subject_to``.

        Raises
        ------
        InfeasibleError
            No distribution meets the constraints.
        SolveError
            Some do, but none is a density of greatest entropy; or no answer could be verified.
        """
        if not isinstance(solver, str):
            raise TypeError(f'solver must be a name such as "scs"; got {shown(solver)}.')
        if subject_to is not None:
            raise ValueError("subject_to needs finitely many outcomes, not an Interval.")
        _check_tol(tol)
        with borrowed_threads(), _progress_bar(progress) as watch:
            found = search(self._integrand, Effort(tol, watch=watch))
            effort = Effort(min(tol, 1e-9), watch=watch)
            answer = route.solve(
                found.rule.program, solver.lower(), effort, None, solver_options or {}
            )
            return DensitySolution(self, found.rule, answer, tol)

    def _with(self, declared: Declared) -> Self:
        old, columns = self._integrand, declared.columns
        is_same = (columns.lower == old.columns.lower) & (columns.upper == old.columns.upper)
        integrand = replace(old, columns=columns, from_data=old.from_data & is_same)
        other = object.__new__(type(self))
        other._set(_integrand=integrand, _samples=self._samples, sample_size=self.sample_size)
        return other

    def _described(self) -> Summary:
        aim = "Least-relative-entropy" if self.has_prior else "Maximum-entropy"
        constraints = self.constraints
        title = f"{aim} density on {self.interval}, with {count(len(constraints), 'constraint')}"
        return Summary(title, summary.constraint_table(constraints))

    def __repr__(self) -> str:
        return self._described().text()

    def _repr_html_(self) -> str:
        return self._described().html()
