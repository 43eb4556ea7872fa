"""The declared constraints and the raw ones in one system, on the cells that can carry mass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ...core.program import Program
from ..conic import Primal
from ..presolve import Cells, Undo, conditioned
from .compiled import Compiled, Raw
from .system import Point, System


@dataclass(frozen=True, eq=False)
class Joint:
    primal: Primal
    undo: Undo
    declared: Compiled
    raw: Compiled

    @staticmethod
    def of(program: Program, raw: Raw) -> "Joint":
        cells, undo = conditioned(program)
        primal = Primal.of(cells)
        declared = Compiled.of(
            primal.p, primal.constraints, np.ones(primal.p.size, bool), len(cells.group_mass)
        )
        return Joint(primal, undo, declared, raw.compiled(cells.kept))

    @property
    def cells(self) -> Cells:
        return self.primal.cells

    @cached_property
    def system(self) -> System:
        """The raw rows and auxiliaries come first."""
        return self.raw.system.joined(self.declared.system)

    def raw_part(self, point: Point, p: Array) -> Point:
        """These probabilities, with the point's raw auxiliaries and multipliers."""
        rows, columns = self.raw.system.A.shape
        return Point(np.r_[p, point.x[len(p) : columns]], point.y[:rows])

    def weights(self, y: Array) -> Array:
        self.declared.set_duals(y[len(self.raw.system.b) :])
        return self.undo(self.primal.weights(), np.zeros(1))[0]

    def tilt(self, y: Array) -> Array:
        """t in ``P ∝ prior·exp(w·f + t)``, on every cell."""
        system = self.raw.system
        return self.cells.spread(-system.price(y[: len(system.b)]) / self.cells.mass)
