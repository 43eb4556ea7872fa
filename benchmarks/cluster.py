"""Logistic regression on Dask: on data that fits in memory, and on files far larger than it.

Passes are counted by the function that reads the files, and traffic by the operating system's
loopback counter, which includes the scheduler's own messages.
"""

from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import psutil
from dask_glm import algorithms
from distributed import Client, LocalCluster, wait

import maxent_cvx as mx

from . import chunks
from .chunks import CHUNK, COLUMNS
from .timing import best, duration, once, times

WORKER_BYTES = 750_000_000


def _loopback_bytes():
    counters = psutil.net_io_counters(pernic=True)
    return sum(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


@contextmanager
def _two_workers(memory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "worker_dashboard_address": None,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory, **options) as cluster,
        Client(cluster),
    ):
        yield


def _ours(X, y):
    return mx.ConditionalProblem.linear(X, y, intercept=False).solve().weights.to_numpy()


def _glm_newton(X, y):
    """Its lbfgs is slower and stops short. The tolerance here is on the last step."""
    return algorithms.newton(X, y, tol=1e-3, normalize=False)


def _in_memory(sheet, folder):
    paths = chunks.write(folder, sheet.size(20, 2))

    @cache
    def in_numpy():
        return best(partial(_ours, *dask.compute(*chunks.lazy(paths))))

    def on_threads():
        return best(partial(_ours, *dask.persist(*chunks.lazy(paths))))

    def on_workers(fit):
        with _two_workers("4GB"):
            wait(data := dask.persist(*chunks.lazy(paths)))
            return best(partial(fit, *data), patience=8)

    def measure(run):
        seconds, w = run()
        return [
            duration(seconds),
            f"{chunks.residual(paths, w):.0e}",
            times(seconds / in_numpy()[0]),
        ]

    rows = {
        "maxent_cvx, NumPy": in_numpy,
        "maxent_cvx, Dask's threads": on_threads,
        "maxent_cvx, two workers": partial(on_workers, _ours),
        "dask-glm newton, two workers": partial(on_workers, _glm_newton),
    }
    title = f"Dask, data that fits: logistic, {len(paths) * CHUNK:,} × {COLUMNS}"
    sheet.table(title, ["Fit", "Time", "Residual", "Over the NumPy time"], rows, measure)


def _from_files(sheet, folder):
    chunk_bytes = 8 * CHUNK * COLUMNS
    count = sheet.size(4 * 2 * WORKER_BYTES // chunk_bytes, 2)
    files, tally = cache(partial(chunks.write, folder, count)), Path(folder, "reads")

    def measure(fit):
        paths = files()
        with _two_workers(WORKER_BYTES):
            fit(*chunks.lazy(paths[:2]))  # so that the workers' imports are off the clock
            tally.unlink()
            before = _loopback_bytes()
            seconds, w = once(partial(fit, *chunks.lazy(paths)))
            moved = _loopback_bytes() - before
        passes = tally.stat().st_size / count
        residual = f"{chunks.residual(paths, w):.0e}"
        return [duration(seconds), residual, f"{passes:.1f}", f"{moved / 1e6:,.1f} MB"]

    title = (
        f"Dask, from files: logistic, {count * CHUNK:,} × {COLUMNS}, "
        f"{count * chunk_bytes / 1e9:.2g} GB on two workers of {WORKER_BYTES / 1e9:g} GB"
    )
    rows = {"maxent_cvx, from files": _ours, "dask-glm newton, from files": _glm_newton}
    sheet.table(title, ["Fit", "Time", "Residual", "Passes", "Traffic"], rows, measure)


def cluster(sheet):
    for part in (_in_memory, _from_files):
        with TemporaryDirectory() as folder:
            part(sheet, folder)
