"""The feature operator F, on some rows of a problem.

A row is a group of K cells (a context and its labels) or, in a distribution, a single cell.
Values by cell are arrays of shape (K, G), labels first, for G groups; a distribution has G = 1.
``q`` is such an array of cell masses. ``take`` and ``load`` work on data as the user gave it;
every product needs loaded features.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from .arrays import Array, Table, stack_rows
from .matrix import Matrix
from .per_label import PerLabel

Features: TypeAlias = Matrix | PerLabel


def with_parts(features: Features, parts: Sequence[Table]) -> Features:
    """Other rows, to be loaded in the same way."""
    if isinstance(features, PerLabel):
        return replace(features, table=parts[0])
    return replace(features, parts=tuple(parts))


def concatenate(pieces: Sequence[Features]) -> Features:
    """One after the other."""
    columns = zip(*(piece.parts for piece in pieces), strict=True)
    return with_parts(pieces[0], [stack_rows(column) for column in columns])


def centred(features: Features, centre: Array) -> Features:
    return replace(features, centre=centre)
