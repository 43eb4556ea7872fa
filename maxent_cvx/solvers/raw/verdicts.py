"""Whether raw constraints leave any distribution, and which cells they force to zero.

Multipliers y in K* give ``y·(b − A x) ≥ 0`` for every feasible x. If they charge nothing for the
auxiliaries, this reads ``Σ excess·p ≤ room``, where a cell's excess is its price less the least in
its group. Negative room refutes the constraints, and none forces every cell with an excess to zero.
A solver proposes y; the conclusion is drawn here.
"""

import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import EPS, Array
from ...core.program import Program
from ..facial import RawConflict
from .compiled import Raw
from .cones import Cones
from .joint import Joint
from .system import Point, System

ZERO = 1e-9  # a cell is dropped only with a proof that it holds less than this
NEGLIGIBLE = 1e-7  # of the greatest multiplier
FILTER_SECONDS = 60


class Bound(NamedTuple):
    excess: Array
    room: float
    error: float  # in the room


def _bound(system: System, group: Array, point: Point) -> Bound:
    y = point.y
    price, least = system.price(y), np.full(group.max() + 1, np.inf)
    np.minimum.at(least, group, price)
    error = system.dual_violation(y) * max(abs(point.x).max(), 1.0)
    error += 64 * EPS * (abs(y) @ abs(system.b) + abs(least).sum())
    return Bound(price - least[group], float(y @ system.b - least.sum()), float(error))


def _widened(system: System, column: Array, floor: Array) -> System:
    """With a last variable z, in ``b − A x − column·z ∈ K`` and ``p ≥ floor·z``."""
    width = system.width
    A = sparse.block_array(
        [
            [system.A, sparse.csr_array(column[:, None])],
            [-sparse.eye_array(width, system.A.shape[1]), sparse.csr_array(floor[:, None])],
        ],
        format="csr",
    )
    cones = (*system.cones, Cones("non-negative", width))
    return replace(system, A=A, b=np.r_[system.b, np.zeros(width)], cones=cones)


def _refutation(system: System, group: Array) -> Array | None:
    """The multipliers of the least loosening that admits a point, if they refute the system."""
    equal, rows = system.rows_of("zero"), len(system.b)
    # Each equality becomes two inequalities, so that every row can be loosened.
    cones = [c._replace(kind="non-negative") if c.kind == "zero" else c for c in system.cones]
    split = System(
        sparse.vstack([system.A, -system.A[np.flatnonzero(equal)]], format="csr"),
        np.r_[system.b, -system.b[equal]],
        (*cones, Cones("non-negative", int(equal.sum()))),
        system.width,
        system.unit,
    )
    loose = _widened(split, -split.centre(), np.zeros(system.width))
    x, both = loose.minimise(np.r_[np.zeros(system.A.shape[1]), 1.0])
    y = both[:rows]
    y[equal] -= both[rows : rows + equal.sum()]
    bound = _bound(system, group, Point(x, y))
    return y if bound.room < -10 * bound.error - 1e-13 else None


@dataclass(frozen=True, eq=False)
class Exposure:
    """Cells that are forced to zero, and the direction in which the multipliers diverge."""

    cells: Array
    most: float  # a proved bound on any of their probabilities
    weights: Array
    duals: dict[Any, list[Array]]


def _deepest(joint: Joint) -> Point | None:
    """Maximise the share of the uniform distribution in P. None if that is clearly positive."""
    system, group = joint.system, joint.cells.group
    deep = _widened(system, np.zeros(len(system.b)), 1 / np.bincount(group)[group])
    x, y = deep.minimise(np.r_[np.zeros(system.A.shape[1]), -1.0])
    depth, point = x[-1], Point(x[:-1], y[: len(system.b)])
    doubt = abs(_bound(system, group, point).room - depth) + deep.violation(x)
    return None if depth > 10 * doubt + 1e-13 else point


def _exposure(program: Program, raw: Raw, joint: Joint, point: Point) -> Exposure | None:
    excess, room, error = _bound(joint.system, joint.cells.group, point)
    # Cells with a slight excess are left for the next round, where it is no longer slight.
    forced = (excess > 1e-3 * excess.max()) & (abs(room) + error < ZERO * excess)
    if not forced.any():
        return None
    weights, duals = _significant(program, raw, joint, point.y)
    most = (abs(room) + error) / excess[forced].min()
    return Exposure(joint.cells.spread(forced) > 0, most, weights, duals)


def _significant(
    program: Program, raw: Raw, joint: Joint, y: Array
) -> tuple[Array, dict[Any, list[Array]]]:
    """The weights and the raw duals, with what is only the solver's noise set to zero."""
    y = np.where(abs(y) > NEGLIGIBLE * abs(y).max(), y, 0.0)
    w = joint.weights(y)
    force = abs(w) * program.scale
    joint.raw.set_duals(y[: len(joint.raw.system.b)])
    return np.where(force > NEGLIGIBLE * force.max(initial=0), w, 0.0), raw.duals()


def exposure(program: Program, raw: Raw) -> Exposure | None:
    """Some cells that must be zero, if any must. Raises ``NoDistribution``."""
    hard = program.keeping(program.hard)
    joint = Joint.of(hard, raw)
    if (point := _deepest(joint)) is None:
        return None
    if _refutation(joint.system, joint.cells.group) is not None:
        raise NoDistribution
    # What the raw constraints force by themselves makes no weight diverge.
    alone = Joint.of(program.keeping(np.zeros(program.count, bool)), raw)
    own = _deepest(alone)
    found = None if own is None else _exposure(program, raw, alone, own)
    return found or _exposure(program, raw, joint, point)


class NoDistribution(Exception):
    """The constraints have been refuted."""


class _Clash(NamedTuple):
    kept: Array  # the features
    raw: Raw
    joint: Joint
    y: Array

    @staticmethod
    def of(program: Program, kept: Array, raw: Raw) -> "_Clash | None":
        joint = Joint.of(program.keeping(kept), raw)
        y = _refutation(joint.system, joint.cells.group)
        return None if y is None else _Clash(kept, raw, joint, y)

    def narrowed(self, program: Program) -> "_Clash":
        """To the constraints that the proof uses."""
        weights, duals = _significant(program, self.raw, self.joint, self.y)
        used = [name for name, values in duals.items() if any(v.any() for v in values)]
        if len(used) == len(duals) and (weights != 0).sum() == self.kept.sum():
            return self
        return _Clash.of(program, self.kept & (weights != 0), self.raw.only(used)) or self

    def linear_rows(self) -> dict[Any, Array]:
        """The linear rows under each name, found by passing their numbers off as duals."""
        raw = self.joint.raw
        is_linear = raw.system.rows_of("zero") | raw.system.rows_of("non-negative")
        raw.set_duals(is_linear * np.arange(1, len(is_linear) + 1) / raw.units.rows[-1].diagonal())
        flat = {k: np.hstack([0, *map(np.ravel, vs)]) for k, vs in self.raw.duals().items()}
        return {name: np.rint(abs(np.r_[v.real, v.imag])) - 1 for name, v in flat.items()}


def conflict(program: Program, raw: Raw) -> RawConflict | None:
    """A deletion filter: lift each constraint in turn, and leave it out if the rest still clash."""
    if (clash := _Clash.of(program, program.hard, raw)) is None:
        return None
    clash, deadline = clash.narrowed(program), time.monotonic() + FILTER_SECONDS
    for feature in np.flatnonzero(clash.kept):
        if clash.kept[feature] and time.monotonic() < deadline:
            kept = clash.kept & (np.arange(program.count) != feature)
            if smaller := _Clash.of(program, kept, clash.raw):
                clash = smaller.narrowed(program)
    rows = clash.linear_rows()
    for name in [*clash.raw.named]:
        if name not in clash.raw.named or time.monotonic() > deadline:
            continue
        # Lifting rows in place spares a compilation for each constraint that is needed.
        lifted = clash.joint.system.lifted(np.isin(np.arange(len(clash.y)), rows[name]))
        if _refutation(lifted, clash.joint.cells.group) is not None:
            others = clash.raw.only(other for other in clash.raw.named if other != name)
            if smaller := _Clash.of(program, clash.kept, others):
                clash = smaller.narrowed(program)
                rows = clash.linear_rows()
    clash.joint.raw.set_duals(clash.y[: len(clash.joint.raw.system.b)])
    sizes = {k: float(sum(abs(v).sum() for v in vs)) for k, vs in clash.raw.duals().items()}
    direction = clash.joint.weights(clash.y) * clash.kept
    return RawConflict(direction, sizes, irreducible=time.monotonic() < deadline)
