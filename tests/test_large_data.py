"""Memory maps and Dask arrays give the in-memory answer, without gathering the data."""

import os
import signal
import tracemalloc
from contextlib import suppress

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx import E

UNEVEN = (9000, 1, 0, 14_000, 6999)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 12)) + np.r_[1e6, np.zeros(11)]
    y = ((X - X.mean(axis=0)) @ rng.normal(size=(12, 3)) / 3 + rng.gumbel(size=(30_000, 3))).argmax(
        1
    )
    return X, y


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "threads_per_worker": 1,
    }
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as c,
    ):
        yield c


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    active = "threads" if request.param == "threads" else request.getfixturevalue("client")
    with dask.config.set(scheduler=active):
        yield


def assert_same(lazy, eager):
    assert lazy.status == eager.status and lazy.verify().ok
    assert isinstance(lazy.probabilities, da.Array)
    np.testing.assert_allclose(lazy.probabilities.compute(), eager.probabilities, rtol=0, atol=1e-8)
    np.testing.assert_allclose(lazy.weights, eager.weights, rtol=1e-7, atol=1e-8)


def test_linear(scheduler, data):
    X, y = data
    weight = np.arange(len(y)) % 3
    lazy_x = da.from_array(X, (UNEVEN, 5))
    lazy = mx.ConditionalProblem.linear(
        lazy_x, da.from_array(y, 7000), sample_weight=weight
    ).solve()
    eager = mx.ConditionalProblem.linear(X, y, sample_weight=weight).solve()
    assert_same(lazy, eager)
    assert lazy.log_likelihood == pytest.approx(eager.log_likelihood, rel=1e-10)
    assert (lazy.predict(lazy_x).compute() == eager.predict(X)).all()
    np.testing.assert_allclose(lazy.standard_errors, eager.standard_errors, rtol=1e-6)


def test_distribution_with_a_prior_and_bounds(scheduler, data):
    F = data[0]
    prior, lower = 1.0 + np.arange(len(F)) % 5, F.mean(axis=0) + 0.1 * (-1) ** np.arange(12)

    def solved(table, prior):
        return mx.Problem(range(len(F)), [E(table) >= lower], prior=prior).solve()

    assert_same(
        solved(da.from_array(F, (UNEVEN, 12)), da.from_array(prior, 4000)), solved(F, prior)
    )


def test_choice(scheduler, data):
    cube, chosen = data[0][:, 1:10].reshape(-1, 3, 3), data[1]
    available = (
        np.arange(3) != np.where(chosen == 2, 0, 2)[:, None] + np.arange(len(cube))[:, None] % 2 * 5
    )
    lazy = mx.ConditionalProblem.choice(
        da.from_array(cube, (UNEVEN, 3, 3)), chosen, available=available
    )
    assert_same(
        lazy.solve(), mx.ConditionalProblem.choice(cube, chosen, available=available).solve()
    )


def test_sparse_chunks(data):
    X = np.where(abs(data[0][:, 1:]) > 1.5, data[0][:, 1:], 0)
    lazy = da.from_array(X, (8000, -1)).map_blocks(sparse.csr_matrix)
    solutions = (mx.ConditionalProblem.linear(x, data[1], l2=1e-3).solve() for x in (lazy, X))
    assert_same(*solutions)


def test_verdicts(data):
    F = np.clip(data[0][:6000, 1:4], -1, 1)
    lazy = da.from_array(F, (2500, 3))
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.Problem(range(6000), {"a": E(lazy[:, 0]) == 0.9, "b": E(lazy[:, 0] ** 2) == 0.5}).solve()
    assert caught.value.conflict == ["a", "b"]
    edge = mx.Problem(range(6000), [E(lazy) == [1, 0.1, 0]]).solve()
    assert edge.status == "boundary" and edge.zeros == np.flatnonzero(F[:, 0] < 1).tolist()
    separated = mx.ConditionalProblem.linear(lazy, F[:, 0] > F[:, 1] + 0.01).solve()
    assert separated.status == "boundary" and separated.entropy == 0


def test_bad_input_is_named(data):
    X, y = data[0].copy(), data[1]
    X[20_000, 4] = np.nan
    with pytest.raises(ValueError, match=r"4 is NaN .* row 20000"):
        mx.ConditionalProblem.linear(da.from_array(X, (UNEVEN, 12)), y)
    with pytest.raises(ValueError, match="dual route"):
        mx.ConditionalProblem.linear(da.from_array(X[:50]), y[:50]).solve("scs")


def test_a_worker_killed_in_mid_solve(client, data, tmp_path):
    X, y = data
    armed, killed = tmp_path / "armed", tmp_path / "killed"

    def die_once(chunk):
        with suppress(FileNotFoundError):  # only one worker can move the file
            armed.rename(killed)
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    with client.as_current():  # a restarting worker would be sent a client in Dask's config
        lazy = da.from_array(X, (UNEVEN, 12)).map_blocks(die_once, meta=X[:0])
        problem = mx.ConditionalProblem.linear(lazy, y)
        armed.touch()
        assert_same(problem.solve(), mx.ConditionalProblem.linear(X, y).solve())
    assert killed.exists()
    client.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("door", ["distribution", "linear", "choice"])
def test_a_memory_map_is_not_copied(door, dtype, tmp_path):
    rng = np.random.default_rng(1)
    np.save(tmp_path / "X.npy", rng.standard_normal((300_000, 60), dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = (X[:, 0] + rng.logistic(size=len(X)) > 0).astype(int)
    declare = {
        "distribution": lambda: mx.Problem(range(len(X)), [E(X) == 0.02]),
        "linear": lambda: mx.ConditionalProblem.linear(X, y),
        "choice": lambda: mx.ConditionalProblem.choice(X.reshape(-1, 2, 60), y[::2]),
    }[door]
    tracemalloc.start()
    solution = declare().solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status == "optimal" and peak < X.nbytes / 4
