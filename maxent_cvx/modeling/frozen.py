"""Immutable objects whose results are built when first read."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

import pandas as pd


class Frozen:
    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable; cannot set {name!r}.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable; cannot delete {name!r}.")

    def _set(self, **fields: Any) -> None:
        self.__dict__.update(fields)


def result(build: Callable[[Any], Any]) -> Any:
    """A property that is built once. Each reader gets a copy, which is lazy where it is large."""
    key = f"_{build.__name__}_result"

    @wraps(build)
    def read(self: Any) -> Any:
        if key not in self.__dict__:
            self.__dict__[key] = build(self)
        value = self.__dict__[key]
        if isinstance(value, pd.Series | pd.DataFrame):
            return value.copy(deep=value.size < 10_000)
        return value.copy() if isinstance(value, list | dict) else value

    return property(read)
