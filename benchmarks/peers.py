"""The whole user call against the fastest peer: on the standard jobs, and on data as it comes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from . import workloads as w
from .chart import draw
from .race import race
from .sheet import against, heading, line
from .timing import duration, times

HEADER = ["Work", "Ours", "Residual", "Fastest peer", "Its time", "Its residual", "Ratio"]


def _cells(result):
    ours, peer = result.ours, result.fastest
    return [
        duration(ours.seconds),
        f"{ours.residual:.0e}",
        f"{peer.name}, {peer.threads} thread{'s' * (peer.threads > 1)}",
        duration(peer.seconds),
        f"{peer.residual:.0e}",
        times(result.ratio),
    ]


def _standard(size):
    """Name, floor and data."""
    million, samples, choices = size(1_000_000), size(200_000), size(100_000)
    documents, words, tagged = size(50_000), size(30_000), size(5_000, 500)
    return [
        (f"Softmax, {samples:,} × 50, 10 labels", 8, partial(w.softmax_regression, samples)),
        (f"Logistic, {million:,} × 50", 4, partial(w.logistic, million)),
        (f"Distribution, {million:,} × 20", 5, partial(w.distribution, million)),
        ("Distribution, half inequalities", 5, partial(w.distribution, million, bounded=10)),
        (f"Choice, {choices:,} × 10 × 20", 2.5, partial(w.choice, choices)),
        (
            f"Sparse text, {documents:,} × {words:,}, 10 labels",
            3,
            partial(w.text, documents, words),
        ),
        (f"Feature functions, {tagged:,} samples", 20, partial(w.tagging, tagged)),
        (f"Raking, {million:,} rows, 6 margins", 3, partial(w.raking, million)),
        ("Balancing, 15,992 CPS controls", 3, w.cps),
        ("anes96", 1, w.anes96),
        ("Digits, with a penalty", 1, w.digits),
        ("Iris, with a penalty", 1, w.iris),
    ]


def peers(sheet):
    rows, results = {row[0]: row for row in _standard(sheet.size)}, []

    def measure(row):
        name, floor, make = row
        result = race(make())
        results.append((name, floor, result))
        return [*_cells(result), against(result.ratio, floor)]

    sheet.table("Against the fastest peer", [*HEADER, "Floor"], rows, measure)
    if not results:
        return
    heading("Every configuration", ["Work", "Solver", "Threads", "tol", "Time", "Residual", "Note"])
    for name, _, result in results:
        for run in result.runs:
            tol = f"{run.tol:.0e}" if run.tol else ""
            measured = [duration(run.seconds), f"{run.residual:.0e}"]
            cells = measured if run.seconds < np.inf else ["", ""]
            line([name, run.name, run.threads, tol, *cells, run.note])
    if sheet.picture and len(results) == len(rows):
        draw([(name, result.ratio, floor) for name, floor, result in results], sheet.picture)


def _sorted(job):
    order = np.argsort(job.y, kind="stable")
    return replace(job, X=job.X[order], y=job.y[order])


def _unscaled(job):
    """Units from 0.01 to 10,000, with means three standard deviations from zero."""
    return replace(job, X=(job.X + 3) * np.logspace(-2, 4, job.X.shape[1]))


def _rare_columns(job):
    """Ten columns become indicators, with shares from 1 in 100 to 1 in 5,000."""
    X = job.X.copy()
    for j, share in enumerate(np.geomspace(1e-2, 2e-4, 10)):
        X[:, j] = X[:, j] > np.quantile(X[:, j], 1 - share)
    return replace(job, X=X)


def variants(sheet):
    rows, size = sheet.size(100_000), sheet.size
    base = partial(w.softmax_regression, rows)

    def held_as(convert):
        job = base()
        return replace(job, X=convert(job.X))

    def measure(make):
        # The standard table shows these two far behind on dense data.
        return _cells(race(make(), skip=("scikit-learn sag", "scikit-learn saga")))

    forms = {
        "Plain": base,
        "Sorted by label": lambda: _sorted(base()),
        "Unscaled": lambda: _unscaled(base()),
        "Rare labels": partial(base, rarest=1e-3),
        "Rare columns": lambda: _rare_columns(base()),
        "Fortran order": partial(held_as, np.asfortranarray),
        "float32": partial(held_as, np.float32),
        "In a frame": partial(held_as, lambda X: pd.DataFrame(X).add_prefix("x")),
    }
    sheet.table(f"Data as it comes: softmax, {rows:,} × 50, 10 labels", HEADER, forms, measure)
    shapes = {
        "{} × 5, 3 labels": partial(w.softmax_regression, size(1_000_000), 5, 3),
        "{} × 20, 50 labels": partial(w.softmax_regression, size(20_000, 1000), 20, 50),
        "{} × 500, 2 labels": partial(w.logistic, size(50_000, 1000), 500),
        "Distribution, {} × 200": partial(w.distribution, size(50_000, 2000), 200),
        "Choice, {} × 100 × 10": partial(w.choice, size(10_000), 100, 10),
    }
    shapes = {name.format(f"{make.args[0]:,}"): make for name, make in shapes.items()}
    sheet.table("Other shapes", HEADER, shapes, measure)
