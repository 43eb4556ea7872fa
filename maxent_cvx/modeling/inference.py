"""Inference from a solution. The weights' covariance inverts the Fisher information, N·H."""

from numbers import Integral

import numpy as np

from ..core.arrays import Array
from ..core.certificate import inverse_root
from ..core.dependence import DENSE_LIMIT
from ..core.threads import borrowed_threads
from ..solvers.answer import Answer
from .declared import Declared
from .feasibility import listed


def _obstacle(declared: Declared, answer: Answer, samples: float | None) -> str | None:
    outright = ~np.isnan(declared.layout.lower)
    if samples is None:
        return "the targets were given outright, not estimated from samples"
    if declared.columns.conditions:
        names = listed(declared.names[list(declared.columns.conditions)].tolist())
        return f"with a conditional view ({names}) the fit is not one of maximum likelihood"
    if outright.any():
        return f"the targets of {listed(declared.names_of(outright))} are not the samples' means"
    if any(declared.penalty):
        return "a penalty (l1 or l2) biases the weights, so the usual formula does not hold"
    if answer.raw_duals or declared.rows.ratio_bounds:
        return "subject_to or ratio_bounds changes the model, so the usual formula does not hold"
    if answer.is_boundary:
        return "the optimum is on the boundary, where some weights are infinite"
    if answer.redundant.any():
        names = listed(declared.names_of(answer.redundant))
        return f"the weights of {names} are redundant (not unique); drop a dependent feature"
    if declared.program.count > DENSE_LIMIT:
        return f"there are more than {DENSE_LIMIT:,} weights"
    return None


def weight_covariance(declared: Declared, answer: Answer, samples: float | None) -> Array:
    if reason := _obstacle(declared, answer, samples):
        raise ValueError(f"There are no standard errors: {reason}.")
    program = answer.program
    if not program.count:
        return np.zeros((0, 0))
    with borrowed_threads():
        columns, none = np.arange(program.count), np.zeros(program.count)
        root = inverse_root(program.blocks, answer.state, columns, none, careful=True)
    if root is None:
        raise ValueError("There are no standard errors: the information matrix is singular.")
    root = np.apply_along_axis(declared.centring.weights_out, 0, root)
    return root @ root.T / samples


def draw_count(size: object) -> int:
    if not isinstance(size, Integral) or size < 0:
        raise ValueError(f"size must be a whole number of draws; got {size!r}.")
    return int(size)
