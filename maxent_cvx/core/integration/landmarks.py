"""Where something happens to functions that can only be evaluated: crossings, peaks and breaks.

Each is bracketed on a grid and then narrowed to the spacing of floats, all brackets at once.
"""

import numpy as np
from numpy.polynomial import chebyshev

from ..arrays import EPS, Array
from .panels import FARTHEST, NEAREST, Function, Panels

MOST = 12  # crossings or turns of one column, for a periodic function has no end of them
MOST_STEPS = 100
MOST_LEVELS = 4  # a column with no more distinct values is a step function
MOST_ROUGH = 1500  # panels searched for breaks at one time
_STEPS = np.linspace(0, 1, 33)
_CLOSED = (1 + chebyshev.chebpts2(17)) / 2
_LAST_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(2 * _CLOSED - 1, 16))[-3:]
_EIGHTHS = (np.arange(1, 8) + np.sin(np.arange(1, 8)) / 7) / 8  # uneven, to miss round numbers


def scan(lower: float, upper: float, hints: Array) -> Array:
    """Points inside the interval: at every scale about zero and each end, and around hints."""
    octaves = np.r_[-996:-48:12, -48:48:0.25, 48:997:12]
    ends = [end for end in (lower, upper) if np.isfinite(end)]
    parts = [origin + side * 2.0**octaves for origin in {0.0, *ends} for side in (-1, 1)]
    hints = np.unique(np.r_[hints, -hints, 0.0])
    parts += [hints, (hints[1:] + hints[:-1]) / 2, np.nextafter(ends, [[lower], [upper]]).ravel()]
    if len(ends) == 2:
        parts.append(np.linspace(lower, upper, 257))
    x = np.unique(np.concatenate(parts))
    return x[(lower < x) & (x < upper) & (abs(x) <= FARTHEST) & ((x == 0) | (abs(x) >= NEAREST))]


def _sampled(function: Function, low: Array, high: Array, column: Array) -> tuple[Array, Array]:
    x = np.minimum(low[:, None] + (high - low)[:, None] * _STEPS, high[:, None])
    x[:, -1] = high
    return x, function(x.ravel()).reshape(*x.shape, -1)[np.arange(len(x)), :, column]


def _roundings(x: Array) -> Array:
    """Zero, then each number to more and more digits."""
    return np.array([[0.0, *(float(f"{v:.{digits}g}") for digits in range(1, 18))] for v in x])


def crossings(function: Function, x: Array, table: Array, levels: Array) -> Array:
    """Where each column passes its level (NaN for none), and where step functions step."""
    found, brackets = [], []
    for column, (values, level) in enumerate(zip(table.T, levels, strict=True)):
        known = np.flatnonzero(~np.isnan(values))
        is_step = len(np.unique(values[known])) <= MOST_LEVELS
        if is_step:
            sides = values[known]
        else:
            known = known[(values[known] > level) | (values[known] < level)]
            sides = values[known] > level
        changes = np.flatnonzero(sides[1:] != sides[:-1])
        # A periodic function crosses everywhere, which says nothing of where the mass is.
        for i in changes if len(changes) <= (MOST_STEPS if is_step else MOST) else ():
            left, right = known[i : i + 2]
            if exact := [*x[left + 1 : right][values[left + 1 : right] == level]]:
                found.append(min(exact, key=abs))
            else:
                middle = (values[left] + values[right]) / 2 if is_step else level
                brackets.append((x[left], x[right], middle, column))
    if not brackets:
        return np.array(found)
    low, high, level, column = np.array(brackets).T
    rows = np.arange(len(low))
    for _ in range(14):
        points, values = _sampled(function, low, high, column.astype(int))
        above = values > level[:, None]
        first = np.maximum((above != above[:, :1]).argmax(axis=1), 1)
        low, high = points[rows, first - 1], points[rows, first]
        if (high <= np.nextafter(low, np.inf)).all():
            break
    return np.r_[found, [min(pair, key=_length) for pair in zip(low, high, strict=True)]]


def _length(value: float) -> int:
    return len(repr(float(value))) if abs(value) > NEAREST else 0


def peaks(function: Function, x: Array, table: Array, both: bool = True) -> Array:
    """The highest local maxima of each column; or, if ``both``, its turns nearest to zero."""
    found, brackets = [], []
    for column, values in enumerate(table.T):
        known = np.flatnonzero(~np.isnan(values))
        at, values = x[known], values[known]
        slopes = np.sign(np.diff(np.clip(values, -FARTHEST, FARTHEST)))
        moves = np.flatnonzero(slopes)
        turns = np.flatnonzero(slopes[moves[1:]] != slopes[moves[:-1]])
        order = turns[np.argsort(abs(at[moves[turns]]), kind="stable")[:MOST]]
        if not both:
            turns = turns[slopes[moves[turns]] > 0]
            order = turns[np.argsort(-values[moves[turns] + 1], kind="stable")[:MOST]]
        for left, right in zip(moves[order], moves[order + 1] + 1, strict=True):
            if at[left] < 0 < at[right] and 0 in at[left:right]:
                found.append(0.0)
            elif right - left > 3:  # a plateau
                found.append(at[(left + right) // 2])
            else:
                brackets.append((at[left], at[right], slopes[left], column))
    if not brackets:
        return np.array(found)
    low, high, sign, column = np.array(brackets).T
    rows, column, start, stop = np.arange(len(low)), column.astype(int), low, high
    best = np.array([x[np.searchsorted(x, end, "right")] for end in low])
    for _ in range(13):
        points, values = _sampled(function, low, high, column)
        top = np.nan_to_num(sign[:, None] * values, nan=-np.inf).argmax(axis=1)
        low, high = points[rows, np.maximum(top - 1, 0)], points[rows, np.minimum(top + 1, 32)]
    # A smooth peak is flat to rounding over many floats, and the plainest of them is the likeliest.
    choices = np.clip(np.c_[_roundings(points[rows, top]), best], start[:, None], stop[:, None])
    values = function(choices.ravel()).reshape(*choices.shape, -1)[rows, :, column]
    top = np.nan_to_num(sign[:, None] * values, nan=-np.inf).argmax(axis=1)
    return np.r_[found, choices[rows, top]]


def breaks(function: Function, panels: Panels, floor: Array) -> Array:
    """Jumps and kinks, which Gauss's nodes can miss: those that move a column by over ``floor``.

    A panel that no polynomial fits, its ends included, is sliced, and so on down. A break is a
    rough panel whose slices are all smooth.
    """
    found, middles, parent = [np.zeros(0)], np.zeros(0), np.zeros(0, int)
    origin = np.arange(len(panels.far))
    for depth in range(20):
        values = panels.values(function, np.maximum(_CLOSED, 1e-15))
        values = np.nan_to_num(np.clip(values, -1e100, 1e100))
        swing, ends = np.ptp(values, axis=1), panels.ends
        floats = np.maximum(abs(panels.far - panels.near) / np.spacing(abs(ends).max(axis=1)), 1)
        noise = 16 * EPS * abs(values).max(axis=1) + swing * (1e-7 + 8 / floats[:, None])
        rough = (abs(_LAST_COEFFICIENTS @ values).max(axis=1) > noise + floor).any(axis=1)
        if depth > 2:
            found.append(np.delete(middles, parent[rough]))
        # Noise is rough all over. It is left to the error estimate.
        crowd = np.bincount(origin, rough)
        order = np.argsort(crowd)
        rough &= ~np.isin(origin, order[np.cumsum(crowd[order]) > MOST_ROUGH])
        if not rough.any():
            break
        panels, origin = panels.take(rough), origin[rough]
        middles = panels.middles
        panels, parent = panels.sliced(_EIGHTHS)
        origin = origin[parent]
    return np.concatenate(found)


def landmarks(function: Function, x: Array, table: Array, levels: Array) -> tuple[Array, Array]:
    """Where the columns cross their levels or step, and where they turn."""
    turns = peaks(function, x, table)
    if len(fresh := np.setdiff1d(turns, x)):  # a narrow dip may cross between points of the grid
        order = np.argsort(x := np.r_[x, fresh])
        x, table = x[order], np.r_[table, function(fresh)][order]
    return np.unique(crossings(function, x, table, levels)), turns


def recessions(function: Function, lower: float, upper: float) -> Array:
    """A row for each end: the rates at which columns grow without bound there, or else zero.

    The last column is a log prior. Where that rules the end out, nothing grows.
    """
    found = []
    for end, inward in ((lower, 1), (upper, -1)):
        if np.isinf(end):
            x = -inward * 2.0 ** np.arange(0, 997, 4)
        else:
            with np.errstate(over="ignore"):
                x = end + inward * max(np.spacing(abs(end)), NEAREST) * 8.0 ** np.arange(
                    332, -1, -1
                )
        table = function(x[(lower < x) & (x < upper)])
        rows, rates = table[table[:, -1] > -np.inf][-6:], np.zeros(table.shape[1])
        if len(rows) == 6 and table[-1, -1] != -np.inf:
            steps = np.diff(rows, axis=0)
            is_steady = (steps[1:] * np.sign(steps[:-1]) > 0.99 * abs(steps[:-1])).all(axis=0)
            rates = steps[-1] * (is_steady & (steps[-1] * np.sign(rows[-1]) > 1e-9))
        found.append(rates[:-1])
    return np.array(found)
