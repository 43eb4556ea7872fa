"""Which curvature Newton's method uses next: exact, sampled, updated, or that of a wide program."""

from functools import cached_property

import numpy as np

from ..core.arrays import EPS, Array
from ..core.dependence import QR_LIMIT
from ..core.exponential import (
    State,
    covariance,
    covariance_root,
    evaluate,
)
from ..core.per_label import PerLabel
from ..core.program import Program
from ..core.sampling import hessian_passes, sample_of, width
from .curvature import Curvature, Dense, Root, Updated
from .wide import Wide, is_matrix_free


def shift_free(program: Program) -> Array:
    """Columns that have a penalised weight for every label, so their optimal sum is zero."""
    template = program.blocks.template
    if isinstance(template, PerLabel) and not template.first and program.all_equal:
        return np.flatnonzero(~program.hard[: template.width])
    return np.zeros(0, int)


class Hessians:
    """Keeps one curvature for as long as passes with it are cheaper than a new one."""

    def __init__(self, program: Program, fragile: bool, tol: float) -> None:
        self.program, self.tol = program, tol
        is_wide = is_matrix_free(program)
        sample = None if is_wide else sample_of(program)
        self.source = sample.estimate if sample else program.blocks
        self.careful = fragile and self._qr_cost() <= QR_LIMIT
        self.is_cheap = program.cells * program.count**2 < 1e6
        self.is_costly = sample is not None  # passes over all the rows are worth saving
        self.is_exact = False
        self._held: Updated | None = None
        self._previous: State | None = None
        self._age = self._samples_taken = self._fragile_run = 0
        self._taken_near = False
        self._dtype: type = np.float64
        in_range = (abs(np.log10(program.scale)) < 9).all()
        if isinstance(program.blocks.template, PerLabel) and in_range and not self.is_cheap:
            self._dtype = np.float32
        self._wide = Wide(program, tol, self._dtype) if is_wide else None

    @property
    def matrix_free(self) -> bool:
        return self._wide is not None

    def at(self, state: State, decrements: list[float], damping: float, worst: float) -> Curvature:
        """``decrements`` are those of the steps so far; ``worst`` is the residual now."""
        program, previous, self._previous = self.program, self._previous, state
        ridge = program.softness + damping * program.scale**2
        if self._wide and (curvature := self._wide.at(state, ridge, decrements, worst)):
            return curvature
        self._wide = None
        self._note_conditioning(len(decrements))
        self._age += 1
        if self._held and previous and not damping and not self._is_stale(decrements, worst):
            step = state.w - previous.w
            change = state.moments - previous.moments + program.softness * step
            self._held, self.is_exact = self._held.after(step, change), False
            return self._held
        return self._fresh(state, ridge, decrements)

    def _qr_cost(self) -> float:
        return sum(self.source.lengths) * (self.program.labels or 1) * self.program.count**2.0

    def _note_conditioning(self, iteration: int) -> None:
        pivot = self._held.base.least_pivot if self._held else 1.0
        if pivot < 1e-5 and self._dtype is np.float32 and self.program.all_equal:
            self._dtype, self._held = np.float64, None
            return
        self._fragile_run = self._fragile_run + 1 if pivot < 1e-10 else 0
        budget = 1e9 if iteration < 30 else QR_LIMIT / 20
        is_dense = not self.program.blocks.template.is_sparse
        if self._fragile_run > 1 and is_dense and self._qr_cost() <= budget:
            self.careful, self._held = True, None

    def _is_stale(self, decrements: list[float], worst: float) -> bool:
        if self.is_cheap or self.careful:
            return True
        share = sum(self.source.lengths) / self.program.length
        cost = hessian_passes(self.program) * share
        if len(decrements) < 2 or self._age < 2:
            return decrements[-1] > 0.3 and cost < 5
        rate = decrements[-1] / max(decrements[-2], 1e-300)
        if rate < 0.5 and worst * rate ** min(cost, 5) < self.tol:  # done before a new one would be
            return False
        if self._taken_near and share < 1:  # only all the rows would be better
            return rate > 0.45 and self._age > 3
        return rate > (0.1 if cost < 5 else 0.3) and self._age >= min(cost / 4, 8)

    def _fresh(self, state: State, ridge: Array, decrements: list[float]) -> Curvature:
        program = self.program
        if (self._taken_near and self._held) or self._samples_taken > (20 if self.careful else 4):
            self.source = program.blocks
        self._samples_taken += 1
        self._taken_near = bool(decrements) and decrements[-1] < 0.03
        self._age, self.is_exact = 0, self.source is program.blocks
        own = state if self.is_exact or program.labels else evaluate(self.source, state.w)
        floor = 1e-12 * program.scale**2
        if self.careful:
            root = covariance_root(self.source, own)
            gauge = self._gauge(np.einsum("ij,ij->j", root, root))
            noise = program.target_rounding + 8 * EPS * (program.magnitude + abs(state.moments))
            return Root(np.vstack([root, np.diag(np.sqrt(ridge)), gauge]), floor, noise)
        matrix = covariance(self.source, own, self._dtype)
        if len(gauge := self._gauge(matrix.diagonal())):
            matrix += gauge.T @ gauge
        matrix.flat[:: len(matrix) + 1] += ridge
        self._held = Updated.of(Dense(matrix, floor))
        return self._held

    def _gauge(self, diagonal: Array) -> Array:
        """Rows that stiffen a common shift of all labels, along which no step is ever needed."""
        shifts = self._shifts
        return shifts * np.sqrt(abs(shifts @ diagonal))[:, None] / (self.program.labels or 1)

    @cached_property
    def _shifts(self) -> Array:
        program = self.program
        return 1.0 * (
            np.arange(program.count) % (width(program) or 1) == shift_free(program)[:, None]
        )
