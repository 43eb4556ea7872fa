"""A distribution over outcomes, declared by what is known of it."""

from typing import Any

import numpy as np

from .base import BaseProblem
from .columns import evaluated, named
from .declared import Penalty, Rows, declare
from .inputs import check_fits
from .interval import Interval
from .outcomes import Outcomes


class Problem(BaseProblem):
    """The distribution of greatest entropy that meets some constraints.

    Parameters
    ----------
    outcomes
        Distinct hashables; a data frame with an outcome a row; or an `Interval`, for a density.
    constraints
        A dict from name to constraint, or a list (named ``"c1"``, ``"c2"``, ...).
    samples
        Observed outcomes, or a dict of their counts. A bare feature among the constraints then
        has its mean in the samples as its target.
    prior, log_prior
        A value for each outcome, not necessarily normalised; zeros (``-inf``) are allowed. The
        objective becomes least relative entropy.
    ratio_bounds
        ``(low, high)``, with ``low ≤ 1 ≤ high``: bounds on each probability over its prior.

    Examples
    --------
    >>> from maxent_cvx import E
    >>> solution = Problem(range(1, 7), {"mean": E(lambda k: k) == 4.5}).solve()
    >>> round(solution.entropy, 6)
    1.613581
    """

    kind = "distribution"

    def __new__(cls, outcomes: Any = None, *arguments: Any, **keywords: Any) -> "Problem":
        if isinstance(outcomes, Interval):
            from .density import DensityProblem  # a subclass, so it cannot be imported sooner

            return super().__new__(DensityProblem)
        return super().__new__(cls)

    def __init__(
        self,
        outcomes: Any,
        constraints: Any = (),
        *,
        samples: Any = None,
        prior: Any = None,
        log_prior: Any = None,
        ratio_bounds: tuple[float, float] | None = None,
    ) -> None:
        space, constraints = Outcomes(outcomes), named(constraints)
        if samples is not None or not constraints or callable(prior) or callable(log_prior):
            check_fits(space.cells, 0)
        logs, bounds = space.log_prior(prior, log_prior), _checked_ratio_bounds(ratio_bounds)
        if bounds and logs is None:
            logs = np.full(space.cells, -np.log(space.cells))
        size = shares = None
        if samples is not None:
            counts = space.counts(samples)
            size = float(counts.sum())
            shares = counts / size
        columns = evaluated(space, constraints, None if shares is None else lambda: shares)
        rows = Rows(None, logs, shares, bounds)
        self._set(_declared=declare(space, columns, rows, Penalty()), sample_size=size)


def _checked_ratio_bounds(bounds: Any) -> tuple[float, float] | None:
    if bounds is None:
        return None
    if np.shape(bounds) != (2,) or None in bounds or not 0 <= bounds[0] <= 1 <= bounds[1]:
        raise ValueError(
            f"ratio_bounds must be (low, high) with 0 <= low <= 1 <= high; got {bounds}. "
            "The ratios average to one."
        )
    low, high = map(float, bounds)
    return None if (low, high) == (0, np.inf) else (low, high)
