"""A verified density: its values, its distribution function, draws and expectations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.checks import Check
from ...core.integration.cumulative import Cumulative
from ...core.integration.quadrature import Mesh, Weighed, weigh
from ...core.threads import borrowed_threads
from ...explain import summary
from ...explain.tables import Summary, Table, number
from ...solvers.answer import Answer
from ..columns import as_expectation
from ..declared import Declared
from ..frozen import result
from ..inference import draw_count, weight_covariance
from ..inputs import first_where, numeric
from ..interval import Interval
from ..solution import Solution
from ..verification import Report, report_of
from .curves import place
from .integrals import expected, quadrature_checks
from .integrand import Integrand, Reader, Tilt
from .obstacles import supports
from .refinement import aim_of
from .rules import Rule, tilt_of

if TYPE_CHECKING:
    from ..density import DensityProblem


def refused(name: str, instead: str, error: type[Exception] = AttributeError) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise error(f"{name} needs finitely many outcomes, and this is a density. {instead}")

    refuse.__doc__ = f"Not for a density. {instead}"
    return refuse


def _like(given: Any, values: Array) -> Any:
    """In the shape, and with the labels, of what was given."""
    if isinstance(given, pd.Series):
        return pd.Series(values, given.index)
    return values.reshape(np.shape(given)) if np.ndim(given) else float(values[0])


def _flat(given: Any, what: str) -> Array:
    return np.asarray(numeric(given, what, lambda i: f"position {i}"), float).ravel()


def pointwise(log_density: Callable[[Array], Array], given: Any, interval: Interval) -> Any:
    """A log density at users' points. Off the interval, and where floats give out, it is −inf."""
    x = _flat(given, "x")
    values, inside = np.where(np.isnan(x), np.nan, -np.inf), interval(x) & np.isfinite(x)
    if inside.any():
        with np.errstate(all="ignore"):
            logs = log_density(x[inside])
        values[inside] = np.where(np.isnan(logs), -np.inf, logs)
    return _like(given, values)


class DensitySolution(Solution):
    """What solving on an `Interval` returns. It has passed verification.

    Functions of x take a number, an array or a Series, and return the same.
    """

    problem: DensityProblem
    _rule: Rule
    _tilt: Tilt
    _weighed: Weighed
    _aim: float

    def __init__(self, problem: DensityProblem, rule: Rule, answer: Answer, tol: float) -> None:
        integrand = problem._integrand
        w, faces = answer.state.w, supports(integrand, rule, answer)
        tilt = tilt_of(integrand, w, faces)
        # Cut where no rule of the search was, and over every panel, active or not.
        weighed = weigh(Mesh.of(integrand, rule.mesh.panels.sliced(np.array([0.382]))[0]), tilt)
        shift = rule.declared.centring.log_partition_shift(w) + rule.log_scale
        log_z = answer.state.log_partition + shift
        checks = quadrature_checks(integrand, rule.program, w, log_z, tilt, weighed, tol)
        super().__init__(problem, answer.with_checks(checks).verified(), None)
        self._set(_rule=rule, _tilt=tilt, _weighed=weighed, _aim=aim_of(tol, weighed, tilt))

    @property
    def _declared(self) -> Declared:
        return self._rule.declared

    @property
    def _integrand(self) -> Integrand:
        return self.problem._integrand.unchanged()

    probabilities = property(refused("probabilities", "Use pdf(x) or cdf(x)."))
    zeros = property(refused("zeros", "pdf(x) is 0 wherever the constraints force it to be."))
    zero_count = zeros

    def logpdf(self, x: Any) -> Any:
        """The logarithm of the density."""
        integrand, log_total = self._integrand, self._weighed.log_total
        return pointwise(
            lambda at: self._tilt(integrand.raw(at)) - log_total, x, integrand.interval
        )

    def pdf(self, x: Any) -> Any:
        """The density: ``prior(x)·exp(w·f(x) − log Z)``."""
        with np.errstate(over="ignore"):
            logs = self.logpdf(x)
            return np.exp(logs) if np.ndim(logs) else float(np.exp(logs))

    @cached_property
    def _cumulative(self) -> Cumulative:
        return Cumulative.of(self._rule.mesh, self._tilt, self._weighed.log_total)

    def cdf(self, x: Any) -> Any:
        """The probability of a value of at most x."""
        points, interval = _flat(x, "x"), self._integrand.interval
        values = np.where(np.isnan(points), np.nan, points >= interval.upper)
        inside = (interval.lower < points) & (points < interval.upper)
        values[inside] = self._cumulative.cdf(points[inside])
        return _like(x, values)

    def ppf(self, q: Any) -> Any:
        """The quantile function, which is the inverse of `cdf`."""
        shares, interval = _flat(q, "q"), self._integrand.interval
        if (i := first_where(~((shares >= 0) & (shares <= 1)))) is not None:
            raise ValueError(f"ppf: q must lie between 0 and 1; got {shares[i]}.")
        values = np.where(shares == 0, interval.lower, interval.upper)
        inside = (shares > 0) & (shares < 1)
        values[inside] = self._cumulative.ppf(shares[inside])
        return _like(q, np.clip(values, interval.lower, interval.upper))

    def sample(self, size: int = 1, rng: Any = None) -> Array:
        """Independent draws, all strictly inside the interval."""
        lower, upper = self._integrand.interval.lower, self._integrand.interval.upper
        draws = self.ppf(np.random.default_rng(rng).random(draw_count(size)))
        return np.clip(draws, np.nextafter(lower, upper), np.nextafter(upper, lower))

    def expect(self, g: Any) -> Any:
        """The expectation of a function of x, or the value of an expression in `E` and `P`."""
        expectation, integrand = as_expectation(g, "expect"), self._integrand
        reader = Reader((("expect", expectation),), integrand.interval)
        with borrowed_threads():
            weighed = expected(reader, integrand, self._rule.mesh, self._tilt, self._aim)
        if weighed.stranded > 1e3 * self._aim:
            raise ValueError(
                f"expect: the integral does not converge near {place(weighed.edge)}, so the "
                "expectation is infinite or undefined."
            )
        means = weighed.mean[: -integrand.seen.shape[1]]
        if expectation.given is not None:
            means, shares = np.split(means, 2)
            if not shares[0]:
                raise ValueError("expect: the condition has zero probability.")
            means = means / shares
        values = means + expectation.constant
        if any(curve.shape for curve in reader.curves.values()):
            return pd.Series(values, expectation.names)
        return float(values[0])

    @cached_property
    def _mean_tilt(self) -> float:
        """``E(log p/prior)``."""
        tilt, weighed = self._tilt, self._weighed
        return float(tilt.w @ (weighed.mean[:-1] - tilt.centre)) - weighed.log_total

    @result
    def entropy(self) -> float:
        """The differential entropy ``−∫ p log p``, in nats. It may be negative."""
        return -self._mean_tilt - float(self._weighed.mean[-1]) + 0.0

    @result
    def relative_entropy(self) -> float:
        """From the prior. With none, from the uniform density or, if unbounded, ``−entropy``."""
        length = self._integrand.interval.upper - self._integrand.interval.lower
        is_uniform = not self.problem.has_prior and np.isfinite(length)
        return self._mean_tilt + (float(np.log(length)) if is_uniform else 0.0)

    def _log_z(self, centred: Any, w: Array) -> float:
        return super()._log_z(centred, w) + self._rule.log_scale

    @result
    def log_likelihood(self) -> float | None:
        """Summed over the samples; None where there are none."""
        samples = self.problem._samples
        return None if samples is None else float(samples[1] @ self.logpdf(samples[0]))

    @result
    def history(self) -> pd.DataFrame:
        """The Newton iterations on the final quadrature rule."""
        table = super().history
        table[["dual", "primal"]] -= self._rule.log_scale
        return table

    @result
    def covariance(self) -> pd.DataFrame:
        """Of weights fitted to samples. Raises ``ValueError`` where it means nothing."""
        declared, layout = self._declared, self._declared.layout
        fitted = self._integrand.from_data.copy()
        fitted[list(declared.columns.conditions)] = False
        layout = layout._replace(lower=np.where(fitted[layout.owner], np.nan, layout.lower))
        size = self.problem.sample_size
        matrix = weight_covariance(replace(declared, layout=layout), self._answer, size)
        return pd.DataFrame(matrix, declared.names, declared.names)

    @cached_property
    def _report(self) -> Report:
        report = report_of(self._answer)
        note = (
            f"The density was solved on {len(self._declared.space.index):,} quadrature nodes. The "
            "quadrature checks use a finer rule, on other nodes, over the whole interval."
        )
        return Report(self._answer.checks, report.gap, [*report.notes, note])

    def verify(self, against: str | None = None) -> Report:
        """The checks that this answer passed. ``against`` names a solver that must agree."""
        if against is None:
            return self._report
        other, rule = self.problem.solve(against), self._rule
        x = rule.declared.space.index.to_numpy()
        with np.errstate(all="ignore"):
            ratios = np.nan_to_num(np.exp(other.logpdf(x) - self.logpdf(x)), nan=1.0)
        distance = float(self._answer.probabilities() @ np.maximum(1 - ratios, 0))
        return self._report.extended(
            Check(f"against {other.solver}", distance, 1e-6 + 1e3 * self._aim)
        )

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Summary:
        problem = self.problem
        parts: list[str | Table] = [summary.figures(self)]
        if self.status == "boundary":
            names = summary.quoted(self.weights.index[np.isinf(self.weights.to_numpy())].tolist())
            parts.append(
                "The constraints hold only with zero density on part of the interval, so no "
                f"finite weights exist for {names}. The density is the exact limit."
            )
        parts += summary.caveats(self)
        quantiles = self.ppf([0.05, 0.25, 0.5, 0.75, 0.95])
        width = max(quantiles[-1] - quantiles[0], 1e-300)
        digits = int(np.clip(np.log10(abs(quantiles).max() / width + 1) + 5, 6, 16))
        # A median or a weight of zero has rounding error, which is no digit worth reading.
        quantiles[2] *= abs(quantiles[2]) > 1e-9 * min(abs(quantiles[[1, 3]]))
        row = ["x", *(number(value, digits) for value in quantiles)]
        parts.append(Table(["quantile", "5%", "25%", "50%", "75%", "95%"], [row]))
        title = (
            f"{self.status.capitalize()} density on {problem.interval} ({self.solver}, verified)"
        )
        moments = self.moments
        spreads = self._weighed.spread[: len(moments)]
        moments["weight"] = moments["weight"].mask(abs(moments["weight"]) * spreads < 1e-10, 0.0)
        return Summary(title, [*parts, *summary.moment_table(moments, problem.constraints)])
