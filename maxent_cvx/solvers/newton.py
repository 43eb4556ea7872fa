"""Maximise the dual ψ by damped Newton steps with a line search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.blocks import Block
from ..core.checks import Audit, audit, miss, score_rounding
from ..core.dependence import implied
from ..core.exponential import State, evaluate
from ..core.program import Program
from ..core.sampling import sample_of
from .hessians import Hessians, shift_free
from .step import linear_gain, model_maximiser
from .wide import is_matrix_free


@dataclass(frozen=True)
class Effort:
    tol: float
    max_iterations: int = 1000
    watch: Callable[[float], None] | None = None  # told each iteration's residual


class Iterate(NamedTuple):
    dual: float
    primal: float  # the objective at P_w, which is feasible only in the limit
    residual: float  # the worst, in standard deviations
    step: float  # the share of the Newton step that led here


class Fit(NamedTuple):
    state: State
    converged: bool
    history: list[Iterate]
    measured: Audit | None = None  # of this very state, where that was its last evaluation


def maximise(
    program: Program,
    effort: Effort,
    start: Array | None = None,
    give_up: Callable[[State, list[float]], bool] | None = None,
) -> Fit:
    """``give_up`` sees each state, with the Newton decrements so far, and may end the search."""
    tied = implied(program)
    usable = np.ones(program.count, bool)
    usable[tied.spare] = False
    state = evaluate(program.blocks, _first_weights(program, start) * (usable | program.equal))
    if not np.isfinite(state.log_partition):
        state = evaluate(program.blocks, np.zeros(program.count))
    hessians, progress = (
        Hessians(program, tied.fragile, effort.tol),
        _Progress(program, usable, effort.tol),
    )
    history: list[Iterate] = []
    decrements: list[float] = []
    damping, length, calm, measured = 0.0, np.nan, 0, None
    while True:
        w, pull = state.w, state.moments + program.softness * state.w
        worst = progress.measure(state)
        history.append(_record(program, state, worst, length))
        if effort.watch:
            effort.watch(worst)
        if progress.is_enough(hessians.matrix_free):
            return Fit(state, True, history)
        curvature = hessians.at(state, decrements, damping, worst)
        with np.errstate(all="ignore"):
            target = model_maximiser(program, curvature, w, pull, usable)
            gain = linear_gain(program, pull, w, target)
        decrements.append(float(np.sqrt(max(gain, 0.0))) if np.isfinite(gain) else np.inf)
        is_done = not damping and progress.is_done(decrements[-1], w, target, hessians.is_cheap)
        if is_done or progress.is_stuck(history):
            return Fit(state, progress.is_within, history, measured)
        if len(history) > effort.max_iterations or (give_up and give_up(state, decrements)):
            return Fit(state, False, history)
        is_last = len(history) > 2 and worst**2 < 10 * effort.tol * history[-2].residual
        is_last &= hessians.is_costly and decrements[-1] < 1e-5 and not tied.involved.any()
        if is_last and (last := _audited(program, state, target, effort.tol)):
            (state, measured), length = last, 1.0
        else:
            if measured and not program.labels:  # a search needs the true log Z
                state = evaluate(program.blocks, w)
            (state, length), measured = _line_search(program, state, target - w, gain), None
        if length < 0.05:  # the model is wrong by far in some direction: distrust all alike
            damping, calm = max(10 * damping, worst / 10, 1e-14), 0
            if damping > 1e12:
                return Fit(state, progress.is_within, history)
        elif length == 1:
            calm += 1
            damping = damping / 3**calm if damping > 1e-9 * worst and calm < 8 else 0.0
            if len(decrements) > 1 and decrements[-1] < min(0.1, 0.3 * decrements[-2]):
                damping = 0.0  # Newton's own convergence has set in


def _record(program: Program, state: State, worst: float, length: float) -> Iterate:
    primal = float(state.w @ state.moments) - state.log_partition + program.penalty(state.moments)
    return Iterate(program.dual(state.w, state.log_partition), primal, worst, length)


class _Progress:
    """The stopping rule. It is never relative to a target, which may be zero."""

    def __init__(self, program: Program, usable: Array, tol: float) -> None:
        self.program, self.usable, self.tol = program, usable, tol
        self.best, self.best_rare, self.stalls = np.inf, np.inf, 0
        # A rare event's weight is right only once its tiny moment is, in relative terms.
        self.rare_ones = np.flatnonzero(
            usable & program.hard & program.is_rare & (program.target_size > 0)
        )
        self.rare = 0.0

    def measure(self, state: State) -> float:
        program = self.program
        residual = program.residual(state.w, state.moments)
        misses = miss(program, residual)
        worst = float(misses.max(initial=0))
        # Spare features follow from the rest; if they do not, no step will help.
        self.worst = min(worst, 100 * float(misses[self.usable].max(initial=0)))
        self.is_within = self.worst <= self.tol + score_rounding(program, state.w)
        if len(rare := self.rare_ones):
            size = program.target_size[rare]
            self.rare = float((np.log(size + abs(residual[rare])) - np.log(size)).max())
        return worst

    def is_enough(self, matrix_free: bool) -> bool:
        """Where the next step would cost more than it could tell."""
        return matrix_free and self.worst <= self.tol

    def is_stuck(self, history: list[Iterate]) -> bool:
        """Thirty steps have moved neither the dual nor the residual."""
        if len(history) < 40 or self.rare > 10 * self.tol:
            return False
        before, now = history[-30], history[-1]
        is_level = now.dual - before.dual <= 1e-12 * (1 + abs(now.dual))
        return is_level and min(step.residual for step in history[-29:]) >= before.residual / 2

    def is_done(self, decrement: float, w: Array, target: Array, cheap: bool) -> bool:
        wanted = min(self.tol, 1e-6) / 10 if cheap else 30 * self.tol
        if self.worst <= self.tol and decrement <= wanted and self.rare <= 10 * self.tol:
            # Under a faint penalty the probabilities settle long before the weights do.
            unit = self.program.scale * ~self.program.hard
            if abs(target - w) @ unit <= max(1e-4, self.tol) * (1 + abs(w) @ unit):
                return True
        # Rounding sets a floor, which shows as steps that no longer gain.
        gained = decrement < 0.8 * self.best or self.rare < self.best_rare - min(self.rare, 0.5)
        self.best, self.best_rare = min(self.best, decrement), min(self.best_rare, self.rare)
        self.stalls = 0 if gained or decrement > 1e-5 else self.stalls + 1
        return self.stalls >= (3 if self.is_within else 15)


def _audited(program: Program, state: State, w: Array, tol: float) -> tuple[State, Audit] | None:
    """A step so short that it needs no search, so that verification's pass can be its only one.

    A distribution's log Z is taken from the quadratic model; the audit's sum then judges it.
    """
    step = w - state.w
    moved = program.residual(state.w, state.moments)[step != 0] @ step[step != 0]
    bend = moved - program.softness @ step**2
    measured = audit(
        program, State(w, state.log_partition + step @ state.moments + bend / 2, state.moments)
    )
    if not measured.normalisation <= tol / 100:
        return None
    return State(w, measured.log_partition, measured.moments), measured


def _line_search(program: Program, state: State, step: Array, gain: float) -> tuple[State, float]:
    """Backtrack until ψ rises by a fair share of ``gain``, or by less than can be measured."""
    value = program.dual(state.w, state.log_partition)
    noise = (
        program.sum_noise / 16 * (1 + abs(state.log_partition) + abs(state.w) @ program.magnitude)
    )
    length = failed = 1.0
    for _ in range(25 if np.isfinite(gain) else 0):
        trial = evaluate(program.blocks, state.w + length * step)
        with np.errstate(all="ignore"):
            rise = program.dual(trial.w, trial.log_partition) - value
        if np.isfinite(rise) and rise >= 1e-4 * length * gain - noise:
            is_cut_short = length < 1 and rise > 0.8 * length * gain > noise
            return (
                _up_to_wall(program, state, step, trial, length, failed)
                if is_cut_short
                else (trial, length)
            )
        failed = length
        if not np.isfinite(rise):
            length *= 1e-10
        elif rise < -100:  # so far out, ψ falls linearly
            length *= 10 / -rise
        else:
            expected = max(length * gain, 0.0)
            length *= float(np.clip(expected / (2 * (expected - rise)), 0.1, 0.5))
    return state, 0.0


def _up_to_wall(
    program: Program, state: State, step: Array, best: State, good: float, bad: float
) -> tuple[State, float]:
    """ψ is straight until an unlikely, far-out cell takes over. Only near there does H see it."""
    for _ in range(4):
        middle = float(np.sqrt(good * bad))
        trial = evaluate(program.blocks, state.w + middle * step)
        with np.errstate(all="ignore"):
            value = program.dual(trial.w, trial.log_partition)
        if program.dual(best.w, best.log_partition) < value < np.inf:
            best, good = trial, middle
        else:
            bad = middle
    return best, good


def _first_weights(program: Program, start: Array | None) -> Array:
    if start is None:
        start = _from_sample(program)
    w = np.where(np.isinf(np.where(start > 0, program.lower, program.upper)), 0.0, start)
    if len(columns := shift_free(program)):
        grid = w.reshape(program.labels or 1, -1)
        grid[:, columns] -= grid[:, columns].mean(axis=0)
    return w


def _from_sample(program: Program) -> Array:
    """A rough solution on a sample, under a light penalty that keeps it finite."""
    sample = None if is_matrix_free(program) else sample_of(program)
    if sample is None:
        return np.zeros(program.count)
    blocks, shift = sample.estimate, np.zeros(program.count)
    if program.data_moments is not None and program.labels:
        shift = blocks.reduce(Block.data_moments) - program.data_moments
    rough = replace(
        program,
        blocks=blocks,
        lower=program.lower + shift,
        upper=program.upper + shift,
        softness=program.softness + 0.1 * program.scale**2 / len(sample.chance),
        data_moments=None if program.data_moments is None else program.data_moments + shift,
    )
    # There is no point in going below the sample's own error.
    close = 0.7 * np.sqrt(program.count / len(sample.chance))
    fit = maximise(rough, Effort(1e-4, 15), give_up=lambda _, steps: steps[-1] < min(close, 0.1))
    is_wild = not program.labels and np.max(abs(fit.state.w) * program.scale, initial=0) > 20
    return np.zeros(program.count) if is_wild else fit.state.w
