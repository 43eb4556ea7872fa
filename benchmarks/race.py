"""Our call against its rivals, each at its best thread count and its loosest adequate tolerance.

A rival aims for ten times the residual that we must reach. One that cannot get there still counts,
at the loosest tolerance that gives its best, provided that this is within `USABLE`.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .jobs import Tagging
from .rivals import Rival, rivals
from .timing import trial

SLACK = 10
USABLE = 1e-4


@dataclass(frozen=True)
class Run:
    name: str
    threads: int
    tol: float | None = None
    seconds: float = np.inf
    residual: float = np.nan
    note: str = ""


@dataclass(frozen=True)
class Race:
    ours: Run
    fastest: Run
    runs: list[Run]

    @property
    def ratio(self):
        return self.fastest.seconds / self.ours.seconds


def _run(job, rival, threads, tol, limit):
    run = Run(rival.name, threads, tol)
    try:
        seconds, answer = trial(partial(rival.fit, tol), threads, limit)
    except (TimeoutError, RuntimeError) as error:
        return replace(run, note=str(error))
    answer = rival.read(answer)
    note = f"log-likelihood {job.log_likelihood(answer):.6f}" if isinstance(job, Tagging) else ""
    return replace(run, seconds=seconds, residual=job.residual(answer), note=note)


def _counts(job, run):
    """NLTK is timed to its own final likelihood, however far from the optimum that is."""
    return run.residual <= (np.inf if isinstance(job, Tagging) else USABLE)


def _tuned(job, rival, limit):
    """Move the tolerance, looser as well as tighter, until the residual is just small enough."""
    goal = SLACK * job.accuracy
    tol, runs = rival.unit and rival.unit * goal, []
    for _ in range(4):
        run = _run(job, rival, rival.threads[0], tol, limit)
        if not tol or np.isnan(run.residual):
            break
        runs.append(run)
        has_crossed = (run.residual <= goal) != (runs[0].residual <= goal)
        if has_crossed or goal / 10 < run.residual <= goal:
            break
        tol *= np.clip(goal / (2 * run.residual + 1e-300), 0.01, 100)
        if run.residual <= USABLE:  # it counts already, and a tighter run might never end
            limit = min(limit, 0.5 + 4 * run.seconds)
    if not runs:
        return run
    enough = max(goal, 2 * min(run.residual for run in runs))
    return max((run for run in runs if run.residual <= enough), key=lambda run: run.tol)


def _ours(job):
    runs = [_run(job, Rival("maxent_cvx", lambda _: job.ours()), n, None, 120) for n in (1, 2)]
    for run in runs:
        if not run.residual <= job.accuracy:
            raise RuntimeError(f"Our residual is {run.residual:.1e}. {run.note}")
    return runs


def race(job, skip=()):
    """A rival is cut off once it is well behind the fastest so far."""
    ours, runs, counted = _ours(job), [], []
    for rival in rivals(job):
        if rival.name in skip:
            continue
        limit = 0.5 + 1.5 * min((run.seconds for run in counted), default=20)
        first = _tuned(job, rival, limit)
        runs += [first, *(_run(job, rival, n, first.tol, limit) for n in rival.threads[1:])]
        counted = [run for run in runs if _counts(job, run)]
    if not counted:
        raise RuntimeError(f"No peer gave a usable answer: {runs}")
    quickest = partial(min, key=lambda run: run.seconds)
    return Race(quickest(ours), quickest(counted), ours + runs)
