"""A density given outright, such as a prior: its logarithm, its total, and where its mass lies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.integration.cumulative import Cumulative
from ...core.integration.landmarks import crossings, peaks, scan
from ...core.integration.panels import graded
from ...core.integration.quadrature import Mesh, guarded, last_column, resolved
from ..inputs import first_where
from ..interval import Interval
from .curves import Curve, numbers_in, place

FAINTEST = 1e-290  # a value below this has lost digits, or is about to


@dataclass(frozen=True, eq=False)
class LogDensity:
    """Normalised, unless its integral is infinite. It is NaN where it has underflowed."""

    function: Callable[[Array], Array] = np.zeros_like
    log_total: float = np.inf  # of the function as it was given
    marks: Array = field(default_factory=lambda: np.zeros(0))  # these span its mass
    anchors: Array = field(default_factory=lambda: np.zeros(0))  # its peaks, and its support's ends

    def __call__(self, x: Array) -> Array:
        return self.function(x) - (self.log_total if self.is_proper else 0.0)

    @property
    def is_proper(self) -> bool:
        return self.log_total < np.inf

    def table(self, x: Array) -> Array:
        return guarded(self(x)[:, None])


def located(function: Callable[[Array], Array], x: Array, interval: Interval) -> LogDensity:
    """From a logarithm, and points at which to look for its peaks."""
    given = LogDensity(function)

    def support(at: Array) -> Array:
        return (given.table(at) > -np.inf).astype(float)

    edges = crossings(support, x, support(x), np.array([0.5]))
    anchors = np.r_[edges, peaks(given.table, x, given.table(x), both=False)]
    mesh = Mesh.of(given.table, graded(interval.lower, interval.upper, anchors))
    mesh, weighed = resolved(mesh, last_column, 1e-13)
    if not weighed.stranded < 1e-9:
        return replace(given, marks=edges, anchors=anchors)
    marks = Cumulative.of(mesh, last_column, weighed.log_total).ppf(np.array([0.05, 0.95]))
    return LogDensity(function, weighed.log_total, marks, anchors)


def given_density(function: Any, what: str, interval: Interval, is_log: bool = False) -> LogDensity:
    """From a user's function, or a SciPy distribution."""
    # A distribution, or its pdf, has a logarithm that does not underflow.
    is_pdf_method = hasattr(function, "__self__") and function.__name__ == "pdf"
    owner = function.__self__ if is_pdf_method and not is_log else function
    curve = Curve(getattr(owner, "logpdf", function), what, interval)
    if curve.shape:
        raise ValueError(f"{what}: expected one value for each x; got shape {curve.shape}.")
    hints = numbers_in(function)
    if quantiles := getattr(owner, "ppf", getattr(owner, "icdf", None)):
        hints += [x for x in quantiles([0.01, 0.5, 0.99]) if np.isfinite(x)]
    x = scan(interval.lower, interval.upper, np.array(hints))
    curve.check_defined(x, np.isnan(curve(x)), interval)
    logarithm: Any = curve if is_log or hasattr(owner, "logpdf") else partial(_logarithm, curve)
    if not (LogDensity(logarithm).table(x) > -np.inf).any():
        raise ValueError(
            f"{what}: it is zero at every point that was tried. If it is narrow, and underflows "
            "away from its peak, give its logarithm or a SciPy distribution."
        )
    return located(logarithm, x, interval)


def _logarithm(curve: Curve, x: Array) -> Array:
    values = curve(x)
    if (i := first_where(values < 0)) is not None:
        raise ValueError(f"{curve.what}: the value at {place(x[i])} is negative ({values[i]:g}).")
    with np.errstate(divide="ignore"):
        return np.where((values > 0) & (values < FAINTEST), np.nan, np.log(values))


def prior_of(prior: Any, log_prior: Any, interval: Interval) -> LogDensity:
    if prior is not None and log_prior is not None:
        raise ValueError("Give prior or log_prior, not both.")
    if log_prior is not None:
        return given_density(log_prior, "log_prior", interval, is_log=True)
    return LogDensity() if prior is None else given_density(prior, "prior", interval)
