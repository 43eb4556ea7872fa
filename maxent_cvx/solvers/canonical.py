"""Where many weights give the same distribution, choose the shortest in standard units."""

import numpy as np

from ..core.arrays import Array
from ..core.dependence import affordable, dependence
from ..core.exponential import State
from ..core.program import Program


def shortest_weights(program: Program, state: State, tol: float) -> tuple[State, Array]:
    """The state at those weights, and a mask of the features whose weights are not unique."""
    near = min(tol, 1e-7) * program.scale + program.slop
    at_lower = (state.moments - program.lower <= near) | (state.w > 0)
    at_upper = (program.upper - state.moments <= near) | (state.w < 0)
    tied = dependence(
        program, affordable(program, program.hard & (program.equal | at_lower | at_upper))
    )
    involved = tied.involved
    if not involved.any():
        return state, involved
    scale = program.scale[involved]
    axes = np.linalg.qr(tied.basis[involved] * scale[:, None])[0]
    current = state.w[involved] * scale
    shortest = current - axes @ (current @ axes)
    side = np.where(program.equal, 0.0, at_lower * 1.0 - at_upper)[involved]
    if (side * shortest < 0).any():
        signed = side != 0
        rows = side[signed, None] * axes[signed]
        shortest = shortest + axes @ _least_distance(rows, -(side * shortest)[signed])
    shortest[(side * shortest < 0) | (abs(shortest) < 1e-13 * abs(current).max())] = 0
    w = state.w.copy()
    w[involved] = shortest / scale
    log_partition = state.log_partition + float((w - state.w) @ state.moments)
    return state._replace(w=w, log_partition=log_partition), involved


def _least_distance(rows: Array, least: Array) -> Array:
    """The shortest z with ``rows·z ≥ least``, by Lawson and Hanson's reduction to NNLS."""
    from scipy.optimize import nnls  # slow to import, and seldom needed

    size = abs(least).max()
    system = np.vstack([rows.T, least / size - 1e-14])
    goal = np.r_[np.zeros(rows.shape[1]), 1.0]
    residual = system @ nnls(system, goal)[0] - goal
    return -size * residual[:-1] / residual[-1]
