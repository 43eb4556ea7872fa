"""The active part of a mesh, where the mass is sought, and how it grows while a tail rises."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .quadrature import NEGLIGIBLE, Mesh, Score, Weighed, weigh

GROWTH = 256  # of the features, from one window to the next
ESCAPED = 1e12  # their growth in all, past which mass at the window's edge has gone for good


class Reach(NamedTuple):
    """How far the active panels go, in x and in each feature."""

    width: float
    swings: Array

    @staticmethod
    def of(mesh: Mesh) -> Reach:
        rows = mesh.table[mesh.active[:, None] & mesh.usable][:, :-1]
        return Reach(float(np.ptp(mesh.panels.ends[mesh.active])), np.ptp(rows, axis=0))

    def has_escaped(self, origin: Reach) -> bool:
        grown = (self.swings > ESCAPED * origin.swings) & (origin.swings > 0)
        return self.width > origin.width * (1e3 if grown.any() else 1e60)


def widened(mesh: Mesh, score: Score, weighed: Weighed, growths: int) -> Mesh:
    """With more panels active, but not so many more that Newton's method loses its way."""
    limit = GROWTH * weighed.extent[mesh.active].max()
    ends = mesh.panels.ends[mesh.active]
    low, high = float(ends.min()), float(ends.max())
    margin = (high - low) * 2.0 ** (8 << min(growths, 6))
    for splits in range(8):
        ends, matters = mesh.panels.ends, weighed.size > NEGLIGIBLE
        is_near = (weighed.extent <= limit) & (low - margin <= ends[:, 0])
        allowed = mesh.active | (is_near & (ends[:, 1] <= high + margin))
        run = np.cumsum(~allowed)
        active = allowed & np.isin(run, run[mesh.active])
        frontier = ~active & matters & (np.r_[active[1:], False] | np.r_[False, active[:-1]])
        if not frontier.any() or (splits > 1 and (active & ~mesh.active & matters).any()):
            break
        if splits < 7:
            mesh = mesh.split(frontier)
            weighed = weigh(mesh, score)
    if (active == mesh.active).all():  # a feature leaps, or the mass lies beyond a gap
        active = active | (frontier if frontier.any() else matters)
    return mesh.with_active(active)
