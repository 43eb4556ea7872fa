"""The linear program over directions d, in HiGHS, with cuts generated as they are needed.

Features are divided by their scale. With d = d⁺ − d⁻ and a bound v on each bundle's supply,

    margin = lower·d⁺ − upper·d⁻ − Σ v,      a·d ≤ v_b for each cut (a, b)

Nothing that it returns is believed until ``core.faces`` has measured it on every cell.
"""

import time

import highspy
import numpy as np
from scipy import sparse

from ..core.arrays import Array, Table, dense, ratio, scale_rows, stack_rows
from ..core.errors import Undecided
from ..core.program import Program
from .cuts import bundle_count, bundle_cuts, cell_cuts, data_cuts

SECONDS = 60
GAIN = 1e3  # magnifies margins of 1e-12 past HiGHS's least tolerance
FAR = 1e9  # standard deviations; a slack bound beyond this is no bound
FEASIBLE = int(highspy.SolutionStatus.kSolutionStatusFeasible)


class MarginLP:
    """``from_data`` takes the observed data as a feasible point, so that every margin is zero."""

    def __init__(self, program: Program, hint: Array, from_data: bool = False) -> None:
        self.program, self.from_data = program, from_data
        lower, upper = program.lower / program.scale, program.upper / program.scale
        may_rise, may_fall = program.hard & (lower > -FAR), program.hard & (upper < FAR)
        if from_data:
            assert program.data_moments is not None
            may_rise &= program.data_moments - program.lower <= program.slop
            may_fall &= program.upper - program.data_moments <= program.slop
        self.columns = np.flatnonzero(may_rise | may_fall)
        self.may = np.r_[may_rise[self.columns], may_fall[self.columns]]
        bounds = np.r_[lower[self.columns], -upper[self.columns]]
        self.demand = np.where(self.may & (not from_data), np.clip(bounds, -FAR, FAR), 0.0)
        self.bundles = 0 if from_data else bundle_count(program)
        self.size = size = len(self.columns)
        self.rows = sparse.csr_array((0, size + self.bundles))  # the cuts, over (d, v)
        self.whole: list[Table] = []  # the same over every feature, bounded or not
        self.point = np.zeros(size + self.bundles)
        self.deadline = time.monotonic() + SECONDS
        self.highs = highspy.Highs()
        for option, value in {
            "output_flag": False,
            "primal_feasibility_tolerance": 1e-10,
            "dual_feasibility_tolerance": 1e-9,
            "small_matrix_value": 1e-12,
        }.items():
            self.highs.setOptionValue(option, value)
        # Variables: d, v, d⁺, d⁻. Rows: d = d⁺ − d⁻, the margin, the cuts.
        count = 3 * size + self.bundles
        self.highs.addVars(count, np.full(count, -np.inf), np.full(count, np.inf))
        self.highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        self.margin = np.r_[np.zeros(size), -np.ones(self.bundles), self.demand]
        link = [sparse.eye_array(size, size + self.bundles), -sparse.eye_array(size)]
        self._add_rows(sparse.hstack([*link, sparse.eye_array(size)], format="csr"), 0.0, 0.0)
        self._add_rows(sparse.csr_array(self.margin[None]), -np.inf, np.inf)
        self.limit(np.ones(program.count))
        self._add_cuts(hint, first=True)

    def limit(self, most: Array, fixed: Array | None = None) -> None:
        """Bound each ``|d|`` in standard units, or fix d. A bound of zero lifts that constraint."""
        upper = np.tile(most[self.columns], 2) * self.may
        lower = np.zeros(2 * self.size)
        if fixed is not None:
            lower = np.maximum(np.r_[fixed[self.columns], -fixed[self.columns]], 0)
            upper = np.where(np.tile(fixed[self.columns], 2) != 0, lower, upper)
        index = np.arange(2 * self.size, dtype=np.int32) + self.size + self.bundles
        self.highs.changeColsBounds(len(index), index, lower, upper)

    def widest_margin(self, enough: float = np.inf) -> Array | None:
        """The direction of the greatest margin, or any that reaches ``enough`` of the optimum.

        None if no margin is positive and ``enough`` is finite.
        """
        self.highs.changeRowBounds(self.size, -np.inf, np.inf)
        return self._optimise(GAIN * self.margin, enough)

    def most_exposing(self, centre: Array, weight: float) -> Array | None:
        """Among directions with no negative margin, one that most exceeds ``centre``.

        A small cost on ``|d|`` keeps features that have no part in the face out of it.
        """
        self.highs.changeRowBounds(self.size, 0.0, np.inf)
        along = -(centre / self.program.scale)[self.columns]
        weight /= max(1.0, np.max(abs(along), initial=0) / 100)
        cost = np.r_[weight * along, np.zeros(self.bundles), weight * self.demand - 1e-5]
        return self._optimise(cost, 2.0)

    def attained(self) -> Array:
        """The moments of the distribution that the last solution's multipliers describe."""
        shares = abs(np.array(self.highs.getSolution().row_dual[self.size + 1 :]))
        membership = -self.rows[:, self.size :]
        shares = ratio(shares, membership.sign() @ (shares @ membership))
        return shares @ stack_rows(self.whole)

    def direction(self, point: Array) -> Array:
        """A point's d, in the features' own units."""
        result = np.zeros(self.program.count)
        result[self.columns] = point[: self.size]
        return result / self.program.scale

    def _optimise(self, cost: Array, enough: float) -> Array | None:
        self.highs.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), cost)
        previous = None
        while True:
            self._run()
            point = np.array(self.highs.getSolution().col_value[: self.size + self.bundles])
            best = self.highs.getObjectiveValue()
            if enough < np.inf and best <= 1e-11:
                return None
            along = point[: self.size]
            along[abs(along) < 1e-11 * np.max(abs(along), initial=0)] = 0
            self.point, direction = point, self.direction(point)
            if previous is not None and np.array_equal(point, previous):
                return direction
            tolerated = (1 - enough) * best / GAIN if enough < 1 else 0.0
            if not self._add_cuts(direction, tolerated=tolerated):
                return direction
            previous = point

    def _run(self) -> None:
        highs, failures = self.highs, 0
        while failures < 3 and time.monotonic() < self.deadline:
            # A second at a time, since HiGHS does not hear Ctrl-C. It resumes from its basis.
            highs.setOptionValue("time_limit", highs.getRunTime() + 1.0)
            highs.setOptionValue("presolve", "on" if failures > 1 else "off")
            highs.run()
            # The model's status would also ask for a gap finer than costs of this range allow.
            info = highs.getInfo()
            if info.primal_solution_status == info.dual_solution_status == FEASIBLE:
                return
            if highs.getModelStatus() != highspy.HighsModelStatus.kTimeLimit:
                failures += 1
                highs.clearSolver()  # a stale basis is the usual cause
        cause = f"did not finish in {SECONDS} s"
        if failures == 3:
            cause = (
                "failed, as it may for targets very near a boundary or nearly dependent features"
            )
        raise Undecided(
            f"The linear program that tells an optimum from a boundary or a conflict {cause}. "
            "A penalty (l2) or soft targets (near) make that question unnecessary."
        )

    def _add_cuts(self, direction: Array, first: bool = False, tolerated: float = 0.0) -> bool:
        """Add the cuts that the current point violates, unless it is good enough."""
        program, supplies = self.program, self.point[self.size :]
        count = max(60, 3 * self.size)
        if self.from_data:
            cuts = data_cuts(program, direction, count)
            excess = cuts.values
        else:
            per_group = bool(program.labels)
            cuts = bundle_cuts(program, direction) if per_group else cell_cuts(
                program, direction, count
            )  # fmt: skip
            excess = cuts.values - supplies
            if 0 < (excess.sum() if per_group else excess.max()) <= tolerated and not first:
                return False
        rows = sparse.csr_array(cuts.rows[:, self.columns])
        rows = rows @ sparse.diags_array(1 / program.scale[self.columns])
        # A cell far beyond the others is scaled down, to what is nearly a direction.
        shrink = (
            1 / np.maximum(dense(abs(rows).max(axis=1)).ravel() / 100, 1)
            if self.size
            else np.ones(len(excess))
        )
        slack = 1e-12 * abs(self.point[: self.size]).sum() + 1e-10 / max(self.bundles, 1)
        new = np.flatnonzero(first | (excess * shrink > slack))
        rows = rows[new]
        if not self.from_data:
            self.whole.append(scale_rows(cuts.rows[new], shrink[new]))
            bundle = new if program.labels else np.zeros_like(new)
            entries = (-np.ones(len(new)), (np.arange(len(new)), bundle))
            rows = sparse.hstack([rows, sparse.csr_array(entries, shape=(len(new), self.bundles))])
        rows = scale_rows(sparse.csr_array(rows), shrink[new])
        self.rows = sparse.vstack([self.rows, rows], format="csr")
        self._add_rows(rows, -np.inf, 0.0)
        return bool(len(new))

    def _add_rows(self, rows: sparse.csr_array, lower: float, upper: float) -> None:
        count = rows.shape[0]
        starts, indices = rows.indptr[:-1].astype(np.int32), rows.indices.astype(np.int32)
        bounds = np.full(count, lower), np.full(count, upper)
        self.highs.addRows(count, *bounds, rows.nnz, starts, indices, rows.data)
