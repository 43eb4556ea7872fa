"""Pieces of the real line, each with a coordinate t in [0, 1] in which integrands are smooth.

A point is ``anchor + offset``, and the two are kept apart, for a density may have mass closer to an
anchor than floats can tell. A panel that touches its anchor is linear in t. On any other the offset
is exponential in t, which makes every power of the distance smooth: a singular end, a heavy tail.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays import Array

Function: TypeAlias = Callable[[Array], Array]  # from n points to a table of n rows

NEAREST, FARTHEST = 1e-300, 1e300
OCTAVES = np.r_[0, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128:2048:64]


class Panels(NamedTuple):
    """In order along the line. Offsets run from ``near`` the anchor to ``far`` from it."""

    anchor: Array
    near: Array
    far: Array
    dive: Array  # by how many octaves a panel that touches its anchor shrinks when it is split

    def take(self, which: Array) -> Panels:
        return Panels(*(field[which] for field in self))

    @property
    def ends(self) -> Array:
        """The lower and the upper end of each, in two columns."""
        return self.anchor[:, None] + np.sort(np.c_[self.near, self.far])

    @property
    def middles(self) -> Array:
        return self.points(np.array([0.5]))[:, 0]

    @property
    def tips(self) -> Array:
        """The offset of the nearest point to the anchor that a function can be asked about."""
        beside = abs(np.nextafter(self.anchor, np.copysign(np.inf, self.far)) - self.anchor)
        return np.copysign(np.maximum(beside, NEAREST), self.far)

    def _scales(self) -> tuple[Array, Array, Array]:
        is_linear = self.near == 0
        base = np.where(is_linear, self.far, self.near)
        rate = np.where(is_linear, 1.0, np.log1p((self.far - base) / base))
        return is_linear[:, None], base[:, None], rate[:, None]

    def offsets(self, t: Array) -> Array:
        is_linear, base, rate = self._scales()
        return base * np.where(is_linear, t, np.exp(rate * t))

    def log_slopes(self, t: Array) -> Array:
        """``log |dx/dt|``."""
        is_linear, base, rate = self._scales()
        with np.errstate(divide="ignore"):
            return np.log(abs(base)) + np.log(rate) + np.where(is_linear, 0.0, rate * t)

    def coordinates(self, x: Array) -> Array:
        """The t of one point in each panel."""
        is_linear, base, rate = (column[:, 0] for column in self._scales())
        with np.errstate(all="ignore"):
            ratio = (x - self.anchor) / base
            return np.clip(np.nan_to_num(np.where(is_linear, ratio, np.log(ratio) / rate)), 0, 1)

    def points(self, t: Array) -> Array:
        return self.anchor[:, None] + self.offsets(t)

    def values(self, function: Function, t: Array) -> Array:
        """The function by panel, t and column, at points that need not be floats.

        Between two floats, or between an anchor and the nearest, it is taken as linear in the
        logarithm of the offset. That is exact for ``log(1 − x)``, however close x is to 1.
        """
        offsets = self.offsets(t)
        anchor, offset = np.repeat(self.anchor, offsets.shape[1]), offsets.ravel()
        away = np.copysign(np.inf, offset)
        x = anchor + offset
        x = np.where(x == anchor, np.nextafter(anchor, away), x)
        moved = np.flatnonzero(abs(x - anchor - offset) > 1e-13 * abs(offset))
        anchor, offset, first = anchor[moved], offset[moved], x[moved]
        second = np.nextafter(first, away[moved])
        table, beside = np.split(function(np.r_[x, second]), [len(x)])
        with np.errstate(all="ignore"):
            share = np.log(offset / (first - anchor)) / np.log1p(
                (second - first) / (first - anchor)
            )
            change = (beside - table[moved]) * share[:, None]
            table[moved] += np.where(np.isfinite(change), change, 0.0)
        return table.reshape(*offsets.shape, table.shape[1])

    def divided(self, owner: Array, offsets: Array) -> tuple[Panels, Array]:
        """With each owner cut at its offset; and the panel that each new one was part of."""
        side = np.sign(self.far)
        along = offsets * side[owner]
        inside = (along > np.maximum(abs(self.near[owner]), NEAREST)) & (
            along < abs(self.far[owner])
        )
        parent = np.r_[np.arange(len(side)), owner[inside]]
        start = np.r_[np.minimum(self.near, self.far), offsets[inside]]
        order = np.lexsort((start, parent))
        parent, start = parent[order], start[order]
        is_last = np.r_[parent[1:] != parent[:-1], True]
        stop = np.where(is_last, np.maximum(self.near, self.far)[parent], np.roll(start, -1))
        near, far = np.where(side[parent] > 0, [start, stop], [stop, start])
        panels = Panels(self.anchor[parent], near, far, self.dive[parent])
        return panels.take(start < stop), parent[start < stop]

    def sliced(self, t: Array) -> tuple[Panels, Array]:
        """With every panel cut at the same coordinates."""
        return self.divided(np.repeat(np.arange(len(self.far)), len(t)), self.offsets(t).ravel())

    def split(self, which: Array) -> tuple[Panels, Array]:
        """Halved in t. At an anchor each cut goes twice as deep as the last."""
        deep = np.maximum(abs(self.far) * 2.0**-self.dive, 2 * NEAREST) * np.sign(self.far)
        cuts = np.where(self.near == 0, deep, self.offsets(np.array([0.5]))[:, 0])
        deeper = self._replace(dive=np.where(which, np.minimum(2 * self.dive, 128), self.dive))
        return deeper.divided(np.flatnonzero(which), cuts[which])

    def locate(self, x: Array) -> Array:
        """The panel that holds each point."""
        return np.minimum(np.searchsorted(self.ends[:, 1], x), len(self.far) - 1)

    def cut(self, x: Array) -> tuple[Panels, Array]:
        owner = self.locate(x)
        return self.divided(owner, x - self.anchor[owner])


def graded(lower: float, upper: float, anchors: Array) -> Panels:
    """Panels over the whole interval, which widen away from anchors, zero and finite ends."""
    ends = np.array([end for end in (lower, upper) if np.isfinite(end)])
    anchors = np.r_[anchors, 0.0]
    anchors = anchors[(lower < anchors) & (anchors < upper)]
    # Where floats are few between a point and an end, only the end can anchor them.
    is_crowded = (abs(anchors[:, None] - ends) < 1e-8 * abs(ends)).any(axis=1)
    spots = np.unique(np.r_[anchors[~is_crowded], ends])
    halves = np.diff(spots) / 2
    before = np.r_[FARTHEST if lower == -np.inf else 0.0, halves]
    after = np.r_[halves, FARTHEST if upper == np.inf else 0.0]
    firsts = np.minimum(np.r_[np.inf, halves], np.r_[halves, np.inf])
    if len(spots) == 1:
        firsts = np.maximum(abs(spots), 1.0)
    rows = []
    for spot, first, *reaches in zip(spots, firsts, before, after, strict=True):
        for side, reach in zip((-1, 1), reaches, strict=True):
            if reach > 0:
                octaves = OCTAVES[OCTAVES < np.log2(reach) - np.log2(first) - 1]
                edges = side * np.r_[0, np.ldexp(first, octaves), reach]
                rows.append(np.c_[np.full(len(edges) - 1, spot), edges[:-1], edges[1:]][::side])
    anchor, near, far = np.concatenate(rows).T
    return Panels(anchor, near, far, np.full(len(far), 2)).cut(anchors[is_crowded])[0]
