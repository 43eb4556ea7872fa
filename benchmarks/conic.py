"""Our routes beside the problem as a textbook writes it in cvxpy."""

from functools import partial

import cvxpy as cp

from .sheet import against
from .timing import duration, times, trial
from .workloads import distribution


def textbook(job, solver):
    p = cp.Variable(len(job.features))
    constraints = [job.features.T @ p == job.targets, cp.sum(p) == 1]
    cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), constraints).solve(solver=solver.upper())
    return p.value


def conic(sheet):
    def versus(row):
        outcomes, route, solver, bound = row
        job = distribution(outcomes, 10)
        ours, p = trial(partial(job.ours, route))
        theirs, q = trial(partial(textbook, job, solver))
        cells = [duration(ours), f"{job.residual(p):.0e}"]
        cells += [duration(theirs), f"{job.residual(q):.0e}"]
        if route == "auto":
            return [*cells, f"{times(theirs / ours)} its speed", against(theirs / ours, bound)]
        return [*cells, f"{ours / theirs:.2f}× its time", against(ours / theirs, bound, False)]

    large, small = sheet.size(10_000, 100), sheet.size(1_000, 100)
    rows = {
        f"Default solve, {large:,} outcomes, against Clarabel": (large, "auto", "clarabel", 20),
        f"Conic route on Clarabel, {small:,} outcomes": (small, "clarabel", "clarabel", 1.5),
        f"Conic route on SCS, {small:,} outcomes": (small, "scs", "scs", 1.5),
    }
    header = ["Work, 10 features", "Ours", "Residual", "Textbook", "Its residual", "Ratio", "Aim"]
    sheet.table("Against textbook cvxpy", header, rows, versus)

    def routes(cells, features):
        job = distribution(cells, features)
        for solver in ("newton", "clarabel", "scs"):
            try:
                yield duration(trial(partial(job.ours, solver), limit=90)[0])
            except TimeoutError as error:
                yield str(error)
            except RuntimeError as error:
                if "too large for the conic route" not in str(error):
                    raise
                yield "refused"

    # The last sizes are the limits of the conic route.
    shapes = [(10, 2), (100, 10), (2_000, 10), (2_000, 50), (20_000, 10), (20_000, 100)]
    shapes += [(100_000, 10), (100_000, 20)]
    rows = {f"{n:,} × {m}": (n, m) for n, m in shapes if n <= sheet.size(100_000)}
    header = ["Outcomes × features", "Newton", "Clarabel", "SCS"]
    sheet.table("The routes", header, rows, lambda shape: [*routes(*shape)])
