"""Everything else that users call, on a small problem and on a large one."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import maxent_cvx as mx
from maxent_cvx import E, P

from . import workloads as w
from .timing import best, duration, once

DIE = "mx.Problem(range(1, 7), [mx.P({3, 6}) == 0.5]).solve"


def _python(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True)


def _from_callables(n):
    known = {
        "mean": E(lambda k: k) == 0.4 * n,
        "root": E(lambda k: (k + 1) ** 0.5) <= n**0.5,
        "thirds": P(lambda k: k % 3 == 0) == 0.5,
    }
    return mx.Problem(range(n), known)


def _from_feature_functions(job):
    features = {j: lambda x, y, j=j: x[j] * y for j in range(5)}
    return partial(mx.ConditionalProblem, job.X[:, :5].tolist(), job.y.tolist(), features)


def _normal():
    moments = [E(lambda x: x) == 0, E(lambda x: x**2) == 1]
    return mx.Problem(mx.Interval(-np.inf, np.inf), moments).solve()


def _beta():
    moments = [E(np.log) == -2 * np.log(2), E(lambda x: np.log1p(-x)) == -2 * np.log(2)]
    return mx.Problem(mx.Interval(0, 1), moments).solve()


def _first_use(prepare, use):
    """Results are cached on a solution, so each run has a new one, made off the clock."""
    return min(once(partial(use, prepare()))[0] for _ in range(3))


def _sized(folder):
    """For each row, a function from a number of rows to seconds."""
    distribution, raking = cache(w.distribution), cache(w.raking)
    softmax = cache(lambda n: w.softmax_regression(n, 20, 3))

    def solved(n):
        return distribution(n).problem().solve()

    def fitted(n, **penalty):
        return mx.ConditionalProblem.linear(softmax(n).X, softmax(n).y, **penalty).solve()

    def timed(prepare):
        return lambda n: best(prepare(n))[0]

    def reading(make, use):
        return lambda n: _first_use(partial(make, n), use)

    def verify(n):
        return partial(distribution(n).problem().verify, solved(n).probabilities)

    return {
        "Declare from 3 callables": timed(lambda n: partial(_from_callables, n)),
        "Declare from 5 functions `f(x, y)`": timed(lambda n: _from_feature_functions(softmax(n))),
        "Solve a distribution": timed(lambda n: partial(solved, n)),
        "Fit softmax": timed(lambda n: partial(fitted, n)),
        "Fit softmax with `l1`": timed(lambda n: partial(fitted, n, l1=0.01)),
        "`reweight`": timed(lambda n: raking(n).ours),
        "`reweight` with ratio bounds": timed(
            lambda n: partial(raking(n).ours, ratio_bounds=(0.3, 3))
        ),
        "`predict_proba`": timed(lambda n: partial(fitted(n).predict_proba, softmax(n).X)),
        "`solution.verify()`": reading(solved, lambda s: s.verify()),
        "`problem.verify(p)`": timed(verify),
        "`range_of`": timed(
            lambda n: partial(distribution(n).problem().range_of, E(np.arange(n) % 7))
        ),
        "Print a problem": reading(lambda n: distribution(n).problem(), str),
        "Print a solution": reading(solved, str),
        "Print a fitted model": reading(fitted, str),
        "`standard_errors`": reading(fitted, lambda s: s.standard_errors),
        "`sample(1000)`": reading(solved, lambda s: s.sample(1000, rng=0)),
        "`derivation()`": reading(solved, lambda s: s.derivation().latex()),
        "`report()`": reading(solved, lambda s: s.report(Path(folder, "report.html"))),
        "Density: `pdf`": timed(lambda n: partial(_normal().pdf, np.linspace(-4, 4, n))),
        "Density: `cdf`": timed(lambda n: partial(_normal().cdf, np.linspace(-4, 4, n))),
        "Density: `sample`": timed(lambda n: partial(_normal().sample, n, rng=0)),
    }


def calls(sheet):
    rows = {
        "Start Python and import NumPy, SciPy and pandas": _python("import pandas, scipy.linalg"),
        "Start Python and import maxent_cvx": _python("import maxent_cvx"),
        "Start, import and solve the die": _python(f"import maxent_cvx as mx; {DIE}()"),
        "The same on the dual route": _python(f"import maxent_cvx as mx; {DIE}('newton')"),
        "Solve for the normal density": _normal,
        "Solve for the arcsine density, singular at both ends": _beta,
    }
    text = w.text(sheet.size(20_000, 500), sheet.size(10_000, 500), 5)
    name = "Fit text with `l1`, {:,} × {:,}, 5 labels".format(*text.X.shape)
    rows[name] = partial(mx.MaxEntClassifier(l1_ratio=1).fit, text.X, text.y)
    sheet.table("Single calls", ["Call", "Time"], rows, lambda call: [duration(best(call)[0])])
    sizes = 500, sheet.size(1_000_000, 500)
    with TemporaryDirectory() as folder:
        sheet.table(
            "Other calls: 20 features, and 3 labels in softmax",
            ["Call", *(f"{n:,} rows" for n in sizes)],
            _sized(folder),
            lambda seconds: [duration(seconds(n)) for n in sizes],
        )
