"""Timing a call: the best of a few runs, in a process of its own if it may need cutting off."""

import multiprocessing
import signal
import warnings
from time import perf_counter

from threadpoolctl import threadpool_limits


def once(call):
    start = perf_counter()
    answer = call()
    return perf_counter() - start, answer


def best(call, first=None, patience=3.0):
    """The least time, and an answer. The first run is the warm-up, unless it is a long one."""
    seconds, answer = first or once(call)
    times = [seconds]
    while sum(times) < patience and (len(times) < 5 or sum(times[1:]) < 0.1):
        times.append(once(call)[0])
    return min(times), answer


def trial(call, threads=None, limit=120.0):
    """As `best`, in a forked process. Raises `TimeoutError` if the first run passes the limit."""

    def child():
        warnings.simplefilter("ignore")  # the residual tells whether a peer converged
        try:
            with threadpool_limits(threads):
                # The default action ends the process even inside a compiled loop.
                signal.setitimer(signal.ITIMER_REAL, limit)
                first = once(call)
                signal.setitimer(signal.ITIMER_REAL, 0)
                sender.send(best(call, first))
        except Exception as error:
            sender.send(RuntimeError(f"{type(error).__name__}: {error}"))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGALRM:
            raise TimeoutError(f"over {duration(limit)}") from None
        raise RuntimeError(f"ended with code {process.exitcode}") from None
    process.join()
    if isinstance(result, Exception):
        raise result
    return result


def duration(seconds):
    value, unit = (seconds, "s") if seconds >= 0.9995 else (1000 * seconds, "ms")
    return f"{value:.3g} {unit}"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.1f}×"
