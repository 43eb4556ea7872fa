"""Logistic data in files, a chunk each. Workers import this module, so it imports no peer."""

from pathlib import Path

import dask
import dask.array as da
import numpy as np
from scipy.special import expit

from .workloads import correlated

COLUMNS, CHUNK = 50, 100_000
TRUTH = np.random.default_rng(0).normal(size=COLUMNS) / np.sqrt(COLUMNS)


def write(folder, count):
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


def lazy(paths):
    def joined(load, files, shape, dtype):
        return da.concatenate([da.from_delayed(dask.delayed(load)(f), shape, dtype) for f in files])

    xs, ys = zip(*paths, strict=True)
    return joined(_counted_load, xs, (CHUNK, COLUMNS), float), joined(np.load, ys, (CHUNK,), "i1")


def residual(paths, w):
    """The columns are standard normal, so the gradient is already in standard deviations."""
    chunks = ((np.load(X), np.load(y)) for X, y in paths)
    return abs(np.mean([(expit(X @ w) - y) @ X / CHUNK for X, y in chunks], axis=0)).max()
