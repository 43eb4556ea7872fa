"""The cones that cvxpy reduces constraints to, and how far a point is outside one or its dual."""

from itertools import groupby
from typing import Any, NamedTuple

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse

from ...core.arrays import Array


class Cones(NamedTuple):
    """A run of equal cones, laid out as Clarabel takes them. Points come one cone a row."""

    kind: str
    number: int
    size: int = 1
    powers: tuple[float, ...] = ()

    @staticmethod
    def listed(dims: Any) -> tuple["Cones", ...]:
        """From cvxpy's ``ConeDims``."""
        others: list[tuple[str, int, tuple[float, ...]]] = [
            *(("second-order", size, ()) for size in dims.soc),
            *(("semidefinite", side * (side + 1) // 2, ()) for side in dims.psd),
            *[("exponential", 3, ())] * dims.exp,
            *(("power", 3, (power, 1 - power)) for power in dims.p3d),
            *(("power", len(powers) + 1, tuple(powers)) for powers in dims.pnd),
        ]
        runs = [Cones(key[0], len([*run]), *key[1:]) for key, run in groupby(others)]
        linear = Cones("zero", dims.zero), Cones("non-negative", dims.nonneg)
        return tuple(cones for cones in (*linear, *runs) if cones.number)

    @property
    def _side(self) -> int:
        return int(np.sqrt(2 * self.size))

    @property
    def _unfolding(self) -> Any:
        """From a semidefinite cone's entries to its flattened symmetric matrix."""
        side, (i, j) = self._side, np.tril_indices(self._side)
        places = np.tile(np.arange(self.size), 2), np.r_[i * side + j, j * side + i]
        return sparse.csr_array((np.tile(np.where(i == j, 0.5, np.sqrt(0.5)), 2), places))

    @property
    def centre(self) -> Array:
        """A point deep inside both the cone and its dual."""
        match self.kind:
            case "second-order":
                return np.r_[1.0, np.zeros(self.size - 1)]
            case "semidefinite":
                return np.equal(*np.tril_indices(self._side)) * 1.0
            case "exponential":
                return np.array([-1.0, 1.0, 1.0])
            case "power":
                return np.r_[np.ones(self.size - 1), 0.0]
        return np.ones(1)

    def distance(self, points: Array, dual: bool) -> Array:
        """How much of the centre each point needs to enter the cone, or its dual."""
        match self.kind:
            case "zero":
                return abs(points[:, 0]) * (not dual)
            case "non-negative" | "second-order":
                return np.maximum(np.linalg.norm(points[:, 1:], axis=1) - points[:, 0], 0)
            case "semidefinite":
                matrices = (points @ self._unfolding).reshape(-1, self._side, self._side)
                return np.maximum(-np.linalg.eigvalsh(matrices)[:, 0], 0)
        low, high = np.full(len(points), -50.0), np.full(len(points), 50.0)
        for _ in range(12):  # bisection on its logarithm
            middle = (low + high) / 2
            inside = self._holds(points + np.exp(middle)[:, None] * self.centre, dual)
            low, high = np.where(inside, low, middle), np.where(inside, middle, high)
        return np.exp(high)

    def _holds(self, points: Array, dual: bool) -> Array:
        with np.errstate(all="ignore"):  # the logarithm of a negative number compares as false
            if self.kind == "power":
                bases = points[:, :-1] / (self.powers if dual else 1.0)
                return np.log(bases) @ self.powers >= np.log(abs(points[:, -1]))
            x, y, z = points.T
            if dual:
                x, y = x - y, -x
            return x <= y * (np.log(z) - np.log(y))

    def for_clarabel(self) -> list[Any]:
        match self.kind:
            case "zero":
                return [clarabel.ZeroConeT(self.number)]
            case "non-negative":
                return [clarabel.NonnegativeConeT(self.number)]
            case "second-order":
                return [clarabel.SecondOrderConeT(self.size)] * self.number
            case "semidefinite":
                return [clarabel.PSDTriangleConeT(self._side)] * self.number
            case "exponential":
                return [clarabel.ExponentialConeT()] * self.number
        if self.size == 3:
            return [clarabel.PowerConeT(self.powers[0])] * self.number
        return [clarabel.GenPowerConeT(self.powers, 1)] * self.number

    def for_cvxpy(self, flat: Any) -> list[Any]:
        points = cp.reshape(flat, (self.number, self.size), order="C")
        match self.kind:
            case "zero":
                return [flat == 0]
            case "non-negative":
                return [flat >= 0]
            case "second-order":
                return [cp.SOC(points[:, 0], points[:, 1:], axis=1)]
            case "semidefinite":
                shape, unfolded = (self._side, self._side), points @ self._unfolding
                return [cp.reshape(unfolded[k], shape, order="C") >> 0 for k in range(self.number)]
            case "exponential":
                return [cp.ExpCone(points[:, 0], points[:, 1], points[:, 2])]
        if self.size == 3:
            return [cp.PowCone3D(points[:, 0], points[:, 1], points[:, 2], self.powers[0])]
        powers = np.tile(np.array(self.powers)[:, None], self.number)
        return [cp.PowConeND(points[:, :-1].T, points[:, -1], powers)]
