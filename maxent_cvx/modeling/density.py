"""A density on an interval, declared by what is known of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.checks import Check
from ..core.errors import InfeasibleError, SolveError
from ..core.integration.quadrature import rounding
from ..core.threads import borrowed_threads
from ..explain import summary
from ..explain.tables import Summary, count
from ..solvers import route
from ..solvers.facial import Refuted
from ..solvers.newton import Effort
from .columns import as_expectation, named
from .continuum.integrals import watched
from .continuum.integrand import Integrand, Reader, integrand_of, samples_in
from .continuum.judging import Candidate, candidate_at, judged, lagrangian_of
from .continuum.log_density import given_density, prior_of
from .continuum.obstacles import CENTRE_IT, too_close
from .continuum.ranges import extremes
from .continuum.refinement import search
from .continuum.rules import first_rule
from .continuum.solution import DensitySolution, pointwise, refused
from .declared import Declared
from .frozen import result
from .inputs import check_tol, shown
from .interval import Interval
from .problem import Problem
from .progress import progress_bar
from .verification import Report

NOISIEST = 4e-6  # a bound on the relative rounding error of a density that is returned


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
        return self._integrand.prior.function is not np.zeros_like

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
        check_tol(tol)
        with borrowed_threads(), progress_bar(progress) as watch:
            found = search(self._integrand.unchanged(), Effort(tol, watch=watch))
            if rounding(found.weighed, found.tilt.w) > NOISIEST:
                raise SolveError(
                    f"Rounding in the features swamps the shape of the density. {CENTRE_IT}"
                )
            effort = Effort(min(tol, 1e-9) / 4, watch=watch)  # the rest is the quadrature's share
            try:
                answer = route.solve(
                    found.program, solver.lower(), effort, None, solver_options or {}
                )
            except Refuted:  # the search has solved this very rule, so only rounding can say so
                raise too_close() from None
            return DensitySolution(self, found.rule, answer, tol)

    @cached_property
    def _solution(self) -> DensitySolution:
        return self.solve("newton", progress=False)

    def _candidate(self, weights: Any) -> Candidate:
        w = self._declared.by_column(self._weights(weights))
        with borrowed_threads():
            return candidate_at(self._integrand, self._declared.program, w, lambda: self._solution)

    def closed_form(self, weights: Any) -> Callable[[Any], Any]:
        """The density ``∝ prior·exp(w·f)``, as a function of x."""
        density = self._candidate(weights).density
        if not density.is_proper:
            raise ValueError(
                "weights: prior·exp(w·f) has an infinite integral, so it is no density."
            )
        return lambda x: np.exp(pointwise(density, x, self.interval))

    def dual_function(self, weights: Any) -> float:
        """``ψ(w) = min_p L(p, w)``, which is −inf where ``prior·exp(w·f)`` is not integrable."""
        return self._candidate(weights).dual

    def lagrangian(self, p: Any, w: Any) -> float:
        """``L(p, w) = −H(p) + w·(target − E_p(f))``, for a density p given as a function of x."""
        with borrowed_threads():
            density = given_density(p, "p", self.interval)
            return lagrangian_of(
                self._integrand, self._declared.program, density, self._candidate(w).w
            )

    def verify(self, probabilities: Any = None, weights: Any = None, tol: float = 1e-6) -> Report:
        """Judge anybody's answer: a density (a function of x or a SciPy distribution), or weights.

        Examples
        --------
        >>> from scipy import stats
        >>> from maxent_cvx import E, Interval, Problem
        >>> waiting = Problem(Interval(0, np.inf), {"mean": E(lambda x: x) == 2})
        >>> waiting.verify(stats.expon(scale=2)).ok, waiting.verify(stats.gamma(2)).ok
        (True, False)
        """
        if probabilities is None and weights is None:
            raise ValueError("verify needs probabilities, weights or both.")
        check_tol(tol)
        with borrowed_threads():
            density = None
            if probabilities is not None:
                density = given_density(probabilities, "probabilities", self.interval)
            try:
                best = self._candidate(self._solution.weights)
            except (InfeasibleError, SolveError) as error:
                return Report([Check("has a maximiser", np.inf, 0.0)], np.nan, [str(error)])
            own = None if weights is None else self._candidate(weights)
            return judged(self._integrand, self._declared.program, density, own, best, tol)

    def range_of(self, expectation: Any) -> tuple[float, float]:
        """The infimum and supremum of an expectation over all feasible distributions.

        Examples
        --------
        Cantelli's inequality:

        >>> from maxent_cvx import E, Interval, P, Problem
        >>> moments = [E(lambda x: x) == 0, E(lambda x: x**2) == 1]
        >>> line = Problem(Interval(-np.inf, np.inf), moments)
        >>> [round(end, 6) for end in line.range_of(P(lambda x: x > 2))]
        [0.0, 0.2]
        """
        asked, integrand = as_expectation(expectation, "range_of"), self._integrand
        reader = Reader((("range_of", asked),), self.interval)
        with borrowed_threads():
            x, spots = watched(reader, integrand, integrand.grid)
            if any(curve.shape for curve in reader.curves.values()):
                raise ValueError("range_of takes one feature at a time, not a matrix.")
            reader.check_defined(x[integrand.prior(x) > -np.inf])
            with suppress(SolveError):  # a range needs no maximiser, only a feasible distribution
                search(integrand, Effort(1e-6))
            ends = extremes(
                integrand,
                lambda at: np.c_[reader(at), np.ones(len(at))][:, :2],
                np.ones(integrand.mixing.shape[1], bool),
                spots,
            )
        if ends is None:
            raise ValueError(
                "range_of: no feasible distribution gives the condition any probability."
            )
        return ends[0] + asked.constant, ends[1] + asked.constant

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
