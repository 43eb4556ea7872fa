"""Curvature for programs with too many weights to factor H as a matter of course."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.dependence import DENSE_LIMIT, restricted
from ..core.exponential import State, covariance, covariance_operator, variances
from ..core.per_label import PerLabel
from ..core.program import Program
from .curvature import Curvature, Dense, MatrixFree, Partial, spread
from .kronecker import Kronecker


def is_matrix_free(program: Program) -> bool:
    """Many penalised weights suit conjugate gradients; hard constraints need B for longer."""
    if isinstance(program.blocks.template, PerLabel) and program.all_equal and program.count > 1000:
        return True  # the Kronecker preconditioner needs few products, with a penalty or without
    if program.is_mostly_hard and not (program.labels and program.blocks.template.is_sparse):
        return program.count > DENSE_LIMIT
    if program.blocks.template.is_sparse:
        return program.count > 300
    return program.count > 1500


class Wide:
    """Conjugate gradients while they serve, on a working set where there are bounds."""

    def __init__(self, program: Program, tol: float, dtype: Any) -> None:
        self.program, self.tol, self._dtype = program, tol, dtype
        template = program.blocks.template
        self._kronecker = Kronecker(program, template) if isinstance(template, PerLabel) else None
        self._products, self._has_stalled = 0, False

    def at(
        self, state: State, ridge: Array, decrements: list[float], worst: float
    ) -> Curvature | None:
        """None where it is time to factor the whole of B."""
        program = self.program
        if not program.all_equal:  # the free set changes, and is often singular on the way
            ridge = ridge + 0.3 * worst * program.scale**2
        among = self._working_set(state)
        if not self._should_factor(int(among.sum()), decrements):
            return self._matrix_free(state, among, ridge, decrements, worst)
        if program.all_equal:
            return None
        blocks, narrow, where = restricted(program.blocks, state, np.flatnonzero(among))
        matrix = covariance(blocks, narrow)[np.ix_(where, where)] + np.diag(ridge[among])
        return Partial(Dense(matrix, 1e-12 * program.scale[among] ** 2), among)

    def _working_set(self, state: State) -> Array:
        """Under an l1 penalty few weights are in play: those not zero, and the keenest to move."""
        program = self.program
        among = program.equal | (state.w != 0)
        if not among.all():
            urge = abs(program.violation(state.moments)) / program.scale * ~among
            keenest = np.argsort(-urge, kind="stable")[: max(200, among.sum() // 3)]
            among[keenest] |= urge[keenest] > 0
        return among

    def _should_factor(self, count: int, decrements: list[float]) -> bool:
        """Conjugate gradients may never settle on an ill-conditioned B. They are given up once they
        stall, or have taken the time of a few factorisations."""
        program = self.program
        if count > DENSE_LIMIT:
            return False
        self._has_stalled |= len(decrements) > 5 and decrements[-6] / 5 < decrements[-1] < 1e-5
        # Both in multiplications at the speed of BLAS, of which a pass has a twentieth.
        factoring = count**2 * (program.length + count * (1 / 3 if program.all_equal else 2))
        product = 20 * (program.blocks.work * (program.labels or 1) + 300_000)
        return self._has_stalled or self._products > 100 + 3 * factoring / product

    def _matrix_free(
        self, state: State, among: Array, ridge: Array, decrements: list[float], worst: float
    ) -> Curvature:
        program, blocks = self.program, self.program.blocks
        precondition, ridge = self._preconditioner(state, ridge)
        if blocks.template.is_sparse and 4 * among.sum() < program.count:
            blocks, state, _ = restricted(blocks, state, np.flatnonzero(among))
        is_early = blocks.template.is_sparse and len(decrements) < 40
        product = covariance_operator(blocks, state, self._dtype if is_early else np.float64)

        def counted(v: Array) -> Array:
            self._products += 1
            return product(v)

        def narrowed(free: Array, r: Array) -> Array:
            return precondition(spread(free, among), spread(r, among))[among]

        accuracy = np.sqrt(decrements[-1]) if decrements else 1.0
        accuracy = float(np.clip(max(accuracy, 0.2 * self.tol / max(worst, self.tol)), 1e-3, 0.3))
        most = 250 if program.all_equal else 60
        if len(state.w) < program.count:
            return Partial(MatrixFree(counted, ridge[among], narrowed, accuracy, most), among)
        return MatrixFree(counted, ridge, precondition, accuracy, most)

    def _preconditioner(
        self, state: State, ridge: Array
    ) -> tuple[Callable[[Array, Array], Array], Array]:
        """With it, the ridge that keeps B positive definite."""
        floor = 1e-12 * self.program.scale**2
        if self._kronecker:
            return self._kronecker.at(state, ridge), ridge + floor
        diagonal = variances(self.program.blocks, state)
        ridge = ridge + 1e-7 * diagonal
        inverse = 1 / (diagonal + ridge + floor)
        return lambda free, r: free * inverse * r, ridge
