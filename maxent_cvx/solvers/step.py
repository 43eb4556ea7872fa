"""One Newton step under bounds: the maximiser v of the quadratic model

    demand(v) − pull·(v − w) − ½ (v − w)ᵀB(v − w),      pull = moments + softness·w

``demand`` is linear while no weight changes sign, so this is an active-set search over signs.
"""

import numpy as np

from ..core.arrays import EPS, Array
from ..core.program import Program
from .curvature import Curvature, MatrixFree, Partial


def linear_gain(program: Program, pull: Array, w: Array, v: Array) -> float:
    """``demand(v) − demand(w) − pull·(v − w)``, without their cancellation."""
    if program.all_equal:
        return float((v - w) @ (program.lower - pull))
    moved = np.flatnonzero(v != w)
    v, w, pull = v[moved], w[moved], pull[moved]
    lower, upper = program.lower[moved], program.upper[moved]
    after = np.where(np.where(v != 0, v, w) > 0, lower, upper)
    before = np.where(np.where(w != 0, w, v) > 0, lower, upper)
    return float((v - w) @ (after - pull) + w @ (after - before))


def model_maximiser(
    program: Program, curvature: Curvature, w: Array, pull: Array, usable: Array
) -> Array:
    """Only the ``usable`` weights move."""
    if program.all_equal:
        return w + curvature.solve(usable, program.lower - pull)
    rough = isinstance(curvature, MatrixFree)
    if isinstance(curvature, Partial):
        usable, rough = usable & curvature.among, isinstance(curvature.base, MatrixFree)
    # A bound missed by rounding stays out, unless it is itself so small that this matters.
    unseen = np.where(
        program.is_rare, 4 * EPS * abs(pull), np.minimum(program.slop / 2, 1e-12 * program.scale)
    )
    v, predicted, settled = w, pull, False
    for turn in range(12 if rough else 30 + 2 * min(len(w), 100)):
        outside = program.violation(predicted)
        entering = usable & ~program.equal & (v == 0) & (abs(outside) > unseen)
        if rough and turn:  # rough steps would only churn: let the weights that are in settle
            entering[:] = False
        if settled and not entering.any():
            break
        side = np.where(program.equal, 0.0, np.where(entering, np.sign(outside), np.sign(v)))
        free = usable & (program.equal | (side != 0))
        gradient = np.where(free, np.where(side > 0, program.lower, program.upper) - predicted, 0)
        while True:
            step = curvature.solve(free, gradient)
            backwards = entering & free & (step * side <= 0)
            free = free & ~backwards
            if rough or not backwards.any():
                break
        step[backwards] = 0
        if settled and not (entering & free).any():
            break
        settled = not (side * (v + step) < 0).any() and not (rough and backwards.any())
        if settled and not rough:
            v = v + step
        else:
            v = _projected(program, curvature, predicted, v, step, side)
        predicted = pull + curvature.times(v - w)
    return v


def _projected(
    program: Program, curvature: Curvature, pull: Array, v: Array, step: Array, side: Array
) -> Array:
    """Go along the step, stopping each weight at zero; at worst, only as far as the first."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        reaches_zero = np.where(side * step < 0, -v / step, np.inf)
    first = min(reaches_zero.min(), 1.0)

    def at(length: float) -> Array:
        return np.where(reaches_zero <= length, 0.0, v + length * step)

    for length in 0.4 ** np.arange(8):
        if length <= first:
            break
        trial = at(length)
        gain = linear_gain(program, pull, v, trial)
        if gain > 0 and gain * 0.9 > (trial - v) @ curvature.times(trial - v) / 2:
            return trial
    return at(first)
