"""What several plots need to know of a problem or a solution, from their public members."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import InfeasibleError
from ..summary import some
from ..tables import label

SMALL = 100_000  # values of features; above it a plot that solves or probes uses fewer points


class Unsuitable(ValueError):
    """A plot does not suit this problem. The message says why."""


def is_solution(subject: Any) -> bool:
    return hasattr(type(subject), "finite_weights")


def check_solution(subject: Any, plot: str) -> None:
    if not is_solution(subject):
        raise TypeError(
            f"plot.{plot} takes a solution, such as problem.solve(); got {type(subject).__name__}."
        )


def problem_of(subject: Any, plot: str) -> Any:
    problem = subject.problem if is_solution(subject) else subject
    if not hasattr(problem, "dual_function"):
        raise TypeError(f"plot.{plot} takes a problem or a solution; got {type(subject).__name__}.")
    if not problem.has_data:
        raise Unsuitable(f"plot.{plot} needs the data, and this solution was kept without it.")
    return problem


def solved(subject: Any, plot: str) -> Any:
    """The solution of the problem as declared, or None if it is infeasible."""
    if not is_solution(subject):
        try:
            return subject.solve("newton", progress=False)
        except InfeasibleError:
            return None
    if subject.raw_duals:
        raise Unsuitable(
            f"plot.{plot} cannot draw the constraints given by subject_to. "
            "Pass solution.problem to see the problem without them."
        )
    return subject


def position(problem: Any, name: Hashable) -> int:
    names = problem.constraints.index.tolist()
    if name not in names:
        known = f"The names are {some(names)}" if names else "The problem has none"
        raise ValueError(f'No constraint is named "{label(name)}". {known}.')
    return names.index(name)


def work(problem: Any) -> float:
    """About how many values of features one pass reads."""
    if problem.kind == "density":
        return SMALL + 1
    labels = 1 if problem.labels is None else len(problem.labels)
    return len(problem.index) * labels * max(len(problem.constraints), 1)


def primal_value(solution: Any) -> float:
    """What the primal minimises. A soft target misses by sd²·w, which costs (sd·w)²/2."""
    problem = solution.problem
    penalty = float(((problem.constraints["sd"] * solution.finite_weights) ** 2).sum()) / 2
    return penalty + (solution.relative_entropy if problem.has_prior else -solution.entropy)


def reach(change: Callable[[float], float], wanted: float, guess: float, halvings: int) -> float:
    """About the distance at which a growing ``change`` comes to ``wanted``.

    It is infinite, or zero, if that is over a million times the guess, or under a millionth.
    """
    is_near = change(guess) < wanted
    factor = 4.0 if is_near else 0.25
    for _ in range(10):
        if (change(guess * factor) < wanted) != is_near:
            break
        guess *= factor
    else:
        return np.inf if is_near else 0.0
    near, far = sorted([guess, guess * factor])
    for _ in range(halvings):
        middle = (near + far) / 2
        near, far = (middle, far) if change(middle) < wanted else (near, middle)
    return near


def scales(problem: Any) -> Array:
    """Each feature's standard deviation, or 1 if it is constant. Weights go as its inverse."""
    scale = problem.constraints["scale"].to_numpy()
    return np.where(scale > 0, scale, 1.0)


def influence(solution: Any) -> Array:
    """The size of each weight, in units that can be compared."""
    return solution.weights.abs().to_numpy() * scales(solution.problem)


def tidy_weights(solution: Any) -> Array:
    """The weights, with zero for those that are only rounding."""
    return np.where(influence(solution) < 1e-13, 0.0, solution.weights)
