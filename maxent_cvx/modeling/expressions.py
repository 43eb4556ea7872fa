"""``E`` and ``P``, their arithmetic, and the constraints that comparing them makes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

_LARGEST_SD = 1e140  # its square must be a float


class Term(NamedTuple):
    coefficient: float
    feature: Any
    is_event: bool


@dataclass(frozen=True, eq=False, repr=False)
class Constraint:
    """Bounds on an expectation. Made by comparing `E` or `P`, or by ``between`` or ``near``."""

    expectation: Expectation
    lower: Any
    upper: Any
    sd: Any = 0.0

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "A constraint is neither true nor false, so it cannot be chained or joined by `and`. "
            "For a <= E(f) <= b, write E(f).between(a, b)."
        )

    def __and__(self, other: Any) -> NoReturn:
        raise TypeError(
            "Constraints are not joined by & or |. List each one: they all hold together."
        )

    __or__ = __and__

    def __repr__(self) -> str:
        if np.any(self.sd):
            return f"{self.expectation._operand}.near({self.lower}, sd={self.sd})"
        if self.lower is self.upper:
            return f"{self.expectation!r} == {self.lower}"
        if np.all(self.lower == -np.inf):
            return f"{self.expectation!r} <= {self.upper}"
        if np.all(self.upper == np.inf):
            return f"{self.expectation!r} >= {self.lower}"
        return f"{self.expectation._operand}.between({self.lower}, {self.upper})"


@dataclass(frozen=True, eq=False, repr=False)
class Expectation:
    """A linear combination of expectations that share one condition. Made by `E` and `P`."""

    terms: tuple[Term, ...]
    constant: float = 0.0
    given: Any = None
    names: Sequence[Hashable] | None = None

    # An array or a Series on the left of an operator defers to this class.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def between(self, lower: Any, upper: Any) -> Constraint:
        """``lower ≤ E ≤ upper``. Either bound may be infinite.

        Examples
        --------
        >>> (E("x") - 2 * E("y")).between(0, 1)
        (E(x) - 2*E(y)).between(0, 1)
        """
        if isinstance(lower, Expectation) or isinstance(upper, Expectation):
            raise TypeError(
                "between() takes numbers. To order expectations, write two constraints, such as "
                "E(x) <= E(y) and E(y) <= E(z)."
            )
        return Constraint(self, lower, upper)

    def near(self, target: Any, sd: Any) -> Constraint:
        """A soft target, which adds ``(E − target)² / (2·sd²)`` to the objective.

        Examples
        --------
        >>> from maxent_cvx import Problem
        >>> die = Problem(range(1, 7), {"mean": E(lambda k: k).near(4.5, sd=1)})
        >>> print(die.solve().moments.loc["mean", "achieved"].round(3))
        4.237
        """
        if isinstance(target, Expectation):
            return (self - target).near(0.0, sd)
        sizes = np.asarray(list(sd.values()) if isinstance(sd, Mapping) else sd)
        if sizes.dtype.kind not in "iuf" or not ((sizes > 0) & (sizes < _LARGEST_SD)).all():
            raise ValueError(
                f"near() needs a positive sd below {_LARGEST_SD:g}; got {sd!r}. For sd=0, use ==."
            )
        if self.given is not None:
            raise ValueError(
                "near() cannot take a conditional expectation: that penalty is not convex. "
                "Use between()."
            )
        return Constraint(self, target, target, sd)

    def _compared(self, other: Any, below: bool, above: bool) -> Constraint:
        if isinstance(other, Expectation):
            return (self - other)._compared(0.0, below, above)
        return Constraint(self, other if below else -np.inf, other if above else np.inf)

    def __eq__(self, other: Any) -> Constraint:  # type: ignore[override]
        return self._compared(other, True, True)

    def __ge__(self, other: Any) -> Constraint:
        return self._compared(other, True, False)

    def __le__(self, other: Any) -> Constraint:
        return self._compared(other, False, True)

    def __lt__(self, other: Any) -> NoReturn:
        raise TypeError("Expectations compare with ==, <= and >=; <, > and != have no optimum.")

    __gt__ = __ne__ = __lt__

    def __add__(self, other: Any) -> Expectation:
        if not isinstance(other, Expectation):
            return replace(self, constant=self.constant + _number(other))
        if not _same_condition(self.given, other.given):
            raise ValueError(
                "Expectations under different conditions cannot be combined: the result is not "
                "linear in the probabilities. Give both the same `given` object, or bound each."
            )
        names = other.names if self.names is None else self.names
        if names is not None and other.names is not None and names != other.names:
            raise ValueError("Expectations whose columns have different names cannot be combined.")
        terms, constant = self.terms + other.terms, self.constant + other.constant
        return Expectation(terms, constant, self.given, names)

    def __mul__(self, other: Any) -> Expectation:
        factor = _number(other)
        terms = tuple(term._replace(coefficient=factor * term.coefficient) for term in self.terms)
        return replace(self, terms=terms, constant=factor * self.constant)

    __radd__, __rmul__ = __add__, __mul__

    def __pos__(self) -> Expectation:
        return self

    def __neg__(self) -> Expectation:
        return self * -1

    def __sub__(self, other: Any) -> Expectation:
        return self + -(other if isinstance(other, Expectation) else _number(other))

    def __rsub__(self, other: Any) -> Expectation:
        return -self + other

    def __truediv__(self, other: Any) -> Expectation:
        return self * (1 / _number(other))

    def __pow__(self, other: Any) -> NoReturn:
        raise TypeError(_NOT_LINEAR)

    __rtruediv__ = __rpow__ = __pow__

    def __abs__(self) -> NoReturn:
        raise TypeError("For abs(E(f)) <= c, write E(f).between(-c, c).")

    @property
    def _operand(self) -> str:
        is_plain = [term.coefficient for term in self.terms] == [1] and not self.constant
        return repr(self) if is_plain else f"({self!r})"

    def __repr__(self) -> str:
        condition = "" if self.given is None else f", given={_brief(self.given)}"
        text = ""
        for coefficient, feature, is_event in self.terms:
            factor = "" if abs(coefficient) == 1 else f"{abs(coefficient):g}*"
            text += f" {'-' if coefficient < 0 else '+'} {factor}"
            text += f"{'P' if is_event else 'E'}({_brief(feature)}{condition})"
        if self.constant:
            text += f" {'-' if self.constant < 0 else '+'} {abs(self.constant):g}"
        return text[3:] if text.startswith(" +") else f"-{text[3:]}"


def _brief(feature: Any) -> str:
    if isinstance(feature, str) or (isinstance(feature, set) and len(feature) <= 8):
        return str(feature)
    return getattr(feature, "__name__", "...")


_NOT_LINEAR = (
    "A product, power or ratio of expectations is not linear in the probabilities. For a variance, "
    "fix the mean m and bound E((x − m)²); for a conditional expectation, use given=."
)


def _number(value: Any) -> float:
    if isinstance(value, Expectation):
        raise TypeError(_NOT_LINEAR)
    with suppress(TypeError, ValueError):
        if not isinstance(value, str) and not np.ndim(value) and np.isfinite(float(value)):
            return float(value)
    raise TypeError(
        f"An expectation combines with a finite number; got {value!r}. Arithmetic on arrays goes "
        "inside it, as in E(matrix @ weights)."
    )


def _same_condition(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    return bool(first.equals(second) if hasattr(first, "equals") else np.array_equal(first, second))


def _event(event: Any) -> Any:
    if isinstance(event, Expectation | Constraint):
        raise TypeError(
            f"An event is a set, a predicate or a mask; got {event!r}. Pass the event itself."
        )
    return event


def E(feature: Any, *, given: Any = None, names: Sequence[Hashable] | None = None) -> Expectation:
    """The expectation of a feature.

    Parameters
    ----------
    feature
        A function of one outcome (of ``x, y`` in a conditional model; of the whole frame where
        the outcomes are one), a value for each outcome, a column name, or an ``(n, m)`` dense or
        sparse matrix, which is ``m`` features with vector targets.
    given
        An event, as `P` takes it, that makes this a conditional expectation.
    names
        A name for each column of a matrix. The default is ``"name[column]"``.

    Examples
    --------
    >>> from maxent_cvx import Problem
    >>> die = Problem(range(1, 7), {"mean": E(lambda k: k) == 4.5})
    >>> print(die.solve().weights["mean"].round(6))
    0.371049
    """
    if isinstance(names, str):
        raise TypeError(f"names: expected a name for each column, such as [{names!r}].")
    return Expectation(
        (Term(1.0, feature, False),), 0.0, _event(given), None if names is None else [*names]
    )


def P(event: Any, *, given: Any = None) -> Expectation:
    """The probability of an event: a set of outcomes, a predicate, or a boolean mask.

    ``given``, another event, makes it a conditional probability.

    Examples
    --------
    >>> from maxent_cvx import Problem
    >>> die = Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2})
    >>> die.solve().probabilities.round(3).tolist()
    [0.125, 0.125, 0.25, 0.125, 0.125, 0.25]
    """
    return Expectation((Term(1.0, _event(event), True),), given=_event(given))
