"""The support of a density."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    lower: float
    upper: float
