"""Five ways to hold B ≈ H + diag(softness + damping): each multiplies by it and solves with it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from ..core.iterative import conjugate_gradients


class Curvature(Protocol):
    def times(self, v: Array) -> Array: ...

    def solve(self, free: Array, rhs: Array) -> Array:
        """The d with ``(B d)[free] = rhs[free]`` that is zero elsewhere."""


@dataclass(eq=False)
class Dense:
    """B as a matrix, with the Cholesky factor of the free set that was last used."""

    matrix: Array
    floor: Array  # for a diagonal entry that has underflowed
    least_pivot: float = 1.0
    _factor: tuple[bytes, Array, Array, Array] | None = field(default=None, repr=False)

    def times(self, v: Array) -> Array:
        return self.matrix @ v

    def solve(self, free: Array, rhs: Array) -> Array:
        if self._factor is None or self._factor[0] != free.tobytes():
            self._factor = (free.tobytes(), *self._factored(free.nonzero()[0]))
        _, index, unit, triangle = self._factor
        result = np.zeros(rhs.shape)
        if len(index):
            scaled = linalg.lapack.dpotrs(triangle, (rhs[index].T / unit).T, lower=True)[0]
            result[index] = (scaled.T / unit).T
        return result

    def _factored(self, index: Array) -> tuple[Array, Array, Array]:
        part = self.matrix if len(index) == len(self.matrix) else self.matrix[index][:, index]
        diagonal = part.diagonal()
        unit = np.sqrt(np.where(diagonal > 1e-305, diagonal, self.floor[index]))
        scaled = part / unit / unit[:, None]
        for ridge in (1e-13, 1e-10, 1e-7, 1e-4, 1.0, len(index)):
            scaled.flat[:: len(scaled) + 1] = 1 + ridge
            triangle, failed = linalg.lapack.dpotrf(scaled.T, lower=True, clean=False)
            if not failed:
                break
        pivot = float(triangle.diagonal().min(initial=1.0)) ** 2
        self.least_pivot = pivot if ridge < 1e-12 else 0.0
        return index, unit, triangle


@dataclass(frozen=True, eq=False)
class Root:
    """B = RᵀR, for features so nearly dependent that B itself would lose half their digits."""

    root: Array
    floor: Array
    noise: Array  # the rounding error of each right-hand side

    def times(self, v: Array) -> Array:
        return self.root.T @ (self.root @ v)

    def solve(self, free: Array, rhs: Array) -> Array:
        result = np.zeros(len(rhs))
        if free.any():
            part = self.root[:, free]
            unit = np.linalg.norm(part, axis=0)
            unit = np.where(unit > 1e-150, unit, np.sqrt(self.floor[free]))
            _, values, axes = linalg.svd(part / unit, full_matrices=False, lapack_driver="gesvd")
            along = axes @ (rhs[free] / unit)
            # Rounding error over a vanishing curvature would be an enormous, meaningless step.
            along[(values < 1e-10) & (abs(along) <= abs(axes) @ (self.noise[free] / unit))] = 0
            result[free] = axes.T @ (along / (values**2 + 1e-26)) / unit
        return result


@dataclass(frozen=True, eq=False)
class Updated:
    """A dense B corrected by BFGS updates: ``B + U·diag(signs)·Uᵀ``, solved by Woodbury."""

    base: Dense
    vectors: Array
    signs: Array

    @staticmethod
    def of(base: Dense) -> "Updated":
        return Updated(base, np.zeros((len(base.matrix), 0)), np.zeros(0))

    def after(self, step: Array, change: Array) -> "Updated":
        """Given that ``step`` changed the gradient by ``change``."""
        expected = self.times(step)
        seen, predicted = step @ change, step @ expected
        if not (predicted > 0 and 1e-3 < seen / predicted < 1e3):
            return self
        new = [change / np.sqrt(seen), expected / np.sqrt(predicted)]
        return Updated(self.base, np.column_stack([self.vectors, *new]), np.r_[self.signs, 1, -1])

    def times(self, v: Array) -> Array:
        return self.base.times(v) + self.vectors @ (self.signs * (v @ self.vectors))

    def solve(self, free: Array, rhs: Array) -> Array:
        if not len(self.signs):
            return self.base.solve(free, rhs)
        solved = self.base.solve(free, np.column_stack([rhs, self.vectors]))
        products = self.vectors.T @ solved
        mix = linalg.lapack.dgesv(np.diag(self.signs) + products[:, 1:], products[:, 0])[2]
        return solved[:, 0] - solved[:, 1:] @ mix


@dataclass(frozen=True, eq=False)
class Partial:
    """B on a working set of the weights, outside which none moves."""

    base: Curvature
    among: Array

    def times(self, v: Array) -> Array:
        return spread(self.base.times(v[self.among]), self.among)

    def solve(self, free: Array, rhs: Array) -> Array:
        return spread(self.base.solve(free[self.among], rhs[self.among]), self.among)


def spread(values: Array, among: Array) -> Array:
    """The values where the mask is set, and zero elsewhere."""
    result = np.zeros(len(among), values.dtype)
    result[among] = values
    return result


@dataclass(frozen=True, eq=False)
class MatrixFree:
    """B as a product, solved roughly by preconditioned conjugate gradients."""

    product: Callable[[Array], Array]
    ridge: Array
    precondition: Callable[[Array, Array], Array]  # from the free set and a residual
    accuracy: float  # the share of the residual that may remain
    most: int  # iterations

    def times(self, v: Array) -> Array:
        return self.product(v) + self.ridge * v

    def solve(self, free: Array, rhs: Array) -> Array:
        smooth = partial(self.precondition, free)
        return conjugate_gradients(self.times, smooth, rhs, self.accuracy, self.most)[0]
