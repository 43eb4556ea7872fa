"""Logistic regression on Dask: on data that fits in memory, and on files far larger than it.

Passes are counted by the function that reads the files, and traffic by the operating system's
loopback counter, which includes the scheduler's own messages.
"""

from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
import psutil
from dask_glm import algorithms
from distributed import Client, LocalCluster, wait
from scipy.special import expit

import maxent_cvx as mx

from .timing import best, duration, once, times
from .workloads import correlated

COLUMNS, CHUNK, WORKER_BYTES = 50, 100_000, 500_000_000
TRUTH = np.random.default_rng(0).normal(size=COLUMNS) / np.sqrt(COLUMNS)


def _write(folder, count):
    """Save each chunk as a pair of files, and return their paths."""
    paths = []
    for k in range(count):
        rng = np.random.default_rng([6, k])
        X = correlated(rng, CHUNK, COLUMNS)
        paths.append((Path(folder, f"X{k}.npy"), Path(folder, f"y{k}.npy")))
        np.save(paths[-1][0], X)
        np.save(paths[-1][1], (rng.random(CHUNK) < expit(X @ TRUTH)).astype(np.int8))
    return paths


def _counted_load(path):
    with path.with_name("reads").open("ab") as tally:
        tally.write(b".")
    return np.load(path)


def _lazy(paths):
    def joined(load, files, shape, dtype):
        return da.concatenate([da.from_delayed(dask.delayed(load)(f), shape, dtype) for f in files])

    xs, ys = zip(*paths, strict=True)
    return joined(_counted_load, xs, (CHUNK, COLUMNS), float), joined(np.load, ys, (CHUNK,), "i1")


def _residual(paths, w):
    """The columns are standard normal, so the gradient is already in standard deviations."""
    chunks = ((np.load(X), np.load(y)) for X, y in paths)
    return abs(np.mean([(expit(X @ w) - y) @ X / CHUNK for X, y in chunks], axis=0)).max()


def _loopback_bytes():
    counters = psutil.net_io_counters(pernic=True)
    return sum(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


@contextmanager
def _two_workers(memory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory, **options) as cluster,
        Client(cluster),
    ):
        yield


def _ours(X, y):
    return mx.ConditionalProblem.linear(X, y, intercept=False).solve().weights.to_numpy()


def _glm_newton(X, y):
    """Its tolerance is on the last step, whose square is about the residual."""
    return algorithms.newton(X, y, tol=1e-3, normalize=False)


def _glm_lbfgs(X, y):
    return algorithms.lbfgs(X, y, tol=1e-7 * len(y), normalize=False)


def _in_memory(session, folder):
    paths = _write(folder, session.size(20, 2))

    @cache
    def in_numpy():
        return best(partial(_ours, *dask.compute(*_lazy(paths))))

    def on_threads():
        return best(partial(_ours, *dask.persist(*_lazy(paths))))

    def on_workers(fit):
        with _two_workers("4GB"):
            wait(data := dask.persist(*_lazy(paths)))
            return best(partial(fit, *data), patience=8)

    def measure(run):
        seconds, w = run()
        return [duration(seconds), f"{_residual(paths, w):.0e}", times(seconds / in_numpy()[0])]

    rows = {
        "maxent_cvx, NumPy": in_numpy,
        "maxent_cvx, Dask's threads": on_threads,
        "maxent_cvx, two workers": partial(on_workers, _ours),
        "dask-glm newton, two workers": partial(on_workers, _glm_newton),
        "dask-glm lbfgs, two workers": partial(on_workers, _glm_lbfgs),
    }
    title = f"Dask, data that fits: logistic, {len(paths) * CHUNK:,} × {COLUMNS}"
    session.table(title, ["Fit", "Time", "Residual", "Over the NumPy time"], rows, measure)


def _from_files(session, folder):
    chunk_bytes = 8 * CHUNK * COLUMNS
    count = session.size(4 * 2 * WORKER_BYTES // chunk_bytes, 2)
    files, tally = cache(partial(_write, folder, count)), Path(folder, "reads")

    def measure(fit):
        paths = files()
        with _two_workers(WORKER_BYTES):
            fit(*_lazy(paths[:2]))  # so that the workers' imports are off the clock
            tally.unlink()
            before = _loopback_bytes()
            seconds, w = once(partial(fit, *_lazy(paths)))
            moved = _loopback_bytes() - before
        passes = tally.stat().st_size / count
        residual = f"{_residual(paths, w):.0e}"
        return [duration(seconds), residual, f"{passes:.1f}", f"{moved / 1e6:,.1f} MB"]

    title = (
        f"Dask, from files: logistic, {count * CHUNK:,} × {COLUMNS}, "
        f"{count * chunk_bytes / 1e9:.2g} GB on two workers of {WORKER_BYTES / 1e9:g} GB"
    )
    rows = {"maxent_cvx, from files": _ours, "dask-glm newton, from files": _glm_newton}
    session.table(title, ["Fit", "Time", "Residual", "Passes", "Traffic"], rows, measure)


def cluster(session):
    for part in (_in_memory, _from_files):
        with TemporaryDirectory() as folder:
            part(session, folder)
