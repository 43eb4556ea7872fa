"""Time and extra memory, at a tenth of each size and at the full size."""

import tracemalloc
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from . import workloads as w
from .timing import best, duration, times


def _bytes(data):
    if sparse.issparse(data):
        return data.data.nbytes + data.indices.nbytes + data.indptr.nbytes
    if isinstance(data, pd.DataFrame):
        return data.memory_usage().sum()
    return getattr(data, "nbytes", 0)


def _measured(job):
    """The input's bytes, the time, and the peak allocation (result included) over the input's."""
    size, seconds = sum(map(_bytes, vars(job).values())), best(job.ours)[0]
    tracemalloc.start()
    try:
        job.ours()
        return size, seconds, tracemalloc.get_traced_memory()[1] / size
    finally:
        tracemalloc.stop()


def scaling(sheet):
    def mapped(job, field):
        values = getattr(job, field)
        path = Path(folder, f"{field}{len(values)}.npy")
        np.save(path, values)
        return replace(job, **{field: np.load(path, mmap_mode="r")})

    def measure(row):
        rows, make = row
        (_, short, low), (size, long, high) = (_measured(make(n)) for n in (rows // 10, rows))
        timings = duration(short), duration(long), times(long / short)
        return [f"{rows:,}", f"{size / 1e6:,.0f} MB", *timings, f"{low:.0%}", f"{high:.0%}"]

    size, million = sheet.size, sheet.size(1_000_000)
    rows = {
        "Softmax, 50 columns, 10 labels": (size(200_000), w.softmax_regression),
        "Logistic, 50 columns": (million, w.logistic),
        "Distribution, 20 features": (million, w.distribution),
        "Choice, 10 × 20": (size(100_000), w.choice),
        "Sparse text, 10 labels": (size(50_000), lambda n: w.text(n, n * 3 // 5)),
        "Raking, 6 margins": (million, w.raking),
        "Logistic, memory map, 60 columns": (million, lambda n: mapped(w.logistic(n, 60), "X")),
        "Distribution, memory map, 60 features": (
            million,
            lambda n: mapped(w.distribution(n, 60), "features"),
        ),
    }
    header = ["Work", "Rows", "Input", "Time at a tenth", "Time", "Growth"]
    header += ["Extra memory at a tenth", "Extra memory"]
    with TemporaryDirectory() as folder:
        sheet.table("Scaling", header, rows, measure)
