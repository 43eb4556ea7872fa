"""A distribution function and its inverse, as a polynomial in t on each of many short panels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from ..arrays import Array
from .panels import Panels
from .quadrature import LOG_WEIGHTS, NODES, ORDER, Mesh, Score

DEEPEST = -100  # nats: a tail is accurate in relative terms down to about here
_TO_SERIES = np.linalg.inv(legendre.legvander(2 * NODES - 1, ORDER - 1))
_CHUNK = 16_384  # points whose coefficients stay in cache


@dataclass(frozen=True, eq=False)
class Cumulative:
    panels: Panels
    below: Array  # the mass below each panel, and at last 1
    density: Array  # Legendre series in s, which runs from −1 to 1 as x rises; a column a panel
    integral: Array  # of those, from −1

    @staticmethod
    def of(mesh: Mesh, score: Score, log_total: float) -> Cumulative:
        """From a mesh that resolves the density. Interpolation needs shorter panels than that."""
        panels = mesh.panels.sliced(np.array([0.25, 0.5, 0.75]))[0]
        for remaining in range(12, -1, -1):
            table = panels.values(mesh.function, NODES)
            with np.errstate(all="ignore"):
                logs = np.where(table[..., -1] > -np.inf, score(table) - log_total, -np.inf)
            logs += panels.log_slopes(NODES)
            top, floor = logs.max(axis=1), np.where(logs > -np.inf, logs, np.inf).min(axis=1)
            steep = (top > DEEPEST) & (floor < top - 4)
            if not (remaining and steep.any()):
                break
            panels = panels.split(steep)[0]
        values = np.where(panels.far[:, None] < 0, np.exp(logs)[:, ::-1], np.exp(logs))
        masses = values @ np.exp(LOG_WEIGHTS)
        below = np.r_[0, np.cumsum(masses)]
        density = _TO_SERIES @ values.T / (2 * below[-1])
        return Cumulative(panels, below / below[-1], density, legendre.legint(density, lbnd=-1))

    def cdf(self, x: Array) -> Array:
        return _in_chunks(self._cdf, x)

    def ppf(self, q: Array) -> Array:
        return _in_chunks(self._ppf, q)

    def _cdf(self, x: Array) -> Array:
        owner = self.panels.locate(x)
        panels = self.panels.take(owner)
        s = (2 * panels.coordinates(x) - 1) * np.sign(panels.far)
        within = legendre.legval(s, self.integral[:, owner], tensor=False)
        return np.clip(self.below[owner] + within, self.below[owner], self.below[owner + 1])

    def _ppf(self, q: Array) -> Array:
        owner = np.searchsorted(self.below, np.maximum(q, 1e-300)) - 1
        density, integral = self.density[:, owner], self.integral[:, owner]
        wanted, mass = q - self.below[owner], np.diff(self.below)[owner]
        s, low, high = 2 * wanted / mass - 1, np.full(len(q), -1.0), np.ones(len(q))
        for _ in range(60):  # Newton's method, kept within a bracket
            miss = legendre.legval(s, integral, tensor=False) - wanted
            is_met = abs(miss) <= 1e-14 * mass + 4e-16 * q
            if is_met.all():
                break
            low, high = np.where(miss < 0, s, low), np.where(miss > 0, s, high)
            with np.errstate(all="ignore"):
                step = s - miss / legendre.legval(s, density, tensor=False)
            s = np.where(is_met, s, np.where((low < step) & (step < high), step, (low + high) / 2))
        panels = self.panels.take(owner)
        return panels.points(((1 + s * np.sign(panels.far)) / 2)[:, None])[:, 0]


def _in_chunks(function: Callable[[Array], Array], values: Array) -> Array:
    parts = np.array_split(values, len(values) // _CHUNK + 1)
    return np.concatenate([function(part) for part in parts])
