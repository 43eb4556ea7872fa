"""Data in the forms that users have it gives the clean result, and is never changed."""

import copy
import datetime
import enum
import io
import pickle
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import sparse
from statsmodels.formula.api import logit

import maxent_cvx as mx
from maxent_cvx import E, P

from .dice import FACES, JAYNES_WEIGHT, MEAN, die, tilted

linear = mx.ConditionalProblem.linear
THREE_OR_SIX = np.array([1, 1, 2, 1, 1, 2]) / 8


@pytest.mark.parametrize(
    "feature",
    [
        FACES.tolist(),
        tuple(FACES),
        range(1, 7),
        FACES.astype(np.uint8),
        FACES.astype(np.float16),
        FACES.astype(">f8"),
        FACES.astype(object),
        FACES.astype(np.longdouble),
        np.ma.array(FACES),
        FACES[::-1].copy()[::-1],
        [Decimal(int(k)) for k in FACES],
        pd.Series(FACES),
        pd.Series(FACES, FACES, "Int64").iloc[::-1],
        pd.Series(FACES, FACES, "int64[pyarrow]"),
        pd.Series(FACES, FACES, "category"),
        pl.Series(FACES),
        {k: k for k in range(6, 0, -1)},
        sparse.coo_matrix(FACES[:, None]),
        sparse.coo_array(FACES),
        pd.DataFrame({"k": FACES}),
        pl.DataFrame({"k": FACES}),
        Fraction,
    ],
    ids=lambda feature: f"{type(feature).__name__} {getattr(feature, 'dtype', '')}",
)
def test_a_feature_in_any_form(feature):
    solution = die(mean=E(feature) == Fraction(9, 2)).solve("newton")
    assert solution.weights.item() == approx(JAYNES_WEIGHT, abs=2e-9)


@pytest.mark.parametrize(
    "event",
    [
        frozenset({3.0, 6.0}),
        [3, 6],
        (3, 6),
        range(3, 7, 3),
        np.array([3, 6]),
        lambda k: k % 3 == 0,
        FACES % 3 == 0,
        [0, 0, 1, 0, 0, 1],
        pd.Series(FACES % 3 == 0, FACES, "boolean").iloc[::-1],
        pl.Series(FACES % 3 == 0),
        {3: "three", 6: "six"}.keys(),
    ],
    ids=lambda event: type(event).__name__,
)
def test_an_event_in_any_form(event):
    assert_allclose(die(event=P(event) == 0.5).solve("newton").probabilities, THREE_OR_SIX)


@pytest.mark.parametrize(
    "outcomes",
    [
        list("一二三四五六"),
        [(k // 3, k % 3) for k in (5, 0, 3, 1, 4, 2)],
        [(), (1,), (1, 2), (2,), (2, 1), (1, 2, 3)],
        [None, "two", 3, 4.5, (5,), frozenset({6})],
        list(enum.Enum("Face", "a b c d e f")),
        [datetime.date(2020, 1, k) for k in range(6, 0, -1)],
        pd.date_range("2020", periods=6, tz="UTC"),
        pd.interval_range(0, 6),
        pd.Categorical(list("fedcba")),
        [2**70 + k for k in range(6)],
    ],
    ids=lambda outcomes: type(outcomes[1]).__name__,
)
def test_outcomes_of_any_type_keep_their_order(outcomes):
    event = P({outcomes[2], outcomes[5]})
    solution = mx.Problem(outcomes, [event == 0.5]).solve("newton")
    assert solution.probabilities.index.tolist() == list(outcomes)
    assert_allclose(solution.probabilities, THREE_OR_SIX)
    assert "0.125" in str(solution)
    seen = mx.Problem(outcomes, [event], samples=[outcomes[0], outcomes[2]]).solve("newton")
    assert_allclose(seen.probabilities, THREE_OR_SIX)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_outcomes(frame):
    table = frame({"点": FACES, "prior": [2] * 6})
    constraints = [E("点") == 4.5, P(lambda rows: rows["点"] > 5) <= 0.9]
    solution = mx.Problem(table, constraints, prior="prior").solve("newton")
    assert_allclose(solution.probabilities, tilted(JAYNES_WEIGHT), atol=2e-9)


def test_float32_shares_that_sum_to_one_as_written():
    shares = [0.1, 0.2, 0.3, 0.1, 0.2, 0.1]
    solution = die(shares=E(np.eye(6)) == np.float32(shares)).solve("newton")
    assert_allclose(solution.probabilities, shares)


def test_targets_are_matched_by_label():
    table = pd.DataFrame({"k": FACES, "six": FACES == 6})
    solution = die(m=E(table) == pd.Series({"six": 0.3, "k": 4.0})).solve("newton")
    assert solution.moments["achieved"].to_dict() == approx({"m[k]": 4, "m[six]": 0.3})


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 90, 80),
            "owner": rng.random(80) < 0.5,
            "town": rng.choice(["Köln", "Oslo", "東京"], 80),
        }
    )
    frame["y"] = (rng.random(80) < frame["age"] / 100).astype(int)
    expected = logit("y ~ age + owner + town", frame).fit(disp=False)
    return frame.drop(columns="y"), frame["y"].to_numpy(), expected


@pytest.mark.parametrize(
    "stored",
    [
        lambda X: X,
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object),
        lambda X: X.astype({"age": "int8", "town": "category"}),
        lambda X: X.set_axis([7] * len(X)),
        lambda X: pd.read_csv(io.StringIO(X.to_csv(index=False))),
        lambda X: pl.from_pandas(X),
        lambda X: pl.from_pandas(X).cast({"town": pl.Categorical}),
    ],
    ids=[
        "plain",
        "nullable",
        "arrow",
        "objects",
        "narrow",
        "repeated-index",
        "csv",
        "polars",
        "polars-categories",
    ],
)
def test_a_frame_of_any_dtypes(people, stored):
    X, y, expected = people
    solution = linear(stored(X), y).solve("newton")
    assert solution.weights[1, "age"] == approx(expected.params["age"], abs=1e-8)
    assert solution.weights[1, "town=東京"] == approx(expected.params["town[T.東京]"], abs=1e-7)
    shuffled = stored(X[["town", "owner", "age"]].assign(extra=1)[:2])
    assert_allclose(solution.predict_proba(shuffled)[1], expected.predict()[:2], atol=1e-8)


@pytest.mark.parametrize(
    "stored",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float32),
        sparse.csc_matrix,
        sparse.lil_array,
        lambda X: pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(X.astype(int))),
    ],
    ids=["lists", "fortran", "uint8", "float32", "csc", "lil", "sparse-frame"],
)
def test_a_matrix_in_any_form(people, stored):
    X, y, expected = people
    table = stored(pd.get_dummies(X, drop_first=True).to_numpy(float))
    solution = linear(table, y).solve("newton")
    assert_allclose(solution.predict_proba(table)[1], expected.predict(), atol=1e-8)


@pytest.mark.parametrize("pair", [(False, True), (-1.5, 2), ("no", "sí"), ((0, 1), (1, 0))])
def test_labels_of_any_type(people, pair):
    X, y, expected = people
    solution = linear(X, [pair[k] for k in y]).solve("newton")
    assert solution.probabilities.columns.tolist() == list(pair)
    assert solution.predict(X).tolist() == [pair[int(p > 0.5)] for p in expected.predict()]


def test_a_series_of_labels_is_matched_to_its_rows(people):
    X, y, expected = people
    X = X.set_axis(X.index + 100)
    solution = linear(X, pd.Series(y, X.index).iloc[::-1]).solve("newton")
    assert solution.log_likelihood == approx(expected.llf)
    assert solution.probabilities.index.equals(X.index)


def test_contexts_may_be_any_objects(people):
    X, y, _ = people
    features = {"one": lambda x, y: y, "age": lambda x, y: x["age"] * y}
    expected = linear(X[["age"]], y).solve("newton").weights
    for xs in (X, pl.from_pandas(X), X.to_dict("records"), iter(X.to_dict("records"))):
        assert_allclose(mx.ConditionalProblem(xs, y, features).solve("newton").weights, expected)


def test_read_only_inputs_are_enough(solver):
    F = np.random.default_rng(0).normal(1000, 1, (30, 2))
    prior, y, target = np.arange(30.0), np.arange(30) % 3, np.full(2, 1000.0)
    for array in (F, prior, y, target):
        array.flags.writeable = False
    assert mx.Problem(range(30), [E(F) == target], prior=prior).solve(solver).verify().ok
    assert linear(F, y, sample_weight=prior).solve(solver).verify().ok


def test_a_sparse_input_is_not_tidied_in_place():
    F = sparse.csr_array((np.repeat(FACES / 2, 2), np.zeros(12, int), np.arange(0, 13, 2)))
    assert die(mean=E(F) == 4.5).solve("newton").weights.item() == approx(JAYNES_WEIGHT)
    assert F.nnz == 12


def test_changing_the_inputs_later_changes_nothing():
    outcomes, feature, prior = FACES.copy(), FACES.astype(float), np.ones(6)
    constraints = {"mean": E(feature) == 4.5}
    problem = mx.Problem(outcomes, constraints, prior=prior)
    outcomes[:], feature[:], prior[0] = 0, 0, 9
    constraints.clear()
    assert problem.solve("newton").probabilities[6] == approx(tilted(JAYNES_WEIGHT)[5])


@pytest.mark.parametrize("size", [6, 20_000])
def test_changing_a_result_changes_nothing(size):
    solution = mx.Problem(range(size), [P({0}) == 0.5]).solve("newton")
    for name in ("probabilities", "weights", "moments"):
        before, result = getattr(solution, name).copy(), getattr(solution, name)
        with suppress(ValueError):  # before pandas 3, a large one is read-only
            result.iloc[0] = -1
        assert getattr(solution, name).equals(before)


def test_changing_the_conic_answer_changes_nothing():
    solution = die(mean=MEAN == 4.5).solve("clarabel")
    weights = solution.conic.weights
    weights.iloc[0] = -1
    assert solution.conic.weights.item() > 0


def test_attributes_cannot_be_set():
    problem = die(mean=MEAN == 4.5)
    solution = problem.solve("newton")
    for frozen, name in ((problem, "kind"), (solution, "weights"), (solution.verify(), "gap")):
        with pytest.raises(AttributeError, match="immutable"):
            setattr(frozen, name, None)


def test_new_targets_make_a_new_problem():
    problem = die(mean=MEAN == 4.5)
    assert problem.verify(weights=[JAYNES_WEIGHT]).ok
    assert problem.with_targets({"mean": 2.5}).verify(weights=[-JAYNES_WEIGHT]).ok
    assert problem.constraints.loc["mean", "lower"] == 4.5


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_problems_and_solutions_can_be_copied(clone, people):
    X, y, _ = people
    for problem in (die(mean=E(lambda k: k) == 6), linear(X, y)):
        solution = problem.solve("clarabel")
        assert_array_equal(clone(solution).probabilities, solution.probabilities)
        assert_array_equal(clone(problem).solve("clarabel").weights, solution.weights)
