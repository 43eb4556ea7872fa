"""The support of a density."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..core.integration.panels import FARTHEST
from ..explain.tables import number
from .inputs import shown


@dataclass(frozen=True)
class Interval:
    """The real numbers from ``lower`` to ``upper``, either of which may be infinite.

    As the outcomes of a `Problem` it asks for a density. In `P` or ``given=`` it is an event.

    Examples
    --------
    >>> from maxent_cvx import E, P, Problem
    >>> waiting = Problem(Interval(0, np.inf), {"mean": E(lambda x: x) == 2}).solve()
    >>> round(waiting.pdf(0), 9), round(waiting.expect(P(Interval(0, 2))), 6)
    (0.5, 0.632121)
    """

    lower: float
    upper: float

    def __post_init__(self) -> None:
        for name in ("lower", "upper"):
            if not isinstance(end := getattr(self, name), Real):
                raise TypeError(
                    f"Interval: {name} must be a number, or ±np.inf for no end; got {shown(end)}."
                )
            if FARTHEST < abs(float(end)) < np.inf:
                raise ValueError(f"Interval: {name} is {end}. For no end, write ±np.inf.")
            object.__setattr__(self, name, float(end))
        if not self.lower < self.upper:
            raise ValueError(
                f"Interval: lower must be below upper; got {self.lower} and {self.upper}."
            )

    def __call__(self, x: Any) -> Any:
        """Whether x lies in it."""
        return (self.lower <= x) & (x <= self.upper)

    def __str__(self) -> str:
        left = "(−∞" if self.lower == -np.inf else f"[{number(self.lower, 10)}"
        return f"{left}, " + ("∞)" if self.upper == np.inf else f"{number(self.upper, 10)}]")
