"""The package as a guest in a process: imports, size limits, Ctrl-C, threads and progress."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import scs
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import maxent_cvx as mx
from maxent_cvx import E
from maxent_cvx.core import exponential
from maxent_cvx.core.threads import borrowed_threads
from maxent_cvx.solvers import route

from .dice import MEAN, die


def never_called(*_):
    pytest.fail("The refusal came too late.")


@pytest.fixture(scope="module")
def large():
    """Large enough to be shared among threads."""
    F = np.random.default_rng(0).normal(size=(120_000, 8))
    return mx.Problem(range(len(F)), [E(F) == 0.1])


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_dual_route_imports_nothing_heavy():
    script = (
        "import sys, maxent_cvx as mx;"
        "repr(mx.Problem(range(6), [mx.E(lambda k: k) == 2]).solve('newton'));"
        "print(*{'cvxpy', 'sklearn', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


@pytest.mark.parametrize(
    ("name", "limit"), [("scs", route.SCS_CELLS), ("clarabel", route.CONIC_CELLS)]
)
def test_too_many_cells_for_a_conic_solver(name, limit, monkeypatch):
    monkeypatch.setattr("cvxpy.Variable", never_called)
    with pytest.raises(ValueError, match=f'too large.*{limit:,}.*solver="newton"'):
        mx.Problem(range(limit + 1)).solve(name)


def test_the_manual_states_the_limits_in_force():
    page = (Path(__file__).parent.parent / "docs" / "solving.md").read_text(encoding="utf-8")
    assert f"up to {route.AUTO_CELLS:,} cells and {route.AUTO_ENTRIES:,} feature values" in page
    assert f"| {route.SCS_CELLS:,} cells" in page and f"| {route.CONIC_CELLS:,} cells" in page
    assert f"| {route.CONIC_ENTRIES:,} feature values" in page


def test_too_many_feature_values_for_a_conic_solver():
    F = np.broadcast_to(np.arange(10_000.0)[:, None], (10_000, route.CONIC_ENTRIES // 10_000 + 1))
    problem = mx.Problem(range(len(F)), [E(F) == 10])
    for refused in (lambda: problem.solve("clarabel"), problem.to_cvxpy):
        with pytest.raises(ValueError, match=f"too large.*{route.CONIC_ENTRIES:,}"):
            refused()


@pytest.mark.parametrize(
    "declare",
    [
        lambda: mx.Problem(range(10**12)),
        lambda: mx.Problem(range(10**12), [E(never_called) == 0]),
        lambda: mx.Problem(range(10**12), [mx.P({1}) == 0.5], prior=never_called),
        lambda: mx.Problem(range(10**12), [never_called], samples=[1]),
        lambda: mx.ConditionalProblem(
            range(10**5), [0] * 10**5, [never_called] * 1000, labels=range(10**4)
        ),
    ],
    ids=["plain", "function", "prior", "samples", "conditional"],
)
def test_a_table_that_cannot_fit_in_memory(declare):
    with pytest.raises(ValueError, match=r"too large.*GB"):
        declare()


def press_ctrl_c(*_, **__):
    signal.default_int_handler(signal.SIGINT, None)


def test_ctrl_c_in_a_feature_function():
    with pytest.raises(KeyboardInterrupt):
        die(mean=E(press_ctrl_c) == 1)


@pytest.mark.parametrize("name", ["auto", "scs", "newton"])
def test_ctrl_c_in_a_solve_leaves_the_problem_usable(name, monkeypatch):
    problem = die(mean=MEAN == 4.5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(exponential, "softmax", press_ctrl_c)
        problem.solve(name)
    assert problem.solve(name).verify().ok


def test_ctrl_c_that_scs_swallows_is_raised_again(monkeypatch):
    monkeypatch.setattr(scs, "solve", lambda *_, **__: {"info": {"status_val": scs.SIGINT}})
    with pytest.raises(KeyboardInterrupt):
        die(mean=MEAN == 4.5).solve("scs")


def test_solves_in_several_threads_give_the_serial_results(large):
    shared = die(mean=MEAN == 4.5)
    jobs = [(large, "newton")] * 2 + [
        (problem, name)
        for problem in (shared, shared, die(mean=MEAN == 6), die(mean=MEAN <= 2))
        for name in ("scs", "clarabel", "newton")
    ]

    def run(job):
        return job[0].solve(job[1]).probabilities

    before = blas_threads()
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(run, jobs))
    for result, job in zip(results, jobs, strict=True):
        assert_array_equal(result, run(job))
    assert blas_threads() == before


def test_the_number_of_threads_does_not_change_the_result(large):
    with threadpool_limits(2):
        expected = large.solve().weights
    with threadpool_limits(1):
        assert_array_equal(large.solve().weights, expected)


def test_a_limit_of_one_thread_starts_none(large, monkeypatch):
    monkeypatch.setattr("threading.Thread.start", lambda _: pytest.fail("A thread was started."))
    with threadpool_limits(1):
        assert large.solve().verify().ok


@pytest.mark.parametrize("mean", [4.5, 7])
def test_thread_limits_are_left_as_they_were_found(mean, solver):
    with threadpool_limits(2):
        before = blas_threads()
        with suppress(mx.InfeasibleError):
            die(mean=MEAN == mean).solve(solver)
        assert blas_threads() == before


def test_a_solve_is_silent_unless_progress_is_asked_for(solver, capfd):
    die(mean=MEAN == 4.5).solve(solver)
    die(mean=MEAN == 6).solve(solver)
    assert capfd.readouterr() == ("", "")
    die(mean=MEAN == 4.5).solve(solver, progress=True)
    assert "Solving" in capfd.readouterr().err


def test_limits_return_when_the_last_solve_ends_on_another_thread():
    before = [library["num_threads"] for library in threadpool_info()]
    first, second = borrowed_threads(), borrowed_threads()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
    assert [library["num_threads"] for library in threadpool_info()] == before
