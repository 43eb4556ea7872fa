"""Evaluates the LaTeX that a derivation displays, so that tests judge what a reader sees.

Values are arrays with the axes (i, x, y). ``symbols`` gives each its meaning, as a value or a
function. A sum leaves out the cells outside ``support``, and an integral is a sum with ``dx``.
"""

import re

import numpy as np

RELATIONS = ("=", r"\le", r"\ge")
ENDS = {*RELATIONS, "+", "-", ")", "}", ",", "dx", None}
AXES = {r"\sum_i": 0, r"\sum_{i \in J}": 0, r"\sum_x": 1, r"\int": 1, r"\sum_y": 2, r"\sum_k": 2}
FUNCTIONS = {
    r"\exp": np.exp,
    r"\min": np.minimum,
    r"\max": np.maximum,
    r"\sigma": lambda z: (1 + np.tanh(z / 2)) / 2,
    r"\mathrm{dist}": lambda e, low, high: np.maximum(np.maximum(low - e, e - high), 0),
}


def statements(latex):
    """The chains of relations in a formula. A row that opens with an operator continues one."""
    text = re.sub(r"\\(begin|end)\{aligned\}|\\left|\\right|\\quad\\text\{for .*?\} \w", "", latex)
    text = re.sub(r"\\text\{.*?\}|\\quad|&", "", text.replace(r"\,", " "))
    text = re.sub(r"\\\\\s*(?=[=+] |- )", "", text)
    parts = re.split(r"\\\\|, \\qquad|(?<=[e=] 0),", text)
    return [part.strip() for part in parts]


class Reader:
    def __init__(self, symbols, support=True, soft=True, dx=1.0):
        self.symbols = {"e": np.e, r"\infty": np.inf, **FUNCTIONS, **symbols}
        self.support, self.soft, self.dx = support, soft, dx

    def sides(self, statement):
        """The value of each side, and the relations between them."""
        known = sorted([*self.symbols, *AXES, "dx"], key=len, reverse=True)
        words = [
            re.escape(k) + (r"(?![a-z])" if re.fullmatch(r"\\[a-z]+", k) else "") for k in known
        ]
        self.tokens = re.findall("|".join([*words, r"[\d.]+|\\[a-zA-Z]+|\S"]), statement)
        with np.errstate(all="ignore"):
            values, relations = [self.sum()], []
            while self.tokens:
                relations.append(self.take(*RELATIONS))
                values.append(self.sum())
        return values, relations

    def holds(self, statement, tol):
        values, relations = self.sides(statement)
        assert relations, statement
        for left, relation, right in zip(values, relations, values[1:], strict=False):
            with np.errstate(all="ignore"):
                over = np.asarray((left - right) / np.clip(abs(left), 1, 1e3))
            if over.ndim and over.shape[1:] == np.shape(self.support)[1:]:
                over = np.where(self.support, over, 0)
            if not np.all({"=": abs(over), r"\le": over, r"\ge": -over}[relation] <= tol):
                return False
        return True

    def peek(self):
        return self.tokens[0] if self.tokens else None

    def take(self, *expected):
        assert not expected or self.peek() in expected, (expected, self.tokens)
        return self.tokens.pop(0)

    def sum(self):
        value = 0.0 if self.peek() == "-" else self.product()
        while self.peek() in ("+", "-"):
            value = value + (1 if self.take() == "+" else -1) * self.product()
        return value

    def product(self):
        value = self.power()
        while self.peek() not in ENDS:
            sign = self.take() if self.peek() in (r"\cdot", r"\times") else None
            value = value * self.power()
            if sign == r"\cdot":
                value = value.sum(axis=0, keepdims=True)
        return value

    def power(self):
        value = self.atom()
        return value ** self.atom() if self.peek() == "^" and self.take() else value

    def atom(self):
        token = self.take()
        if token in ("(", "{"):
            value = self.sum()
            self.take(")" if token == "(" else "}")
            return value
        if token == r"\frac":
            return self.atom() / self.atom()
        if token == r"\log":
            return np.log(self.power())
        if token in AXES:
            return self.total(token, self.product())
        if token not in self.symbols:
            return float(token)
        meaning = self.symbols[token]
        if not callable(meaning):
            return meaning
        self.take("(")
        arguments = [self.sum()]
        while self.take(",", ")") == ",":
            arguments.append(self.sum())
        return meaning(*arguments)

    def total(self, token, value):
        if token == r"\int":
            self.take("dx")
            value = value * self.dx
        if "J" in token:
            value = np.where(self.soft, value, 0)
        if AXES[token] and value.shape[1:] == np.shape(self.support)[1:]:
            value = np.where(self.support, value, 0)
        return value.sum(axis=AXES[token], keepdims=True)
