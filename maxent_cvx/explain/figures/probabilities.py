"""The answer itself: a distribution or density beside its prior, or P(y|x) by sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from .canvas import BLUE, COLOURS, GREY, PALE, RED, legend, name_ticks, prepared, short
from .reading import Unsuitable, check_solution, problem_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ...modeling.solution import Solution

MOST_BARS = 32
MOST_POINTS = 500


def distribution(solution: Solution, ax: Axes | None = None, *, by: Any = None) -> Axes:
    """The distribution or density beside its prior; for a conditional model, P(y|x) by sample.

    Parameters
    ----------
    by
        A number for each outcome, such as each scenario's return. Its histogram is drawn instead.

    Examples
    --------
    >>> from maxent_cvx import P, Problem
    >>> ax = distribution(Problem(range(1, 7), [P({3, 6}) == 1 / 2]).solve())
    >>> [round(float(bar.get_height()), 3) for bar in ax.containers[0]]
    [0.125, 0.125, 0.25, 0.125, 0.125, 0.25]
    """
    check_solution(solution, "distribution")
    problem = problem_of(solution, "distribution")
    if by is not None and problem.kind != "distribution":
        raise Unsuitable("by: only a distribution on a finite set of outcomes has a histogram.")
    if problem.kind == "density":
        return _density(solution, ax)
    p = solution.probabilities
    if not isinstance(p, pd.Series | pd.DataFrame):
        raise Unsuitable("The probabilities are a Dask array, which is not loaded to be drawn.")
    if isinstance(p, pd.DataFrame):
        return _by_sample(p, ax)
    prior = np.full(len(p), 1 / len(p))
    names = ("maximum entropy", "uniform")
    if problem.has_prior:
        prior, names = np.exp(np.asarray(problem.log_prior)), ("solution", "prior")
    if by is not None:
        return _histogram(by, p, prior, names, ax)
    if len(p) <= MOST_BARS:
        return _bars(p, prior, names, p.index.isin(solution.zeros), ax)
    return _curves(p, prior, names, ax)


def _outcome_ticks(ax: Axes, index: pd.Index) -> None:
    crowded = len(index) * (1 + max(len(short(name)) for name in index)) > 64
    slant = {"rotation": 45 if len(index) <= 16 else 90, "ha": "right", "va": "center"}
    name_ticks(ax.xaxis, index, 20, **({**slant, "rotation_mode": "anchor"} if crowded else {}))


def _bars(p: pd.Series, prior: Array, names: tuple[str, str], zero: Array, ax: Axes | None) -> Axes:
    ax = prepared(ax, "The distribution", "outcome", "probability")
    x = np.arange(len(p))
    bars = [
        ax.bar(x + 0.16, p.to_numpy(), 0.48, color=BLUE),
        ax.bar(x - 0.25, prior, 0.3, color=PALE),
    ]
    entries: list[tuple[Any, str]] = list(zip(bars, names, strict=True))
    if len(p) <= 10:
        ax.bar_label(bars[0], [f"{v:.3g}" if v else "" for v in p], padding=2, fontsize="small")
    if zero.any():
        (marks,) = ax.plot(x[zero] + 0.16, p[zero], "x", color=RED, clip_on=False, zorder=3)
        entries.append((marks, "forced to zero"))
    _outcome_ticks(ax, p.index)
    ax.set_ylim(0, 1.28 * max(p.max(), prior.max()))
    legend(ax, entries, loc="upper left", ncols=3)
    return ax


def _runs(count: int, most: int) -> tuple[Array, Array]:
    """The starts and lengths of at most ``most`` nearly equal runs of neighbours."""
    edges = np.linspace(0, count, min(count, most) + 1).round().astype(int)
    return edges[:-1], np.diff(edges)


def _curves(p: pd.Series, prior: Array, names: tuple[str, str], ax: Axes | None) -> Axes:
    values = p.to_numpy()
    if p.index.dtype.kind in "iuf" and np.isfinite(x := p.index.to_numpy(float)).all():
        order, across = np.argsort(x), "outcome"
        x = x[order]
    else:
        order, across = np.argsort(-values), "outcomes, ranked from the most probable"
        x = np.arange(1.0, len(p) + 1)
    ax = prepared(ax, f"The distribution on {len(p):,} outcomes", across, "probability")
    starts, lengths = _runs(len(p), MOST_POINTS)
    values, prior = values[order], prior[order]
    x, mean, prior = (np.add.reduceat(v, starts) / lengths for v in (x, values, prior))
    entries: list[tuple[Any, str]] = [
        (ax.plot(x, mean, color=BLUE, marker="." if len(p) <= 120 else "", zorder=3)[0], names[0]),
        (ax.plot(x, prior, "--", color=GREY)[0], names[1]),
    ]
    if len(p) > MOST_POINTS:  # a mean alone would hide a single probable outcome
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        band = ax.fill_between(x, low, high, color=BLUE, alpha=0.25)
        entries.append((band, f"range within each run of up to {lengths.max():,}"))
    ax.set_ylim(bottom=0)
    legend(ax, entries)
    return ax


def _histogram(
    by: Any, p: pd.Series, prior: Array, names: tuple[str, str], ax: Axes | None
) -> Axes:
    if isinstance(by, pd.Series) and not by.index.equals(p.index):
        by = by.reindex(p.index)
    values = np.asarray(by)
    if values.shape != p.shape or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(f"by: expected a finite number for each of the {len(p):,} outcomes.")
    values, name = values.astype(float), getattr(by, "name", None)
    ax = prepared(ax, "The distribution", "value" if name is None else short(name), "probability")
    edges = np.histogram_bin_edges(values, int(np.clip(np.sqrt(len(p)), 10, 80)))
    after, before = (np.histogram(values, edges, weights=mass)[0] for mass in (p, prior))
    steps = [
        ax.stairs(after, edges, color=BLUE, linewidth=2, zorder=3),
        ax.stairs(before, edges, color=PALE, fill=True),
    ]
    legend(ax, list(zip(steps, names, strict=True)))
    return ax


def _density(solution: Any, ax: Axes | None) -> Axes:
    problem = solution.problem
    quantiles = np.asarray(solution.ppf(np.linspace(0.001, 0.999, 101)))
    span, ends = quantiles[-1] - quantiles[0], (problem.interval.lower, problem.interval.upper)
    # An end of the interval is shown unless the mass is so far from it that it would be a spike.
    low, high = (
        end if abs(end - edge) < 2 * span else edge + outward * span
        for end, edge, outward in zip(ends, quantiles[[0, -1]], (-0.05, 0.05), strict=True)
    )
    if problem.has_prior:  # and so is the prior's bulk, if it is near
        near = np.linspace(max(low - span, ends[0]), min(high + span, ends[1]), 200)[1:-1]
        prior = problem.prior_pdf(near)
        bulk = [low, high, *near[prior > 0.01 * prior.max()]]
        low, high = min(bulk), max(bulk)
    x = np.union1d(np.linspace(low, high, 601)[1:-1], quantiles)
    x = x[(ends[0] < x) & (x < ends[1])]  # the density may be infinite at an end
    density = np.asarray(solution.pdf(x))
    ax = prepared(ax, "The density", "x", "probability density")
    name = "solution" if problem.has_prior else "maximum entropy"
    entries = [(ax.plot(x, density, color=BLUE, linewidth=2)[0], name)]
    ax.fill_between(x, density, color=BLUE, alpha=0.15, linewidth=0)
    if problem.has_prior:
        entries.append((ax.plot(x, problem.prior_pdf(x), "--", color=GREY)[0], "prior"))
    inner = density[(x > low + span / 100) & (x < high - span / 100)]
    ax.set(xlim=(low, high), ylim=(0, min(ax.get_ylim()[1], 3 * inner.max())))
    legend(ax, entries)
    return ax


def _by_sample(p: pd.DataFrame, ax: Axes | None) -> Axes:
    values, names = p.to_numpy(), [short(name, 20) for name in p.columns]
    if len(names) > len(COLOURS) + 1:
        kept = np.sort(np.argsort(-values.sum(axis=0))[: len(COLOURS)])
        names = [*(names[k] for k in kept), f"{len(names) - len(kept):,} others"]
        values = np.column_stack([values[:, kept], 1 - values[:, kept].sum(axis=1)])
    if few := len(p) <= MOST_BARS:
        ax = prepared(ax, "The conditional distribution", "sample", "P(y|x)")
        _outcome_ticks(ax, p.index)
    else:
        across = f"{len(p):,} samples, from those that favour the first label to the last"
        ax = prepared(ax, "The conditional distribution", across, "P(y|x)")
        order = np.argsort(values @ np.arange(len(names)))
        starts, lengths = _runs(len(p), 120)
        values = np.add.reduceat(values[order], starts) / lengths[:, None]
        ax.set_xlim(0, len(p))
    entries, below = [], np.zeros(len(values))
    for share, name, colour in zip(values.T, names, [*COLOURS, PALE], strict=False):
        if few:
            layer: Any = ax.bar(range(len(p)), share, bottom=below, color=colour, edgecolor="white")
        else:
            edges = [*starts, len(p)]
            layer = ax.stairs(below + share, edges, baseline=below, fill=True, color=colour)
        entries.append((layer, name))
        below = below + share
    ax.set_ylim(0, 1)
    legend(ax, entries[::-1], loc="upper left", bbox_to_anchor=(1, 1), title="y")
    return ax
