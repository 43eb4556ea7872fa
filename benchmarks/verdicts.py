"""The time to reach a verdict, over that of an ordinary problem of the same size."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

import maxent_cvx as mx

from . import workloads as w
from .sheet import against
from .timing import duration, times, trial


def _at_a_face(job, is_oblique, beyond):
    """Targets on, or beyond, the face where the first feature is least, which half the rows share.

    If oblique, the first four features are mixed, so that no one of them is at an extreme.
    """
    features = job.features.copy()
    features[:, 0] = np.maximum(features[:, 0], 0)
    if is_oblique:
        # On a binary grid the sums below are exact, so the face stays a face.
        features = np.round(features * 2**20) / 2**20
    targets = features[features[:, 0] == 0].mean(axis=0)
    targets[0] -= beyond
    if is_oblique:
        features[:, 0] += features[:, 1:4].sum(axis=1)
        targets[0] += targets[1:4].sum()
    return replace(job, features=features, targets=targets)


def _completely_separated(job):
    direction = np.random.default_rng(0).normal(size=job.X.shape[1])
    return replace(job, y=(job.X @ direction > 0).astype(int))


def _quasi_separated(job):
    """The first column is an indicator, set in one row of 20, that always comes with label 1."""
    X = job.X.copy()
    X[:, 0] = X[:, 0] > 1.645
    return replace(job, X=X, y=np.where(X[:, 0] == 1, 1, job.y))


def _verdict(job):
    try:
        return job.problem().solve().status
    except mx.InfeasibleError:
        return "infeasible"


def _timed(job, expected):
    seconds, verdict = trial(partial(_verdict, job), limit=60)
    if verdict != expected:
        raise RuntimeError(f"The verdict is {verdict}, and should be {expected}.")
    return seconds


def verdicts(sheet):
    outcomes, samples = sheet.size(1_000_000), sheet.size(100_000)
    distribution = partial(w.distribution, outcomes)

    def logistic():
        return replace(w.logistic(samples), C=np.inf)

    @cache
    def ordinary(make):
        job = make()
        return job, _timed(job, "optimal")

    def measure(row):
        make, spoil, expected = row
        job, usual = ordinary(make)
        seconds = _timed(spoil(job), expected)
        ratio = seconds / usual
        return [duration(seconds), duration(usual), times(ratio), against(ratio, 20, False)]

    rows = {
        f"{verdict.capitalize()} by {cause}, {outcomes:,} × 20": (
            distribution,
            partial(_at_a_face, is_oblique=is_oblique, beyond=beyond),
            verdict,
        )
        for verdict, beyond in (("infeasible", 0.01), ("boundary", 0.0))
        for cause, is_oblique in (("one feature", False), ("an oblique combination", True))
    }
    rows[f"Complete separation, {samples:,} × 50"] = logistic, _completely_separated, "boundary"
    rows[f"Quasi-complete separation, {samples:,} × 50"] = logistic, _quasi_separated, "boundary"
    sheet.table("Verdicts", ["Problem", "Time", "Ordinary", "Ratio", "Aim"], rows, measure)
