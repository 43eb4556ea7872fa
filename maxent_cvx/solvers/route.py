"""Which route a solve takes, and the sizes past which the conic one is refused."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..core.dependence import tolerant
from ..core.errors import SolveError
from ..core.per_label import PerLabel
from ..core.program import Program
from .answer import Answer
from .dual import solve_dual
from .newton import Effort

AUTO_CELLS = 2_000
AUTO_ENTRIES = 100_000
CONIC_CELLS = 100_000
SCS_CELLS = 20_000
CONIC_ENTRIES = 2_000_000


def entries(program: Program) -> int:
    """The number of feature values that a conic solver would be handed."""
    template = program.blocks.template
    stored = program.blocks.work - 2 * program.cells
    return stored * template.labels if isinstance(template, PerLabel) else stored


def solve(
    program: Program,
    solver: str,
    effort: Effort,
    subject_to: Callable[[Any], Any] | None,
    options: Mapping[str, Any],
) -> Answer:
    """A verified answer. ``"auto"`` is the primal for a small problem or raw constraints."""
    program = tolerant(program)
    is_small = program.cells <= AUTO_CELLS and entries(program) <= AUTO_ENTRIES
    suits_conic = is_small and program.blocks.is_local and "max_iterations" not in options
    if solver == "newton" or (solver == "auto" and subject_to is None and not suits_conic):
        if subject_to is not None:
            raise ValueError('subject_to needs a conic solver; solver="newton" cannot take it.')
        if unknown := sorted(set(options) - {"max_iterations"}):
            raise ValueError(f"The dual route's only option is max_iterations; got {unknown}.")
        return solve_dual(program, replace(effort, **options)).verified()
    if solver != "auto":
        return _conic(program, solver, effort, subject_to, options)
    try:
        return _conic(program, "clarabel", effort, subject_to, options)
    except SolveError:
        # Options were written for one solver, and SCS takes less than Clarabel.
        if options or program.cells > SCS_CELLS:
            raise
        if subject_to is None:
            return solve_dual(program, effort).verified()
        return _conic(program, "scs", effort, subject_to, {})


def check_conic_size(program: Program, most_cells: int = CONIC_CELLS) -> None:
    if program.cells > most_cells or entries(program) > CONIC_ENTRIES:
        raise ValueError(
            f"This problem is too large for the conic route: {program.cells:,} cells and "
            f"{entries(program):,} feature values, against limits of {most_cells:,} and "
            f'{CONIC_ENTRIES:,}. Use solver="newton", the dual route (it takes no subject_to).'
        )
    if not program.blocks.is_local:
        raise ValueError('Dask arrays run on the dual route only. Use solver="newton".')


def _conic(
    program: Program,
    solver: str,
    effort: Effort,
    subject_to: Callable[[Any], Any] | None,
    options: Mapping[str, Any],
) -> Answer:
    check_conic_size(program, SCS_CELLS if solver == "scs" else CONIC_CELLS)
    # These import cvxpy, which takes a second and which the dual route does without.
    from .conic import check_solver
    from .primal import solve_primal
    from .raw import solve_raw

    check_solver(solver)
    if subject_to is None:
        return solve_primal(program, solver, options, effort)
    return solve_raw(program, subject_to, solver, options, effort)
