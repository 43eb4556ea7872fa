"""Bad input gets a ValueError or a TypeError that names the constraint, and the outcome or row."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx import ConditionalProblem, E, P, Problem

from .dice import FACES, MEAN, die

linear, choice = ConditionalProblem.linear, ConditionalProblem.choice
XS, YS = [10, 20, 30, 40], ["a", "b", "b", "a"]
FRAME = pd.DataFrame({"age": [30.0, 40, 50, 60], "town": list("ppqq")}, index=list("wxyz"))
CUBE = np.arange(24.0).reshape(4, 3, 2) % 5


def spoiled(values, where, value):
    values = np.array(values, float)
    values[where] = value
    return values


def fitted():
    return linear(FRAME, YS, l2=1).solve("newton")


# Each call, with the words that its error must hold.
DISTRIBUTIONS = [
    (lambda: die(m=E(spoiled(FACES, 3, np.nan)) == 1), ['"m"', "NaN", "outcome 4"]),
    (lambda: die(m=E(spoiled(FACES, 3, -np.inf)) == 1), ['"m"', "-inf", "outcome 4"]),
    (lambda: die(m=E(spoiled(np.eye(6), (4, 2), np.inf)) == 0), ["m[2]", "outcome 5"]),
    (
        lambda: die(m=E(sparse.csr_array(spoiled(np.eye(6), (4, 2), np.nan))) == 0),
        ["m[2]", "outcome 5"],
    ),
    (lambda: die(m=E(lambda k: 1 / (k - 3)) == 1), ['"m"', "ZeroDivisionError", "outcome 3"]),
    (lambda: die(m=E(lambda k: None if k == 2 else k) == 1), ['"m"', "outcome 2"]),
    (lambda: die(m=E(lambda k: "x" if k == 2 else k) == 1), ['"m"', "outcome 2"]),
    (lambda: die(m=E(FACES * 1j) == 1), ['"m"', "real"]),
    (lambda: die(m=E([1, 2, 3]) == 1), ['"m"', "6 outcomes", "3 values"]),
    (lambda: die(m=E(np.ones((2, 6))) == 1), ['"m"', "(2, 6)"]),
    (lambda: die(m=E(np.eye(6)) == [0.5, 0.5]), ['"m"', "6 features", "2 targets"]),
    (lambda: die(m=E("age") == 1), ['"m"', '"age"', "frame"]),
    (lambda: die(m=P({3, 7}) == 0.5), ['"m"', "7 is not an outcome"]),
    (lambda: die(m=P({"3"}) == 0.5), ['"m"', '"3" is not an outcome']),
    (lambda: die(m=P(lambda k: k) == 0.5), ['"m"', "outcome 2", "use E"]),
    (lambda: die(m=P([True, False]) == 0.5), ['"m"', "6 outcomes"]),
    (lambda: die(m=MEAN.between(5, 4)), ['"m"', "lower", "5", "4"]),
    (lambda: die(m=MEAN.between(None, 4)), ['"m"', "inf"]),
    (lambda: die(m=MEAN == np.nan), ['"m"', "nan"]),
    (lambda: die(m=MEAN == np.inf), ['"m"', "inf"]),
    (lambda: die(m=MEAN == "4.5"), ['"m"', '"4.5"']),
    (lambda: die(m=MEAN), ['"m"', "no target"]),
    (lambda: die(m=True), ['"m"', "True"]),
    (lambda: die(m=3 <= MEAN <= 4), ["between"]),
    (lambda: die(m=MEAN < 4), ["<="]),
    (lambda: die(m=MEAN * MEAN == 4), ["not linear"]),
    (lambda: die(prior=[1, 1, -1, 1, 1, 1]), ["prior", "outcome 3", "-1"]),
    (lambda: die(prior=spoiled(FACES, 0, np.nan)), ["prior", "outcome 1"]),
    (lambda: die(prior=np.zeros(6)), ["prior", "zero"]),
    (lambda: die(prior=[1, 1]), ["prior", "6 outcomes"]),
    (lambda: die(prior={1: 0.5, 2: 0.5}), ["prior", "outcome 3"]),
    (lambda: Problem("ab", log_prior=[0, np.inf]), ["log_prior", 'outcome "b"']),
    (lambda: Problem("ab", prior=[1, 1], log_prior=[0, 0]), ["not both"]),
    (lambda: Problem([1, 2, 2]), ["2 is repeated"]),
    (lambda: Problem({"a": 0.3, "b": 0.7}), ["outcomes", "prior"]),
    (lambda: Problem(FACES, samples=pd.Series([6, 6, 1]).value_counts()), ["samples", "counts"]),
    (lambda: Problem([]), ["outcomes", "none"]),
    (lambda: Problem(6), ["outcomes", "6"]),
    (lambda: Problem([{1}, {2}]), ["hashable"]),
    (lambda: Problem(FACES, [MEAN], samples=[]), ["no samples"]),
    (lambda: Problem(FACES, [MEAN], samples=[1, 9]), ["samples", "9 is not an outcome"]),
    (lambda: Problem(["north", "south"], [P({"North "}) == 0.5]), ['"North "', '"north"']),
    (lambda: Problem(FRAME, {"m": E("agee") == 45}), ['"m"', '"agee"', '"age"']),
    (lambda: Problem(FRAME, {"m": E("town") == 45}), ['"m"', 'row "w"']),
    (lambda: Problem(FRAME, {"m": E(FRAME["age"][:3]) == 45}), ['"m"', '"z"']),
]
CONDITIONAL_MODELS = [
    (lambda: ConditionalProblem([], [], [lambda x, y: x]), ["no samples"]),
    (lambda: ConditionalProblem(XS, YS[:3], [lambda x, y: x]), ["ys", "4 samples", "3 values"]),
    (lambda: ConditionalProblem(XS, ["a", None, "b", "a"], []), ["row 1", "missing"]),
    (lambda: ConditionalProblem(XS, YS, [], labels=["a"]), ['"b"', "row 1"]),
    (lambda: ConditionalProblem(XS, YS, {"f": lambda x: x}), ['"f"', "TypeError"]),
    (lambda: ConditionalProblem(XS, YS, {"f": lambda x, y: 1 / (x - 30)}), ['"f"', "row 2"]),
    (
        lambda: ConditionalProblem(XS, YS, {"f": lambda x, y: np.nan if x == 30 else 0}),
        ['"f"', "NaN", "row 2"],
    ),
    (
        lambda: ConditionalProblem(XS, YS, lambda x, y: {x: np.inf if x == 30 else 1}),
        ["30", "row 2"],
    ),
    (lambda: ConditionalProblem(XS, YS, lambda x, y: 1.0), ["dict", "row 0"]),
    (lambda: ConditionalProblem(XS, YS, {"f": P({"c"}) == 0.5}), ['"f"', '"c"']),
    (lambda: linear(np.zeros((0, 2)), []), ["no samples"]),
    (lambda: linear(XS, ["a"] * 4), ['"a"', "two"]),
    (lambda: linear(FRAME.assign(age=[1, 2, np.nan, 4]), YS), ['"age"', 'row "y"']),
    (lambda: linear(FRAME.assign(town=["p", None, "q", "q"]), YS), ['"town"', 'row "x"']),
    (lambda: linear(FRAME.assign(age=["1", "2", "n/a", "4"]), YS), ['"age"', '"n/a"']),
    (lambda: linear(FRAME.assign(age=pd.Timestamp("2020")), YS), ['"age"', "dates"]),
    (lambda: linear([[1, 2], [3], [4, 5], [6, 7]], YS), ["X", "row 1"]),
    (lambda: linear(XS, YS, sample_weight=[1, -1, 1, 1]), ["sample_weight", "row 1"]),
    (lambda: linear(XS, YS, sample_weight=[0] * 4), ["sample_weight", "zero"]),
    (lambda: linear(XS, YS, sample_weight=[1, 1]), ["sample_weight", "4 samples"]),
    (lambda: linear(XS, YS, l2=-1), ["l2", "-1"]),
    (lambda: linear(XS, YS, l2=None), ["l2", "None"]),
    (lambda: choice(CUBE[0], [0, 1, 2]), ["features", "(3, 2)"]),
    (lambda: choice(CUBE, [0, 1, 3, 0]), ["chosen", "row 2"]),
    (lambda: choice(CUBE, [0, -1, 2, 0]), ["chosen", "row 1"]),
    (lambda: choice(CUBE, [0, 1, 2, 0], names=["cost"]), ["names", "2"]),
    (lambda: choice(CUBE, [0, 1, 2, 0], available=np.tri(4, 3, 1) < 1), ["available", "row 1"]),
    (lambda: choice(CUBE, [0, 1, 2, 0], available=[[1, 1, 0]] * 4), ["row 2", "not available"]),
    (lambda: choice(spoiled(CUBE, (2, 1, 1), np.nan), [0] * 4, names=["a", "b"]), ['"b"', "row 2"]),
]
CALLS = [
    (lambda: die().solve(tol=0), ["tol", "0"]),
    (lambda: die().solve(tol=None), ["tol", "None"]),
    (lambda: die().solve(None), ["solver", "None"]),
    (lambda: die().solve("newton", solver_options={"eps": 1}), ["eps", "max_iterations"]),
    (lambda: die().solve("clarabel", solver_options={"epsilon": 1}), ["epsilon"]),
    (lambda: die().solve("scs", solver_options={"epsilon": 1}), ["epsilon"]),
    (lambda: die().verify(), ["probabilities", "weights"]),
    (lambda: die().verify([0.5, 0.5]), ["probabilities", "6 outcomes"]),
    (lambda: die(mean=MEAN == 4).closed_form([1, 2]), ["weights", "2 values"]),
    (lambda: die(mean=MEAN == 4).closed_form({"maen": 1}), ['"maen"', '"mean"']),
    (lambda: die(mean=MEAN == 4).with_targets({"mean": (5, 4)}), ['"mean"', "lower"]),
    (lambda: die(mean=MEAN == 4).with_targets({"mean": (3, 4, 5)}), ['"mean"']),
    (lambda: die().range_of(MEAN == 4), ["range_of", "comparison"]),
    (lambda: die().range_of(E(spoiled(FACES, 1, np.nan))), ["NaN", "outcome 2"]),
    (lambda: fitted().predict(FRAME[["age"]]), ['"town"']),
    (lambda: fitted().predict(FRAME.assign(town="r")), ['"town"', '"r"', 'row "w"']),
    (lambda: fitted().predict(FRAME.assign(age=[1, np.nan, 2, 3])), ['"age"', 'row "x"']),
    (lambda: fitted().predict(FRAME.assign(age=[1, np.inf, 2, 3])), ['"age"', 'row "x"']),
    (lambda: linear(XS, YS).solve("newton").predict([[1, 2]]), ["X", "(1, 2)"]),
]


@pytest.mark.parametrize(
    ("call", "words"),
    DISTRIBUTIONS + CONDITIONAL_MODELS + CALLS,
    ids=lambda value: " ".join(value) if isinstance(value, list) else "error",
)
def test_the_error_names_the_cause(call, words):
    with pytest.raises((ValueError, TypeError)) as caught:
        call()
    assert not isinstance(caught.value, mx.InfeasibleError)
    assert [word for word in words if word not in str(caught.value)] == [], caught.value


def test_a_bad_value_is_found_deep_in_a_large_table():
    F = spoiled(np.ones((200_000, 4)), (187_654, 3), np.nan)
    with pytest.raises(ValueError, match=r"m\[3\].*outcome 187654"):
        Problem(range(len(F)), {"m": E(F) == 1})


def test_a_functions_own_exception_is_the_cause():
    with pytest.raises(ValueError) as caught:
        die(m=E(lambda k: {}[k]) == 1)
    assert isinstance(caught.value.__cause__, KeyError)
