"""The feasible set in the user's names: why it is empty, what is in reach, and what is nearest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Table, dense
from ..core.dependence import tolerant
from ..core.errors import InfeasibleError, SolveError, Unresolved
from ..core.exponential import flattened
from ..core.faces import live_cells, refutes
from ..core.program import Program
from ..core.ranges import attainable
from ..solvers.conflicts import extreme, find_conflict, hull, nearest_moments
from ..solvers.dual import solve_dual
from ..solvers.facial import RawConflict, Refuted
from ..solvers.newton import Effort
from .columns import Columns
from .declared import Declared
from .inputs import shown

WAY_OUT = "Change a target, or see problem.nearest_feasible()."


@contextmanager
def explained(declared: Declared) -> Iterator[None]:
    """Turn a solver's refutation into an ``InfeasibleError``."""
    try:
        yield
    except Refuted as refuted:
        raise _infeasible(declared, refuted.direction) from None
    except Unresolved as error:
        name = shown(declared.names[declared.layout.owner[error.feature]])
        raise SolveError(
            f"Feature {name} has a few values so far beyond the rest that float64 cannot hold its "
            "mean to the accuracy needed. Remove them if they stand for missing data, or clip them."
        ) from None
    except RawConflict as conflict:
        certificate = _certificate(declared, conflict.direction)
        certificate = pd.concat([certificate, pd.Series(conflict.raw, dtype=float)])
        names = certificate.index.tolist()
        has_zeros = live_cells(declared.program) < declared.program.cells
        cause = _ruled_out(declared.program) if has_zeros else ""
        opening = _opening(names, cause, conflict.irreducible)
        message = f"{opening} Change a target, or relax subject_to."
        raise InfeasibleError(message, names, certificate.rename("multiplier")) from None


def listed(names: list[Any], most: int = 8) -> str:
    words = [shown(name) for name in names[:most]]
    if len(names) > most:
        words.append(f"{len(names) - most:,} more")
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def clash(names: list[Any]) -> str:
    return f"{listed(names)} cannot {['', 'both ', 'all '][min(len(names), 3) - 1]}hold"


def _opening(names: list[Any], cause: str, irreducible: bool) -> str:
    doubt = "" if irreducible else " Fewer may clash too: the search for a least set timed out."
    return f"{clash(names)}{cause}.{doubt}"


def _ruled_out(program: Program) -> str:
    return " on the available alternatives" if program.labels else " where the prior is not zero"


def _certificate(declared: Declared, direction: Array) -> pd.Series:
    multipliers = declared.series(declared.centring.direction_out(direction), "multiplier")
    return multipliers[multipliers != 0]


def _infeasible(declared: Declared, direction: Array) -> InfeasibleError:
    program = declared.program
    direction, irreducible = find_conflict(program, direction)
    certificate = _certificate(declared, direction / abs(direction).max())
    names = certificate.index.tolist()
    cause = ""
    if program.ratio_bounds:
        cause = " with ratios to the prior between {:g} and {:g}".format(*program.ratio_bounds)
    elif _needs_zeros(program, direction):
        cause = _ruled_out(program)
    sentences = [_opening(names, cause, irreducible)]
    owners = np.unique(declared.layout.owner[direction != 0])
    if len(owners) <= 8:
        shown_ranges = 3 if program.blocks.work < 200_000 else 1
        for owner in owners[::-1][:shown_ranges]:
            sentences += _range_sentence(declared, direction != 0, int(owner))
    return InfeasibleError(" ".join([*sentences, WAY_OUT]), names, certificate)


def _needs_zeros(program: Program, direction: Array) -> bool:
    """Whether the proof would fail if no cell were ruled out beforehand."""
    if live_cells(program) == program.cells:
        return False
    blocks = program.blocks.transform(lambda block: replace(block, log_prior=None))
    return not refutes(replace(program, blocks=blocks), direction)


def _range_sentence(declared: Declared, conflict: Array, owner: int) -> list[str]:
    if owner in declared.columns.conditions:
        return []
    program, column = declared.program, declared.first_column[owner]
    others = conflict & (np.arange(program.count) != column)
    try:
        if others.any() or program.ratio_bounds:
            ends = [extreme(program.keeping(others), column, sign) for sign in (-1.0, 1.0)]
        else:
            ends = list(attainable(program))
    except SolveError:  # the conflict stands without its illustration
        return []
    low, high = (declared.uncentred(end)[column] for end in ends)
    lower, upper = (bound[owner] for bound in declared.bounds)
    asked, limit = (lower, high) if lower - high > low - upper else (upper, low)
    digits = next((d for d in range(6, 17) if f"{asked:.{d}g}" != f"{limit:.{d}g}"), 17)
    if others.any():  # the linear program's zero
        noise = 1e-13 * min(program.scale[column], abs(asked - limit) * 1e6)
        low, high = (0.0 if abs(end) < noise else end for end in (low, high))
    side = "" if lower == upper else "at least " if asked == lower else "at most "
    name, low_text, high_text = (
        shown(declared.names[owner]),
        f"{low:.{digits}g}",
        f"{high:.{digits}g}",
    )
    subject = f"Given {listed(declared.names_of(others))}, {name}" if others.any() else name
    reach = (
        f"is {low_text}" if low_text == high_text else f"lies between {low_text} and {high_text}"
    )
    return [f"{subject} {reach}, and {side}{asked:.{max(digits, 12)}g} was asked for."]


def _check_feasible(program: Program) -> None:
    """Raises ``Refuted``. Soft targets and the prior's shape have no say."""
    hard = program.keeping(program.hard)
    if not program.ratio_bounds:
        hard = replace(hard, blocks=flattened(program.blocks), prior_span=0.0)
    solve_dual(hull(tolerant(hard)), Effort(1e-8))


def range_of(declared: Declared, table: Table, condition: Table | None) -> tuple[float, float]:
    with explained(declared):
        _check_feasible(declared.program)

    def optimum(objective: Table, sign: float, *watched: Table) -> Array:
        wider = declared.changed(declared.columns.with_free([*watched, objective]))
        moments = extreme(wider.program, wider.program.count - 1, sign)
        return wider.uncentred(moments)[-1 - len(watched) :]

    values = dense(table).astype(float)
    if condition is None:
        return float(optimum(values, -1.0)[0]), float(optimum(values, 1.0)[0])
    inside, values = condition.astype(float), np.where(condition, values, 0.0)
    total, share = optimum(inside, 1.0, values)
    if share < 1e-12:
        raise ValueError(
            "range_of: every feasible distribution gives the condition no probability."
        )

    def end(sign: float) -> float:
        """Dinkelbach's iteration: the ratio is at its end once no distribution can beat it."""
        ratio = total / share
        while True:
            gained, mass, gain = optimum(values - ratio * inside, sign, values, inside)
            if mass < 1e-12 or sign * gain <= 1e-12 * mass * float(abs(values).max()):
                return float(ratio)
            ratio = gained / mass

    return end(-1.0), end(1.0)


def nearest_columns(declared: Declared) -> Columns:
    """The columns with the least total move of their bounds, in standard deviations."""
    columns = declared.columns
    try:
        _check_feasible(declared.program)
        return columns
    except Refuted:
        pass
    masks = [mask.astype(float) for mask in columns.conditions.values()]
    wider = declared.changed(columns.with_free(masks)) if masks else declared
    program = wider.program
    moments = nearest_moments(program)
    miss = np.where(program.hard, program.violation(moments), 0.0)
    attained = wider.uncentred(moments)
    shares = dict(zip(columns.conditions, attained[len(attained) - len(masks) :], strict=True))
    lower, upper = columns.lower.copy(), columns.upper.copy()
    for column in np.flatnonzero(abs(miss) > program.target_rounding):
        owner = wider.layout.owner[column]
        value = wider.layout.pivot[column] + attained[column] / shares.get(owner, 1.0)
        is_equality = program.equal[column] or np.isnan(lower[owner])
        if miss[column] > 0 or is_equality:
            lower[owner] = value
        if miss[column] < 0 or is_equality:
            upper[owner] = value
    return replace(columns, lower=lower, upper=upper)
