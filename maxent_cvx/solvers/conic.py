"""The primal, written with cvxpy's entropy atom, and its dual variables read back as weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import INSTALLED_CONIC_SOLVERS, SOLVER_MAP_CONIC

from ..core.arrays import Array
from ..core.errors import SolveError
from .presolve import Cells

# QDLDL is as fast here as the threaded factorisation, which would ignore thread limits.
_CLARABEL = {"direct_solve_method": "qdldl", "time_limit": 120}
# The usual settings, then those tried if the answer does not verify.
SETTINGS: dict[str, list[dict[str, Any]]] = {
    "clarabel": [
        {**_CLARABEL, "max_step_fraction": 0.9},
        {**_CLARABEL, "max_step_fraction": 0.7, "equilibrate_enable": False},
    ],
    "scs": [
        {"eps_abs": 1e-6, "eps_rel": 1e-6, "max_iters": 20_000, "time_limit_secs": 60},
        {"eps_abs": 1e-8, "eps_rel": 1e-8, "max_iters": 100_000, "time_limit_secs": 60},
    ],
}


@dataclass(frozen=True)
class Primal:
    """maximise  H(P) + E_P(log prior)   subject to  lower ≤ E_P(f) ≤ upper,  Σ_y P(y|x) = 1."""

    cells: Cells
    p: Any
    penalty: Any
    normalisation: Any
    moments: list[tuple[Array, float, Any]]  # features, the sign from dual to weight, constraint
    box: list[Any]

    @staticmethod
    def of(cells: Cells) -> "Primal":
        p = cp.Variable(len(cells.mass), name="p")
        expected, penalty = softened(cells, p)
        equal = cells.lower == cells.upper
        moments = []
        # With E on the left, w = −dual for E == b and E <= b, and w = +dual for E >= b.
        if len(rows := np.flatnonzero(equal)):
            moments.append((rows, -1.0, expected[rows] == cells.lower[rows]))
        if len(rows := np.flatnonzero(~equal & np.isfinite(cells.upper))):
            moments.append((rows, -1.0, expected[rows] <= cells.upper[rows]))
        if len(rows := np.flatnonzero(~equal & np.isfinite(cells.lower))):
            moments.append((rows, +1.0, expected[rows] >= cells.lower[rows]))
        return Primal(cells, p, penalty, cells.summing @ p == 1, moments, ratio_box(cells, p))

    def objective(self, solver: str) -> Any:
        # SCS rounds to zero what is below about 1e-4 in its cones, so there p is magnified.
        zoom = min(100, np.bincount(self.cells.group).max()) if solver == "scs" else 1
        return entropy(self.cells, self.p, zoom) - self.penalty

    @property
    def constraints(self) -> list[Any]:
        return [self.normalisation, *(row for _, _, row in self.moments), *self.box]

    def weights(self) -> Array:
        w = np.zeros(len(self.cells.lower))
        for rows, sign, constraint in self.moments:
            w[rows] += sign * constraint.dual_value
        return w

    def log_partition(self) -> Array:
        return self.normalisation.dual_value / self.cells.group_mass + 1


def entropy(cells: Cells, p: Any, zoom: float = 1) -> Any:
    """Less the divergence from the prior. ``rel_entr`` would fail on tiny priors."""
    spread = cp.entr(p) if zoom == 1 else cp.entr(zoom * p) / zoom
    tilt = cells.log_prior + np.log(zoom)
    return cells.mass @ spread + (cells.mass * tilt) @ p if tilt.any() else cells.mass @ spread


def softened(cells: Cells, p: Any) -> tuple[Any, Any]:
    """E_P(f) less a penalised miss. Being a variable, the miss leaves the row its dual."""
    if not len(cells.lower):
        return None, 0.0
    expected = cells.expectation @ p
    if not cells.softness.any():
        return expected, 0.0
    miss = cp.Variable(len(cells.lower), name="miss")
    return expected - cp.multiply(np.sqrt(cells.softness), miss), cp.sum_squares(miss) / 2


def ratio_box(cells: Cells, p: Any) -> list[Any]:
    if not cells.ratio_bounds:
        return []
    (low, high), prior = cells.ratio_bounds, np.exp(cells.log_prior)
    return [p >= low * prior] * (low > 0) + [p <= np.minimum(high * prior, 2)] * (high < np.inf)


def check_solver(name: str) -> None:
    able = [
        known.lower()
        for known in INSTALLED_CONIC_SOLVERS
        if cp.ExpCone in SOLVER_MAP_CONIC[known].SUPPORTED_CONSTRAINTS
    ]
    if name not in able:
        choices = ", ".join(map(repr, ["auto", "newton", *able]))
        raise ValueError(
            f"solver={name!r} is not an installed solver with exponential cones. Use {choices}."
        )


def run(objective: Any, constraints: Sequence[Any], solver: str, options: Mapping[str, Any]) -> Any:
    """Maximise in a fresh problem: options persist on one, and threads cannot share it."""
    problem = cp.Problem(cp.Maximize(objective), list(constraints))
    data, chain, inverse = problem.get_problem_data(solver.upper(), solver_opts=dict(options))
    try:
        result = chain.solve_via_data(problem, data, solver_opts=dict(options))
        if solver == "scs" and result["info"]["status_val"] == -5:  # SCS swallows Ctrl-C
            raise KeyboardInterrupt
        # Not `unpack_results`, which warns of inaccuracy: verification is the judge of that.
        solution = chain.invert(result, inverse)
    except cp.SolverError as error:
        raise SolveError(f"{solver} failed: {error}") from error
    if solution.status not in cp.settings.SOLUTION_PRESENT:
        raise NoPoint(
            f"{solver} gave no point; its status was {solution.status!r}.", solution.status
        )
    with np.errstate(all="ignore"):
        problem.unpack(solution)
    return int(solution.attr.get(cp.settings.NUM_ITERS) or 0)


class NoPoint(SolveError):
    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status


class Textbook(NamedTuple):
    """The plain primal, to solve or extend by hand."""

    problem: Any  # a cvxpy.Problem
    p: Any  # its variable: by outcome, or by sample and label
    constraints: dict[Any, Any]  # by name
    normalisation: Any


def textbook(cells: Cells, names: Sequence[Any]) -> Textbook:
    variable = cp.Variable(cells.kept.shape, name="p")
    flat = cp.vec(variable, order="C")
    p = flat if cells.kept.all() else flat[np.flatnonzero(cells.kept)]
    miss = cp.Variable(len(names), name="miss") if cells.softness.any() else None
    named = {}
    for j, (name, lower, upper) in enumerate(zip(names, cells.lower, cells.upper, strict=True)):
        expected = cp.sum(cells.expectation[[j]] @ p)
        if miss is not None and cells.softness[j]:
            expected = expected - np.sqrt(cells.softness[j]) * miss[j]
        if lower == upper:
            named[name] = expected == lower
        elif np.isfinite(lower) and np.isfinite(upper):
            named[name] = cp.hstack([lower - expected, expected - upper]) <= 0
        elif np.isfinite(lower) or np.isfinite(upper):
            side = expected >= lower if np.isfinite(lower) else expected <= upper
            # A conditional interval is two features under one name.
            named[name] = cp.hstack([named[name].expr, side.expr]) <= 0 if name in named else side
    normalisation = cp.sum(variable, axis=variable.ndim - 1) == 1
    rest = [] if cells.kept.all() else [flat[np.flatnonzero(~cells.kept)] == 0]
    objective = entropy(cells, p) - (0 if miss is None else cp.sum_squares(miss) / 2)
    constraints = [*named.values(), normalisation, *rest, *ratio_box(cells, p)]
    return Textbook(cp.Problem(cp.Maximize(objective), constraints), variable, named, normalisation)
