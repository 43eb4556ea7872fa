"""Users' functions of x, evaluated on arrays whether or not they take them."""

import inspect
from contextlib import suppress
from functools import partial
from numbers import Real
from types import CellType, FunctionType
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...explain.tables import number
from ..inputs import applied, first_where, numeric, shown
from ..interval import Interval


def place(x: float) -> str:
    return f"x = {number(x, 10)}"


class Curve:
    """A user's function of x, evaluated on arrays whether or not it takes them.

    Where a function of one number overflows, or is outside its domain, its value is NaN.
    """

    def __init__(self, function: Any, what: str, interval: Interval) -> None:
        if not callable(function):
            raise TypeError(
                f"{what}: on an Interval a feature, event or prior is a function of x; "
                f"got {shown(function)}."
            )
        self.given, self.function, self.what = function, _as_it_is_now(function), what
        self.takes_arrays = self.is_transposed = False
        self.shape: tuple[int, ...] = ()
        trial = _ordinary_points(interval)
        results = [self._quietly(float(x)) for x in trial]
        known = [i for i, result in enumerate(results) if not isinstance(result, Exception)]
        together = self._quietly(trial.copy())
        if known:
            singly = self._numbers([results[i] for i in known], trial[known])
            singly = singly.ravel() if singly.size == len(known) else singly
            self.shape = singly.shape[1:]
        # A function may accept an array and yet mean something else by it, as np.max([x, 0]) does.
        with suppress(TypeError, ValueError):
            whole = self._numbers(together, trial).squeeze()
            for turned, table in ((False, whole), (True, whole.T)):
                if table.shape[:1] == trial.shape and (not known or _same(table[known], singly)):
                    self.takes_arrays, self.is_transposed = True, turned
                    self.shape = table.shape[1:]
                    return
        if not known and not isinstance(results[0], ValueError | ArithmeticError):
            self.complain(trial[0])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "function": self.given}  # only the original has a name to go by

    def _quietly(self, x: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self.function(x)
        except Exception as error:
            return error

    def _numbers(self, values: Any, x: Array) -> Array:
        with suppress(ValueError):
            if (array := np.asarray(values)).dtype.kind == "c":  # as from (-1.0) ** 0.5
                values = np.where(array.imag == 0, array.real, np.nan)
        return numeric(values, self.what, lambda i: place(x[i])).astype(float)

    def _at(self, x: float) -> Any:
        try:
            return self.function(x)
        except (ValueError, ArithmeticError):
            return np.full(self.shape, np.nan)

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            if not self.takes_arrays:
                values = applied(self._at, self.what, lambda i: place(x[i]), x.tolist())
                return self._numbers(values, x).reshape(len(x), *self.shape)
            (whole,) = applied(self.function, self.what, lambda _: "an array of x", [x.copy()])
        table = self._numbers(whole, x)
        return (table.T if self.is_transposed else table).reshape(len(x), *self.shape)

    def complain(self, x: float) -> None:
        """Raise the error for a point where there is no value."""
        given = np.array([x]) if self.takes_arrays else float(x)
        with np.errstate(all="ignore"):
            applied(self.function, self.what, lambda _: place(x), [given])
        raise ValueError(f"{self.what}: the value at {place(x)} is NaN. Narrow the Interval.")

    def check_defined(self, x: Array, missing: Array, interval: Interval) -> None:
        """NaN is excused at single points, and where floats give out: far away, or at an end."""
        is_ordinary = missing & (np.r_[missing[1:], False] | np.r_[False, missing[:-1]])
        is_ordinary &= (abs(x) > 1e-12) & (abs(x) < 1e12) | missing.all()
        for end in (interval.lower, interval.upper):
            is_ordinary &= ~np.isclose(x, end, rtol=1e-12, atol=0)
        if first_where(is_ordinary) is None:
            return
        worst = min(x[is_ordinary], key=lambda value: abs(np.log(abs(value) + 1e-300)))
        try:
            with np.errstate(all="ignore", over="raise", under="raise"):
                self.function(np.array([worst]) if self.takes_arrays else float(worst))
        except (FloatingPointError, OverflowError):
            return
        except (ValueError, ArithmeticError):
            pass
        self.complain(worst)


def _as_it_is_now(function: Any) -> Any:
    """A copy with its own variables. A density calls it long after a loop has moved them on."""
    if not inspect.isfunction(function):
        return function
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is empty
            cell = CellType(cell.cell_contents)
        cells.append(cell)
    code, scope = function.__code__, dict(function.__globals__)
    copy = FunctionType(code, scope, function.__name__, function.__defaults__, tuple(cells))
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-6, 0, equal_nan=True)


def _ordinary_points(interval: Interval) -> Array:
    shares = np.array([0.03, 0.17, 0.31, 0.47, 0.62, 0.79, 0.96])
    low, high = interval.lower, interval.upper
    if np.isinf(low) and np.isinf(high):
        low, high = -4.0, 4.0
    low, high = (
        (high - 8 - abs(high) if np.isinf(low) else low),
        (low + 8 + abs(low) if np.isinf(high) else high),
    )
    return low + (high - low) * shares


def numbers_in(function: Any) -> list[float]:
    """The constants that a function mentions, which show where to look closely.

    No grid finds ``lambda x: 1000 < x < 1000.001`` by evaluation alone.
    """
    found: list[Any] = []
    if isinstance(function, Interval):
        found = [function.lower, function.upper]
    elif isinstance(function, partial):
        found = [*function.args, *function.keywords.values(), *numbers_in(function.func)]
    elif inspect.isfunction(function):
        scopes = inspect.getclosurevars(function)
        found = [*function.__code__.co_consts, *(function.__defaults__ or ())]
        found += [*scopes.nonlocals.values(), *scopes.globals.values()]
    listed = (v if isinstance(v, tuple | list | np.ndarray) else [v] for v in found)
    flat = [v for values in listed if getattr(values, "ndim", 1) == 1 for v in values[:100]]
    return [float(v) for v in flat if isinstance(v, Real) and abs(float(v)) < 1e300]
