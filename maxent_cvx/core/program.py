"""The one internal form.

    minimise    Σ_g mass_g · KL(P_g ‖ prior_g)  +  Σ_j dist(e_j, [lower_j, upper_j])² / (2·s_j)
    over        one distribution P_g for each group g,   e = Σ_g mass_g · E_{P_g}(f)

A feature with softness s_j = 0 is hard: its moment e_j must lie within its bounds. The dual is

    ψ(w) = Σ_j min(w_j·lower_j, w_j·upper_j) − Σ_j s_j·w_j² / 2 − Σ_g mass_g · log Z_g(w)

so an l2 penalty is a softness, and an l1 penalty is an interval around the target.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .arrays import EPS, Array, ratio
from .blocks import Blocks, NoBlocks

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Program:
    blocks: Blocks
    lower: Array
    upper: Array
    softness: Array
    scale: Array  # each feature's standard deviation within groups, over equally likely cells
    magnitude: Array  # the typical size of its values, which sets their rounding error
    offset: Array  # the size of what centring took from it
    data_moments: Array | None = None  # e under the observed data, if there is any
    prior_span: float = 0.0  # the range of the finite log prior
    ratio_bounds: tuple[float, float] | None = None
    grain: Array | float = 0.0  # the rounding of values that were stored in a short float
    _memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def count(self) -> int:
        return len(self.lower)

    @property
    def labels(self) -> int | None:
        return self.blocks.template.labels

    @property
    def length(self) -> int:
        return sum(self.blocks.lengths)

    @property
    def cells(self) -> int:
        return self.length * (self.labels or 1)

    @cached_property
    def hard(self) -> Array:
        return self.softness == 0

    @cached_property
    def is_mostly_hard(self) -> bool:
        return 2 * int(self.hard.sum()) > self.count

    @cached_property
    def equal(self) -> Array:
        return self.lower == self.upper

    @cached_property
    def all_equal(self) -> bool:
        return bool(self.equal.all())

    @cached_property
    def half_precision(self) -> Array:
        """``1 / (2·softness)``, and zero where a feature is hard."""
        return ratio(0.5, self.softness)

    @cached_property
    def target_size(self) -> Array:
        """The size of the bound that is nearest to zero."""
        nearest = np.minimum(abs(self.lower), abs(self.upper))
        return np.where(np.isfinite(nearest), nearest, 0.0)

    @cached_property
    def target_rounding(self) -> Array:
        """How far a target may be from the number that it was written for."""
        return 4 * EPS * (self.target_size + self.offset)

    @property
    def sum_noise(self) -> float:
        """The relative error of a sum over the cells, which grows where it is taken in order."""
        return EPS * (256 + min(self.cells, 4e6) / 32)

    @cached_property
    def slop(self) -> Array:
        """A miss this small is rounding, in the target or in the sum that it is compared with."""
        return self.target_rounding + self.sum_noise * (self.magnitude + self.target_size)

    def once(self, key: Any, compute: Callable[[], R]) -> R:
        """A fact about this program that takes a pass to find, found on first use."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def demand(self, w: Array) -> float:
        """The least ``w·e`` that the bounds allow."""
        if self.all_equal:
            return float(w @ self.lower)
        return float(w @ np.where(w > 0, self.lower, np.where(w < 0, self.upper, 0.0)))

    def dual(self, w: Array, log_partition: float) -> float:
        return self.demand(w) - float(self.softness @ w**2) / 2 - log_partition

    def violation(self, moments: Array) -> Array:
        """The signed move that brings each moment within its bounds."""
        return np.minimum(np.maximum(moments, self.lower), self.upper) - moments

    def penalty(self, moments: Array) -> float:
        return float(self.violation(moments) ** 2 @ self.half_precision)

    def residual(self, w: Array, moments: Array) -> Array:
        """The least supergradient of ψ, which is zero at the optimum."""
        pull = moments + self.softness * w
        if self.all_equal:
            return self.lower - pull
        bound = np.where(w > 0, self.lower, self.upper)
        return np.where(w == 0, self.violation(pull), bound - pull)

    def keeping(self, kept: Array) -> Program:
        """The program with every other constraint lifted."""
        lower, upper = np.where(kept, self.lower, -np.inf), np.where(kept, self.upper, np.inf)
        return replace(self, lower=lower, upper=upper)

    @cached_property
    def is_rare(self) -> Array:
        """Targets so small beside their feature's scale that only a relative error will do."""
        return self.target_size < 1e-4 * self.scale

    def with_room(self, room: Array) -> Program:
        """The program with targets that are less sure by this much."""
        result = replace(self, offset=self.offset + room / (4 * EPS))
        result._memo.update(self._memo)  # the rows are the same, and so is all that they gave
        return result

    def without_rows(self) -> Program:
        blocks = self.blocks
        gone = NoBlocks((), blocks.lengths, blocks.template, blocks.work, blocks.has_prior)
        return replace(self, blocks=gone)

    def tempered(self, power: float) -> Program:
        """The program with its prior raised to a power. Zeros stay zeros."""

        def raised(block: Any) -> Array:
            return np.where(block.allowed, power * block.grid(block.log_prior), -np.inf)

        blocks = self.blocks.with_log_prior(raised)
        return replace(self, blocks=blocks, prior_span=power * self.prior_span)
