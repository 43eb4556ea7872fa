"""A density's prior: its logarithm at any x, normalised where it can be, and where its mass lies."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.cumulative import Cumulative
from ...core.landmarks import crossings, peaks, scan
from ...core.panels import graded
from ...core.quadrature import NODES, Mesh, resolved
from ..inputs import first_where
from ..interval import Interval
from .curves import Curve, numbers_in, place

FAINTEST = 1e-290  # a value below this has lost digits, or is about to


@dataclass(frozen=True, eq=False)
class Prior:
    """Called on points, it gives the log density: NaN where that has underflowed."""

    curve: Curve | None = None
    is_logarithm: bool = True
    log_total: float = 0.0
    marks: Array = field(default_factory=lambda: np.zeros(0))  # these span its mass
    anchors: Array = field(default_factory=lambda: np.zeros(0))  # its peaks, and its support's ends

    def __call__(self, x: Array) -> Array:
        if self.curve is None:
            return np.zeros(len(x))
        values = self.curve(x)
        if self.is_logarithm:
            return values - self.log_total
        if (i := first_where(values < 0)) is not None:
            raise ValueError(f"prior: the value at {place(x[i])} is negative ({values[i]:g}).")
        with np.errstate(divide="ignore"):
            logs = np.log(values) - self.log_total
        return np.where((values > 0) & (values < FAINTEST), np.nan, logs)

    def _table(self, x: Array) -> Array:
        logs = self(x)
        return np.where(logs < -1e100, -np.inf, np.where(logs < np.inf, logs, np.nan))[:, None]

    def _support(self, x: Array) -> Array:
        return (self._table(x) > -np.inf).astype(float)


def prior_of(prior: Any, log_prior: Any, interval: Interval) -> Prior:
    if prior is not None and log_prior is not None:
        raise ValueError("Give prior or log_prior, not both.")
    if prior is None and log_prior is None:
        return Prior()
    what, function = ("prior", prior) if log_prior is None else ("log_prior", log_prior)
    # A SciPy distribution, or its pdf, has a logarithm that does not underflow.
    owner: Any = prior.__self__ if _is_pdf_method(prior) else prior
    curve = Curve(getattr(owner, "logpdf", function), what, interval)
    if curve.shape:
        raise ValueError(f"{what}: expected one value for each x; got shape {curve.shape}.")
    hints = [*numbers_in(function), *numbers_in(getattr(owner, "args", ()))]
    x = scan(interval.lower, interval.upper, np.array(hints))
    curve.check_defined(x, np.isnan(curve(x)), interval)
    return _located(Prior(curve, prior is None or hasattr(owner, "logpdf")), x, interval, what)


def _is_pdf_method(function: Any) -> bool:
    return hasattr(function, "__self__") and function.__name__ == "pdf"


def _located(prior: Prior, x: Array, interval: Interval, what: str) -> Prior:
    table = prior._table(x)
    if not (table > -np.inf).any():
        raise ValueError(
            f"{what}: it is zero at every point that was tried. If it is narrow, and underflows "
            "away from its peak, give log_prior."
        )
    edges = crossings(prior._support, x, (table > -np.inf).astype(float), np.array([0.5]))
    anchors = np.r_[edges, peaks(prior._table, x, table, both=False)]
    panels = graded(interval.lower, interval.upper, np.r_[anchors, x[x == 0]])
    mesh, weighed = resolved(Mesh.of(prior._table, panels), lambda rows: rows[..., -1], 1e-13)
    if weighed.stranded > 1e-9:  # improper, so it is used as it is given
        return replace(prior, marks=edges, anchors=anchors)

    def logs(panels: Any) -> Array:
        values = panels.values(prior._table, NODES)[..., 0]
        return np.where(values > -np.inf, values - weighed.log_total, -np.inf)

    marks = Cumulative.of(mesh.panels, logs).ppf(np.array([0.05, 0.95]))
    return replace(prior, log_total=weighed.log_total, marks=marks, anchors=anchors)
