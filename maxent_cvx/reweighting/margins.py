"""Margins as users give them: read, brought to one total, and matched with the data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InfeasibleError
from ..explain.tables import label, number
from ..modeling.inputs import non_negative, numeric, shown
from ..modeling.outcomes import suggestion
from .cells import Cells, Coded, composed, pooled
from .frames import Frame

ROUNDING = 0.01 + 1e-12  # how far apart totals may be, as a share of the greater

Level = tuple[Any, ...]  # a value for each of a margin's columns; None is a missing one


@dataclass(frozen=True, eq=False)
class Margin:
    columns: tuple[Hashable, ...]
    levels: list[Level]
    targets: Array

    @property
    def what(self) -> str:
        return f"Margin {_shown(self.columns)}"

    @property
    def total(self) -> float:
        return float(self.targets.sum())

    def is_shares(self, total: float | None) -> bool:
        """Fractions are shares whatever they sum to, unless that is the total asked for."""
        are_fractions = self.targets.max() <= 1 and bool((self.targets % 1).any())
        return _agree(self.total, 1) or (are_fractions and not _agree(self.total, total or 0))


def _shown(parts: tuple[Any, ...]) -> str:
    return shown(parts[0]) if len(parts) == 1 else f"({', '.join(map(shown, parts))})"


def level_name(columns: Sequence[Hashable], level: Level) -> str:
    return ", ".join(f"{c}={label(value)}" for c, value in zip(columns, level, strict=True))


def without_rows(name: str, message: str) -> InfeasibleError:
    """A positive target for an indicator that is zero everywhere is its own proof."""
    certificate = pd.Series([1.0], pd.Index([name], name="constraint"), name="multiplier")
    way_out = "If not, merge" if message.endswith("?") else "Merge"
    return InfeasibleError(f"{message} {way_out} it with another level.", [name], certificate)


def read_margin(key: Hashable, given: Any, frame: Frame) -> Margin:
    columns = key if isinstance(key, tuple) and key not in frame.columns else (key,)
    what = f"Margin {_shown(columns)}"
    keys, values = _entries(columns, given, what)
    if not keys:
        raise ValueError(f"{what}: it has no targets.")
    levels: dict[Level, None] = {}
    for entry in keys:
        parts = entry if isinstance(entry, tuple) and columns is key else (entry,)
        if len(parts) != len(columns):
            raise ValueError(f"{what}: {shown(entry)} is not a tuple with a level of each column.")
        level = tuple(None if pd.isna(part) is True else composed(part) for part in parts)
        if level in levels:
            raise ValueError(f"{what}: {_shown(level)} has two targets.")
        levels[level] = None

    def place(position: int) -> str:
        return f"level {_shown([*levels][position])}"

    targets = numeric(values, what, place)
    if targets.ndim != 1:
        raise ValueError(f"{what}: expected one number a level; got {shown(values[0])}.")
    return Margin(columns, [*levels], non_negative(targets, what, place))


def _entries(columns: tuple[Hashable, ...], given: Any, what: str) -> tuple[list[Any], list[Any]]:
    if nw.dependencies.is_into_dataframe(given):
        table = nw.from_native(given)
        rest = [name for name in table.columns if name not in columns]
        if len(rest) == 1 and len(table.columns) == len(columns) + 1:  # a row for each level
            keys = list(zip(*(table[name].to_list() for name in columns), strict=True))
            return [k if len(k) > 1 else k[0] for k in keys], table[rest[0]].to_list()
        if isinstance(given, pd.DataFrame) and len(rest) == given.shape[1]:
            is_one_column = given.shape[1] == 1 and given.index.nlevels == len(columns)
            given = given.iloc[:, 0] if is_one_column else given.stack(future_stack=True)
    if isinstance(given, pd.Series):
        if len(columns) > 1 and set(given.index.names) == set(columns):
            given = given.reorder_levels(list(columns))
        return given.index.tolist(), given.tolist()
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{what}: expected a dict or Series from level to target, or a frame with the "
            f"margin's columns and one of targets; got a {type(given).__name__}."
        )
    return list(given), list(given.values())


def _agree(first: float, second: float) -> bool:
    return abs(first - second) <= ROUNDING * max(first, second)


def common_total(margins: Sequence[Margin], total: float | None) -> tuple[float | None, list[str]]:
    """That of the margins which are counts, and a sentence on any that had to be rescaled."""
    counts = sorted((m for m in margins if not m.is_shares(total)), key=lambda m: m.total)
    if counts and not _agree(counts[0].total, counts[-1].total):
        least, most = counts[0], counts[-1]
        raise ValueError(
            f"{least.what} sums to {number(least.total, 12)}, but {_shown(most.columns)} to "
            f"{number(most.total, 12)}. Totals must agree within 1%. Correct them, or give shares."
        )
    common = median_low(margin.total for margin in counts) if counts else None
    notes = []
    for margin in margins:
        wanted = common if common and margin in counts else 1.0
        sums = f"{margin.what} sums to {number(margin.total, 12)}"
        if not _agree(margin.total, wanted):
            raise ValueError(
                f"{sums}, but shares must sum to 1 within 1%. If they are counts, pass "
                f"total={number(margin.total, 12)}."
            )
        if abs(margin.total - wanted) > 1e-9 * wanted:
            notes.append(f"{sums}, and was rescaled to {number(wanted, 12)}.")
    return common, notes


def matched(
    margin: Margin, by_cell: Sequence[Coded], cells: Cells, frame: Frame
) -> tuple[Margin, Array]:
    """The margin on the levels that occur, and each cell's position among them."""
    groups = pooled(by_cell)
    seen = list(zip(*(column.take(groups.example).values() for column in by_cell), strict=True))
    position = {level: j for j, level in enumerate(margin.levels)}
    found = np.array([position.get(level, -1) for level in seen])
    is_absent = np.ones(len(position), bool)
    is_absent[found[found >= 0]] = False
    absent = [margin.levels[j] for j in np.flatnonzero(is_absent)]
    if (found < 0).any():
        row = int(np.argmax((found < 0)[groups.of_row][cells.of_row]))
        stranger = seen[groups.of_row[cells.of_row[row]]]
        raise ValueError(f"{margin.what}: {_no_target(margin, stranger, absent, frame.place(row))}")
    for level in absent:
        if target := margin.targets[position[level]]:
            trouble = f"{_shown(level)} has a target of {number(target)} but no rows."
            message = f"{margin.what}: {trouble}{_near(level, seen)}"
            raise without_rows(level_name(margin.columns, level), message)
    kept = np.flatnonzero(~is_absent)
    present = Margin(margin.columns, [margin.levels[j] for j in kept], margin.targets[kept])
    return present, np.searchsorted(kept, found)[groups.of_row]


def _no_target(margin: Margin, level: Level, unused: list[Level], place: str) -> str:
    for column, value in zip(margin.columns, level, strict=True):
        if value is None:
            return (
                f"the value of {shown(column)} at {place} is missing. Fill or drop such rows, "
                "or give the level None a target."
            )
    hint = _near(level, unused) or _near(level, margin.levels)
    if not hint and unused:
        hint = f" The target for {_shown(unused[0])} has no rows."
    way_out = hint or " Give it one, which may be 0, or drop its rows."
    return f"{_shown(level)}, at {place}, has no target.{way_out}"


def _near(level: Level, others: Sequence[Level]) -> str:
    """The nearest spelling of the first part that none of the others has."""
    for position, value in enumerate(level):
        known = dict.fromkeys(other[position] for other in others)
        if value not in known:
            return suggestion(label(value), known)
    return ""
