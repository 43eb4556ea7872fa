"""A map on as many threads as the user allows BLAS, with BLAS itself held to one."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS before the controller looks)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


class _Lease:
    """BLAS limits belong to the process, so concurrent solves share one change of them."""

    lock = threading.Lock()
    holders = 0
    workers = 1
    limiter: Any = None
    pool: ThreadPoolExecutor


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _let_go() -> None:
    """threadpoolctl heeds only the thread that last set a limit, until that one leaves a ``with``.
    The last solve to end may be on another thread."""
    with _blas().limit(limits=None):
        pass


@contextmanager
def borrowed_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that it had."""
    with _Lease.lock:
        if not _Lease.holders:
            counts = [library.num_threads for library in _blas().lib_controllers]
            _Lease.workers = min(counts or [os.cpu_count() or 1])
            _Lease.limiter = _blas().limit(limits=1)
            _let_go()
            _Lease.pool = ThreadPoolExecutor(_Lease.workers)  # its threads start when first needed
        _Lease.holders += 1
    try:
        yield _Lease.workers
    finally:
        with _Lease.lock:
            _Lease.holders -= 1
            if not _Lease.holders:
                _Lease.limiter.restore_original_limits()
                _let_go()
                _Lease.pool.shutdown()


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) == 1:
        return [function(items[0])]
    with borrowed_threads() as workers:
        if workers == 1:
            return [function(item) for item in items]
        return list(_Lease.pool.map(function, items))
