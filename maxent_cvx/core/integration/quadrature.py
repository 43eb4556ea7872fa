"""Adaptive Gauss–Legendre quadrature of a density, given by its logarithm, and of its moments.

A mesh covers the whole interval, out to the limits of floats. Each panel carries a rule, and a rule
on its two halves whose difference from the first is the error. A table's last column is a log
prior: −inf where the density is zero, and NaN where some column cannot be evaluated (a *lost*
node). Lost nodes are harmless only if the density has died out beside them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import legendre

from ..arrays import EPS, Array
from ..errors import SolveError
from .landmarks import breaks
from .panels import FARTHEST, Function, Panels

Score: TypeAlias = Callable[[Array], Array]  # from rows of a table to the log density, unnormalised

ORDER = 16
NEGLIGIBLE = 1e-15
LARGEST = 1e100  # beyond this a value counts as having overflowed
MOST_PANELS = 6_000
_ROOTS, _WEIGHTS = legendre.leggauss(ORDER)
NODES, LOG_WEIGHTS = (1 + _ROOTS) / 2, np.log(_WEIGHTS / 2)
_ALL_NODES = np.r_[NODES, NODES / 2, (1 + NODES) / 2]
_ALL_LOG_WEIGHTS = np.r_[LOG_WEIGHTS, np.tile(LOG_WEIGHTS - np.log(2), 2)]
RULE, HALVES = slice(0, ORDER), slice(ORDER, None)


def guarded(table: Array) -> Array:
    """With the last column NaN wherever the density is not zero and a value is unusable."""
    is_zero, is_usable = table[:, -1] <= -LARGEST, (abs(table) < LARGEST).all(axis=1)
    table[:, -1] = np.where(is_zero, -np.inf, np.where(is_usable, table[:, -1], np.nan))
    return table


def last_column(table: Array) -> Array:
    return table[..., -1]


@dataclass(frozen=True, eq=False)
class Mesh:
    function: Function
    panels: Panels
    table: Array  # by panel, node and column
    tips: Array  # by panel and column: the table beside its anchor
    active: Array  # the panels that hold the mass
    searched: Array  # for breaks

    @staticmethod
    def of(function: Function, panels: Panels, active: Array | None = None) -> Mesh:
        none = np.zeros(len(panels.far), bool)
        table = panels.values(function, _ALL_NODES)
        tips = function(panels.anchor + panels.tips)
        return Mesh(function, panels, table, tips, ~none if active is None else active, none)

    @property
    def log_weights(self) -> Array:
        return self.panels.log_slopes(_ALL_NODES) + _ALL_LOG_WEIGHTS

    @property
    def points(self) -> Array:
        return self.panels.points(_ALL_NODES)

    @property
    def usable(self) -> Array:
        return self.table[..., -1] > -np.inf

    def values(self, function: Function) -> Array:
        """Another function's table on the same nodes."""
        return self.panels.values(function, _ALL_NODES)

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
        inherited = (field[parent] for field in (self.tips, self.active, self.searched))
        return Mesh(self.function, panels, table, *inherited)

    def split(self, which: Array) -> Mesh:
        return self.on(*self.panels.split(which))

    def with_active(self, active: Array) -> Mesh:
        return replace(self, active=active)

    def cut_at_breaks(self, which: Array, spread: Array) -> Mesh:
        fresh = which & ~self.searched
        if not fresh.any():
            return self
        found = breaks(self.function, self.panels.take(fresh), 1e-12 * spread)
        marked = replace(self, searched=self.searched | which)
        return marked.on(*self.panels.cut(found))


class Weighed(NamedTuple):
    """The density normalised on the active panels. Sizes count its moments, in their spreads."""

    log_total: float
    mean: Array  # by column
    spread: Array  # the mean absolute deviation
    size: Array  # by panel
    error: Array
    extent: Array  # the greatest deviation of any column but the prior
    stranded: float  # the greatest size of a node beyond which nothing can be evaluated
    edge: float  # where that node is


def weigh(mesh: Mesh, score: Score) -> Weighed:
    lost, usable = np.isnan(mesh.table[..., -1]), mesh.usable
    table = np.where(usable[..., None], mesh.table, 0.0)
    with np.errstate(all="ignore"):
        heights = np.where(usable, score(table), -np.inf)
        logs = heights + mesh.log_weights
        held = logs[mesh.active]
        top = held.max()
        p = np.exp(held - top)
        # The halves give the answer. The whole panels count only if the halves miss everything.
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
        tips = np.where(mesh.tips[:, -1] > -np.inf, score(mesh.tips), -np.inf)
        spikes = _spikes(mesh.panels, heights - log_total, tips - log_total)
    stranded, edge = _stranded(mesh, lost, sizes)
    size = sizes.sum(axis=1) / 2
    unseen = spikes + _spills(mesh.panels, heights, size)
    return Weighed(
        log_total,
        mean,
        spread,
        size + unseen,
        np.nan_to_num(error, nan=np.inf) + unseen,
        abs(deviations[..., :-1]).max(axis=(1, 2), initial=1.0),
        stranded,
        edge,
    )


def _spikes(panels: Panels, heights: Array, tips: Array) -> Array:
    """The most mass that a peak at an anchor could have before its panel's first node.

    A power of the distance, which the nodes do see, is no such peak.
    """
    first, second = heights[:, ORDER], heights[:, ORDER + 1]
    gaps = np.log(abs(panels.far) * _ALL_NODES[ORDER])
    power = (first - second) / np.log(NODES[1] / NODES[0])
    rise = np.where((power > 0) & (power < 2), 1.1 * power, 0) * (gaps - np.log(abs(panels.tips)))
    is_peak = (panels.near == 0) & (first > -np.inf) & (tips > first + abs(rise) + 5)
    return np.where(is_peak, np.exp(np.minimum(tips + gaps, 0)), 0.0)


def _spills(panels: Panels, heights: Array, size: Array) -> Array:
    """The size of a neighbour whose mass may spill into a panel and die out before its first node.

    Both rules would agree that nothing is there. A true jump is cleared once the node is close.
    """
    outer, is_backward = [ORDER, -1], panels.far[:, None] < 0
    gaps = abs(panels.offsets(_ALL_NODES[outer]) - np.c_[panels.near, panels.far])
    gaps, heights = (np.where(is_backward, v[:, ::-1], v) for v in (gaps, heights[:, outer]))
    widths, result = abs(panels.far - panels.near), np.zeros(len(size))
    for side, own, other in ((0, np.s_[1:], np.s_[:-1]), (1, np.s_[:-1], np.s_[1:])):
        height = heights[own, side]
        is_cliff = (height > -np.inf) & (height + 5 < heights[other, 1 - side])
        result[own] += np.where(is_cliff & (32 * gaps[own, side] > widths[other]), size[other], 0)
    return result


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
    allowed = aim
    for _ in range(100):
        weighed, count = weigh(mesh, score), len(mesh.active)
        if weighed.stranded > 1e-3 or not np.isfinite(weighed.log_total):
            break
        # Noise in the function shows as panels that multiply, and no splitting removes it.
        patience = float(np.clip((count / 400) ** 4, 1, 1e3))
        allowed = max(aim * patience, min(rounding(weighed, np.zeros(0)), 1e-6))
        mesh = mesh.split(weighed.error > allowed)
        if len(mesh.active) == count:
            mesh = mesh.cut_at_breaks(weighed.size > NEGLIGIBLE, weighed.spread)
        if len(mesh.active) == count:
            break
    weighed = weigh(mesh, score)
    # A panel that can be split no more is at an end, where the integral has not converged.
    if (worst := weighed.error.max()) > max(allowed, weighed.stranded):
        edge = mesh.panels.anchor[weighed.error.argmax()]
        weighed = weighed._replace(stranded=float(worst), edge=float(edge))
    return mesh, weighed
