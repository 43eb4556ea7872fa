"""The two ways in which a well-formed problem can fail to give a solution."""

from collections.abc import Hashable, Sequence
from typing import Any


class SolveError(RuntimeError):
    """No route could certify an answer."""


class InfeasibleError(ValueError):
    """No distribution meets the constraints.

    Attributes
    ----------
    conflict : list
        Names of constraints that cannot all hold, though any fewer can.
    certificate : pandas.Series
        Multipliers ``d`` by name, signed as weights are. The constraints demand a greater
        ``E(d·f)`` than any distribution gives.
    """

    def __init__(
        self, message: str, conflict: Sequence[Hashable] = (), certificate: Any = None
    ) -> None:
        super().__init__(message)
        self.conflict = list(conflict)
        self.certificate = certificate


class Undecided(SolveError):
    """The linear program for the verdict gave no answer."""


class Unresolved(SolveError):
    """A few values of a feature are so large that its mean has lost the digits of the rest."""

    def __init__(self, feature: int) -> None:
        self.feature = feature
