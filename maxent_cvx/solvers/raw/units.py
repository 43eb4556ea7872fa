"""A system in units where its numbers are near one, whatever units the user wrote it in.

Each change of rows maps K onto itself, so the set is the same, and multipliers map back by the
transpose.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Array, Table, ratio, scale_rows
from .cones import Cones
from .system import Point, System, greatest


class Units(NamedTuple):
    rows: tuple[Table, ...]  # applied one by one: their product would round away a small part
    columns: Array

    def back(self, point: Point) -> Point:
        y = point.y
        for change in reversed(self.rows):
            y = y @ change
        return Point(point.x * self.columns, y)


def standardised(system: System) -> tuple[System, Units]:
    """Rows and auxiliaries are scaled, and two kinds of cone are balanced at a typical point.

    cvxpy writes x² ≤ t as x² ≤ u·v with u = 1 and v = t, in a cone whose first two rows are u + v
    and u − v. It writes x ≤ log p as x ≤ u·log(v / u), with u = 1 and v = p. Solvers lose the
    digits of the smaller of u and v, so the two are brought to one size.
    """
    system = _centred(system)
    scaled, units = _equilibrated(system, ())
    squares, logs = _squares(system), np.flatnonzero(system.rows_of("exponential"))[1::3]
    u, rows = np.r_[squares, logs], len(system.b)
    mixing, growth = _mixing(squares, rows), np.zeros(len(u))
    sides = _changed(system, mixing)
    for _ in range(3 if len(squares) else min(len(logs), 1)):
        x = _inner_point(scaled)
        if scaled.violation(x) > 1e-6:
            break
        sizes = np.log(np.maximum(abs(sides.b - sides.A @ (x * units.columns)), 1e-300))
        wanted = np.clip(sizes[u] - sizes[u + 1], growth - 36, growth + 36)
        wanted[len(squares) :] = wanted[len(squares) :].clip(-15, 15)
        if (abs(wanted - growth) < 2).all():
            break
        growth = wanted
        scaled, units = _equilibrated(
            system, (mixing, _balancing(squares, logs, growth, rows), mixing)
        )
    return scaled, units


def _centred(system: System) -> System:
    """In a distribution Σp = 1, so a row such as ``timestamps @ p`` can shed its offset."""
    width, A = system.width, system.A
    full = np.flatnonzero(np.diff(A[:, :width].indptr) == width)
    if round(width * system.unit) > 1 or not len(full):
        return system
    table, offset = A[full][:, :width].toarray(), np.zeros((len(system.b), 1))
    spread, middle = np.ptp(table, axis=1), np.median(table, axis=1)
    offset[full, 0] = middle * ((1e-15 * abs(middle) < spread) & (spread < 1e-4 * abs(middle)))
    total = np.arange(A.shape[1])[None] < width
    shift = sparse.csr_array(offset) @ sparse.csr_array(1.0 * total)
    return replace(system, A=A - shift, b=system.b - offset[:, 0])


def _balancing(squares: Array, logs: Array, growth: Array, rows: int) -> Table:
    """Multiplies each v / u by ``exp(growth)``. The arrays give the row of each u."""
    of_squares, of_logs = np.split(growth, [len(squares)])
    diagonal, above = np.zeros(rows), np.zeros(rows - 1)
    diagonal[squares], diagonal[squares + 1] = -of_squares / 2, of_squares / 2
    diagonal[logs + 1] = above[logs - 1] = of_logs
    return sparse.diags_array([np.exp(diagonal), above], offsets=[0, 1], format="csr")


def _changed(system: System, change: Table) -> System:
    return replace(system, A=sparse.csr_array(change @ system.A), b=change @ system.b)


def _equilibrated(system: System, changes: tuple[Table, ...]) -> tuple[System, Units]:
    for change in changes:
        system = _changed(system, change)
    columns = _column_units(system)
    system = replace(system, A=system.A @ sparse.diags_array(columns))
    rows = sparse.diags_array(system.row_units())
    return _changed(system, rows), Units((*changes, rows), columns)


def _column_units(system: System) -> Array:
    """Each auxiliary's natural size, passed on from the probabilities it is bound up with."""
    units = np.r_[np.full(system.width, system.unit), np.zeros(system.auxiliaries)]
    for _ in range(8):
        size = system.greatest_in_cone(greatest(system.A @ sparse.diags_array(units), 1))
        reach = greatest(scale_rows(system.A, ratio(1.0, size)), 0)
        if not (new := (units == 0) & (reach > 0)).any():
            break
        units[new] = 1 / reach[new]
    return np.where(units > 0, units / system.typical, 1.0)


def _squares(system: System) -> Array:
    """The first row of each second-order cone whose first two rows hold the same variables."""
    cone = system.cone_of_row
    is_first = (np.diff(cone, prepend=-1) > 0) & (np.diff(cone, append=-1) == 0)
    first = np.flatnonzero(is_first & system.rows_of("second-order"))
    top, second = abs(system.A[first]), abs(system.A[first + 1])
    return first[(greatest(top - second, 1) == 0) & (greatest(top, 1) > 0)]


def _mixing(first: Array, rows: int) -> Table:
    """From each pair of rows to their sum and difference. It is its own inverse."""
    diagonal, beside = np.ones(rows), np.zeros(rows - 1)
    diagonal[first], diagonal[first + 1], beside[first] = np.sqrt(0.5), -np.sqrt(0.5), np.sqrt(0.5)
    return sparse.diags_array([beside, diagonal, beside], offsets=[-1, 0, 1], format="csr")


def _inner_point(system: System) -> Array:
    """With nothing to minimise, an interior-point method stops well inside the set."""
    width = system.width
    A = sparse.vstack([-sparse.eye_array(width), sparse.csr_array(np.ones((1, width)))], "csr")
    b = np.r_[np.zeros(width), width * system.unit]
    simplex = replace(system, A=A, b=b, cones=(Cones("non-negative", width + 1),))
    return system.joined(simplex).minimise(np.zeros(system.A.shape[1])).x
