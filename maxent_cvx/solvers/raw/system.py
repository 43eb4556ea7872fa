"""Convex constraints in standard form:  b − A x ∈ K,  with multipliers y in the dual cone K*.

The first columns of x are probabilities and the rest are auxiliary. In this form any constraint
can be rescaled, stacked with others, and checked with a few products and no solver.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from ...core.arrays import EPS, Array, Table, scale_rows
from .cones import Cones

# Clarabel goes on while it can gain digits. What it reached is measured afterwards.
EXHAUSTIVE = {
    "verbose": False,
    "time_limit": 60.0,
    "max_step_fraction": 0.7,  # long steps stall early on curved cones
    "tol_gap_abs": 1e-15,
    "tol_gap_rel": 1e-15,
    "tol_feas": 1e-13,
    "static_regularization_constant": 1e-10,
    "iterative_refinement_reltol": 1e-15,
    "iterative_refinement_abstol": 1e-15,
    "chordal_decomposition_enable": False,
    "max_threads": 1,
}


class Point(NamedTuple):
    x: Array
    y: Array


@dataclass(frozen=True, eq=False)
class System:
    A: Table
    b: Array
    cones: tuple[Cones, ...]
    width: int  # how many columns are probabilities
    unit: float  # the size of a typical probability; that of an auxiliary is one

    @property
    def auxiliaries(self) -> int:
        return self.A.shape[1] - self.width

    @property
    def typical(self) -> Array:
        return np.r_[np.full(self.width, self.unit), np.ones(self.auxiliaries)]

    def _runs(self) -> Iterator[tuple[Cones, slice]]:
        start = 0
        for cones in self.cones:
            yield cones, slice(start, start := start + cones.number * cones.size)

    @cached_property
    def cone_of_row(self) -> Array:
        sizes = np.repeat([c.size for c in self.cones], [c.number for c in self.cones]).astype(int)
        return np.repeat(np.arange(len(sizes)), sizes)

    def rows_of(self, kind: str) -> Array:
        kinds = np.array([c.kind == kind for c in self.cones], bool)
        return np.repeat(kinds, [c.number * c.size for c in self.cones])

    def greatest_in_cone(self, by_row: Array) -> Array:
        greatest = np.zeros(len(by_row))
        np.maximum.at(greatest, self.cone_of_row, by_row)
        return greatest[self.cone_of_row]

    def row_units(self) -> Array:
        terms = greatest(self.A @ sparse.diags_array(self.typical), 1)
        size = self.greatest_in_cone(np.maximum(terms, abs(self.b)))
        return 1 / np.where(size > 0, size, 1.0)

    def lifted(self, rows: Array) -> "System":
        """With these rows, which are linear, made true of every x."""
        A = scale_rows(self.A, 1.0 * ~rows)
        return replace(self, A=A, b=np.where(rows, 1.0 * ~self.rows_of("zero"), self.b))

    def on(self, kept: Array, groups: int) -> "System":
        """With only these probabilities; the others are zero."""
        columns = np.flatnonzero(np.r_[kept, np.ones(self.auxiliaries, bool)])
        A = self.A[:, columns]
        # A row such as 0 ≤ 0 would take any multiplier.
        idle = (greatest(A, 1) == 0) & (self.b >= 0) & self.rows_of("non-negative")
        return replace(self, A=A, width=int(kept.sum()), unit=groups / kept.sum()).lifted(idle)

    def joined(self, other: "System") -> "System":
        """Both sets of constraints on the same probabilities, each with its own auxiliaries."""
        shared = sparse.vstack([each.A[:, : self.width] for each in (self, other)])
        own = sparse.block_diag([each.A[:, self.width :] for each in (self, other)])
        A = sparse.csr_array(sparse.hstack([shared, own]))
        return replace(self, A=A, b=np.r_[self.b, other.b], cones=self.cones + other.cones)

    def by_cone(self, slack: Any) -> list[Any]:
        """The cvxpy constraints that put an expression in K."""
        return [each for cones, rows in self._runs() for each in cones.for_cvxpy(slack[rows])]

    def centre(self) -> Array:
        return np.concatenate([np.tile(cones.centre, cones.number) for cones in self.cones])

    def _distances(self, points: Array, dual: bool) -> Array:
        runs = [c.distance(points[rows].reshape(c.number, -1), dual) for c, rows in self._runs()]
        return np.concatenate([np.zeros(0), *runs])[self.cone_of_row]

    def violation(self, x: Array) -> float:
        """How far x is from the set, beside the terms of each row where those exceed one."""
        size = self.greatest_in_cone(np.maximum(abs(self.A) @ abs(x), 1))
        return float(np.max(self._distances(self.b - self.A @ x, False) / size, initial=0))

    def price(self, y: Array) -> Array:
        """What the multipliers charge for each probability."""
        return (y @ self.A)[: self.width]

    def dual_violation(self, y: Array) -> float:
        """Multipliers must lie in K* and charge nothing for an auxiliary."""
        errors = np.r_[self._distances(y, True), abs(y @ self.A)[self.width :]]
        return float(np.max(errors, initial=0))

    def complementarity(self, x: Array, y: Array) -> float:
        """The constraints' part of the duality gap, summed without cancellation between cones."""
        by_cone = np.bincount(self.cone_of_row, y * (self.b - self.A @ x))
        return float(abs(by_cone).sum() + abs(y @ self.A * x)[self.width :].sum())

    def rounding(self, x: Array, y: Array) -> float:
        """What float64 leaves uncertain in the complementarity."""
        return 16 * EPS * float(abs(y) @ (abs(self.A) @ abs(x) + abs(self.b)))

    def minimise(self, cost: Array, curvature: Any = 0.0) -> Point:
        """Clarabel's last iterate for ``cost·x + curvature·x² / 2``, whatever its status."""
        settings, rows = clarabel.DefaultSettings(), self.row_units()
        for name, value in EXHAUSTIVE.items():
            setattr(settings, name, value)
        columns = sparse.diags_array(self.typical)
        P = sparse.csc_matrix(sparse.diags_array(self.typical**2 * curvature))
        A = sparse.csc_matrix(scale_rows(self.A, rows) @ columns)
        A.eliminate_zeros()
        cones = [cone for run in self.cones for cone in run.for_clarabel()]
        found = clarabel.DefaultSolver(P, columns @ cost, A, self.b * rows, cones, settings).solve()
        return Point(columns @ np.nan_to_num(found.x), np.nan_to_num(found.z) * rows)


def greatest(table: Table, axis: int) -> Array:
    entries, result = sparse.coo_array(table), np.zeros(table.shape[1 - axis])
    np.maximum.at(result, entries.coords[1 - axis], abs(entries.data))
    return result
