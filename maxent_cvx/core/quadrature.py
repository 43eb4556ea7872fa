"""Adaptive Gauss–Legendre quadrature of a density, given by its logarithm, and of its moments.

A mesh covers the whole interval, out to the limits of floats. Each panel carries a rule, and a rule
on its two halves whose difference from the first is the error. A table's last column is a log
prior: −inf where the density is zero, and NaN where some column cannot be evaluated (a *lost*
node). Lost nodes are harmless only if the density has died out beside them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import legendre

from .arrays import EPS, Array
from .errors import SolveError
from .landmarks import breaks
from .panels import FARTHEST, Function, Panels

Score: TypeAlias = Callable[[Array], Array]  # from rows of a table to the log density, unnormalised

ORDER = 16
NEGLIGIBLE = 1e-15
MOST_PANELS = 6_000
_ROOTS, _WEIGHTS = legendre.leggauss(ORDER)
NODES, LOG_WEIGHTS = (1 + _ROOTS) / 2, np.log(_WEIGHTS / 2)
_ALL_NODES = np.r_[NODES, NODES / 2, (1 + NODES) / 2]
_ALL_LOG_WEIGHTS = np.r_[LOG_WEIGHTS, np.tile(LOG_WEIGHTS - np.log(2), 2)]
RULE, HALVES = slice(0, ORDER), slice(ORDER, None)


@dataclass(frozen=True, eq=False)
class Mesh:
    function: Function
    panels: Panels
    table: Array  # by panel, node and column
    active: Array  # the panels that hold the mass
    searched: Array  # for breaks

    @staticmethod
    def of(function: Function, panels: Panels, active: Array | None = None) -> Mesh:
        none = np.zeros(len(panels.far), bool)
        table = panels.values(function, _ALL_NODES)
        return Mesh(function, panels, table, ~none if active is None else active, none)

    @property
    def log_weights(self) -> Array:
        return self.panels.log_slopes(_ALL_NODES) + _ALL_LOG_WEIGHTS

    @property
    def points(self) -> Array:
        return self.panels.points(_ALL_NODES)

    def on(self, panels: Panels, parent: Array) -> Mesh:
        """On finer panels. Only the new ones are evaluated."""
        if len(parent) > MOST_PANELS:
            raise SolveError(
                f"The quadrature did not settle on {MOST_PANELS * ORDER:,} nodes: a function is "
                "too rough or too noisy where the mass lies. Smooth it, or give a larger tol."
            )
        table, new = self.table[parent], np.bincount(parent)[parent] > 1
        if new.any():
            table[new] = panels.take(new).values(self.function, _ALL_NODES)
        return Mesh(self.function, panels, table, self.active[parent], self.searched[parent])

    def split(self, which: Array) -> Mesh:
        return self.on(*self.panels.split(which))

    def with_active(self, active: Array) -> Mesh:
        return Mesh(self.function, self.panels, self.table, active, self.searched)

    def cut_at_breaks(self, which: Array, spread: Array) -> Mesh:
        fresh = which & ~self.searched
        if not fresh.any():
            return self
        found = breaks(self.function, self.panels.take(fresh), 1e-12 * spread)
        marked = Mesh(self.function, self.panels, self.table, self.active, self.searched | which)
        return marked.on(*self.panels.cut(found))


class Weighed(NamedTuple):
    """The density normalised on the active panels. Sizes count its moments, in their spreads."""

    log_total: float
    mean: Array  # by column
    spread: Array  # the mean absolute deviation
    mass: Array  # by panel
    size: Array
    error: Array
    extent: Array  # the greatest deviation of any column but the prior
    stranded: float  # the greatest size of a node beyond which nothing can be evaluated
    edge: float  # where that node is


def weigh(mesh: Mesh, score: Score) -> Weighed:
    lost = np.isnan(mesh.table[..., -1])
    usable = mesh.table[..., -1] > -np.inf
    table = np.where(usable[..., None], mesh.table, 0.0)
    with np.errstate(all="ignore"):
        logs = np.where(usable, score(table) + mesh.log_weights, -np.inf)
        held = logs[mesh.active]
        top = held.max()
        p = np.exp(held - top)
        # The two rules are averaged until they agree, as either may miss a peak altogether.
        share = np.where(np.arange(3 * ORDER) < ORDER, 1e-30, 1.0)
        total = (p * share).sum()
        p, rows = (p * share / total).ravel(), table[mesh.active].reshape(p.size, -1)
        mean = p @ rows
        spread = p @ abs(rows - mean) + 1e-4 * abs(mean) + 1e-190
        spread[-1] += 1
        log_total = float(top + np.log(total))
        p = np.exp(np.minimum(logs - log_total, 200))
        deviations = np.where(usable[..., None], (table - mean) / spread, 0.0)
        terms = p[..., None] * np.concatenate([np.ones((*p.shape, 1)), deviations], axis=-1)
        error = abs(terms[:, RULE].sum(axis=1) - terms[:, HALVES].sum(axis=1)).max(axis=1)
        sizes = abs(terms).max(axis=-1)
    stranded, edge = _stranded(mesh, lost, sizes)
    return Weighed(
        log_total,
        mean,
        spread,
        p[:, HALVES].sum(axis=1),
        sizes.sum(axis=1) / 2,
        np.nan_to_num(error, nan=np.inf),
        abs(deviations[..., :-1]).max(axis=(1, 2), initial=1.0),
        stranded,
        edge,
    )


def _stranded(mesh: Mesh, lost: Array, sizes: Array) -> tuple[float, float]:
    backward = mesh.panels.far[:, None] < 0
    lost, sizes, x = (
        np.where(backward, part[:, HALVES][:, ::-1], part[:, HALVES]).ravel()
        for part in (lost, sizes, mesh.points)
    )
    open_ends = abs(mesh.panels.far[[0, -1]]) == FARTHEST
    beside = np.r_[open_ends[0], lost[:-1]] | np.r_[lost[1:], open_ends[1]]
    worst = np.argmax(np.where(beside, sizes, -1))
    return float(sizes[worst] * beside[worst]), float(x[worst])


def rounding(weighed: Weighed, w: Array) -> float:
    """The relative noise that the features' own rounding leaves in the density."""
    sizes = (abs(weighed.mean) + weighed.spread)[: len(w)]
    return float(4 * EPS * (8 + abs(w) @ sizes + abs(weighed.mean[-1])))


def resolved(mesh: Mesh, score: Score, aim: float) -> tuple[Mesh, Weighed]:
    """Refined for one fixed density. Its integrals converge only if little is ``stranded``."""
    mesh = mesh.with_active(np.ones(len(mesh.active), bool))
    for _ in range(100):
        weighed, count = weigh(mesh, score), len(mesh.active)
        if weighed.stranded > 1e-3 or not np.isfinite(weighed.log_total):
            break
        if (weighed.error > aim).any():
            mesh = mesh.split(weighed.error > aim)
        if len(mesh.active) == count:
            mesh = mesh.cut_at_breaks(weighed.size > NEGLIGIBLE, weighed.spread)
        if len(mesh.active) == count:
            break
    weighed = weigh(mesh, score)
    # A panel that can be split no more is at an end, where the integral has not converged.
    if (worst := weighed.error.max()) > max(aim, weighed.stranded):
        edge = mesh.panels.anchor[weighed.error.argmax()]
        weighed = weighed._replace(stranded=float(worst), edge=float(edge))
    return mesh, weighed
