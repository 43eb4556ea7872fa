"""Numbers, and sums with numbers in them, as LaTeX."""

from collections.abc import Iterable

import numpy as np

from ..document.text import plain
from ..tables import number

ROW_LENGTH = 56  # characters of a sum that fit across a slide


def tex(value: float, digits: int = 6) -> str:
    if np.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    mantissa, _, exponent = number(value, digits).partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def given(value: float) -> str:
    """A number of the user's: whole if it is short, so that 6.000001 is not shown as 6."""
    if not np.isfinite(value) or float(number(value, 12)) == float(number(value, 15)):
        return tex(value, 12)
    return tex(value, int(np.clip(np.log10(abs(value)) + 4, 6, 15)))


def exponential(log: float) -> str:
    """``exp(log)``, also where that is too small for a float."""
    if log > -700 or np.isinf(log):
        return tex(np.exp(log))
    exponent, rest = divmod(log / np.log(10), 1)
    return rf"{number(10**rest)} \times 10^{{{int(exponent)}}}"


def cells(values: Iterable[float], digits: int | None = 6) -> list[str]:
    """For a table. Without ``digits``, the numbers are the user's own."""
    return ["" if np.isnan(v) else f"${tex(v, digits) if digits else given(v)}$" for v in values]


def term(coefficient: str, symbol: str = "") -> str:
    """A signed term of a sum; empty if it is zero."""
    size = coefficient.removeprefix("-")
    if size == "0":
        return ""
    product = symbol if size == "1" and symbol else rf"{size}\,{symbol}" if symbol else size
    return f"{'+' if size == coefficient else '-'} {product}"


def summed(terms: Iterable[str]) -> str:
    text = " ".join(filter(None, terms)) or "0"
    return "-" + text[2:] if text.startswith("- ") else text.removeprefix("+ ")


def equation(left: str, terms: Iterable[str]) -> list[str]:
    """The rows of ``left = sum``, broken before they grow too long."""
    rows: list[list[str]] = [[]]
    for each in filter(None, terms):
        if rows[-1] and len(plain(" ".join([*rows[-1], each]))) > ROW_LENGTH:
            rows.append([])
        rows[-1].append(each)
    return [f"{left} &= {summed(rows[0])}", *(rf"&\quad {' '.join(row)}" for row in rows[1:])]


def relation(middle: str, lower: float, upper: float) -> str:
    """``lower ≤ middle ≤ upper``, without the sides that say nothing."""
    low, high = given(lower), given(upper)
    if lower == upper:
        return f"{middle} = {low}"
    if np.isinf(lower) == np.isinf(upper):
        return rf"{low} \le {middle} \le {high}"
    return rf"{middle} \ge {low}" if np.isinf(upper) else rf"{middle} \le {high}"


def requirement(lower: float, upper: float, is_soft: bool) -> str:
    """The same as a table's cell."""
    if lower == upper and is_soft:
        return rf"$\approx {given(lower)}$"
    if lower < upper and np.isinf(lower) == np.isinf(upper):
        return f"$[{given(lower)}, {given(upper)}]$"
    return f"${relation('', lower, upper).strip()}$"
