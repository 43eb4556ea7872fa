"""Every formula that a derivation displays is read back from its LaTeX and evaluated."""

import re
from fractions import Fraction

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx import E
from maxent_cvx.modeling.base import BaseProblem
from tests.derivation_cases import CASES, Case
from tests.derivation_world import World, anywhere, at_the_optimum
from tests.dice import FACES, JAYNES_WEIGHT, MEAN, die, tilted
from tests.formula_reader import statements

AT_THE_OPTIMUM = {"limit", "conditions", "answer", "gap", "bound"}
WITH_NUMBERS = {"dual with targets", "partition function"}
ROUNDED = 2e-5  # a few terms of six digits each


def check(reader, latex, tol):
    for statement in statements(latex):
        if not statement.endswith(r"\in C"):
            assert reader.holds(statement, tol), (statement, reader.sides(statement))


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def test_identities_hold_at_any_distribution_and_weights(case):
    formulas = case.solution.derivation().formulas | case.problem.derivation().formulas
    if case.subject_to:
        formulas = case.solution.derivation().formulas
    elsewhere = AT_THE_OPTIMUM | {"primal", "weak duality", "derivative", "gradient"}
    assert {"entropy", "lagrangian", "stationarity", "dual"} <= set(formulas)
    for seed in range(3):
        reader = anywhere(case, seed).reader()
        for name in set(formulas) - elsewhere:
            check(reader, formulas[name], ROUNDED if name in WITH_NUMBERS else 1e-8)


def test_the_stated_numbers_are_the_optimum(case):
    world, formulas = at_the_optimum(case), case.solution.derivation().formulas
    assert {"conditions", "answer", "gap"} <= set(formulas)
    assert (r"\nu" in formulas["answer"]) == (case.mass is None)
    reader = world.reader()
    for name in {"primal", "answer", "log odds"} & set(formulas):
        check(reader, formulas[name], ROUNDED)
    for name in {"limit", "conditions", "gap", "bound"} & set(formulas):
        check(reader, formulas[name], 1e-6 if case.subject_to else 1e-8)
    assert ("limit" in formulas) == (case.solution.status == "boundary")


def test_the_stated_primal_rules_out_what_the_constraints_do(case):
    rows = statements(case.problem.derivation().formulas["primal"])
    hard = (case.softness == 0).ravel()
    stated = [row for row in rows if "E_P" in row and "F(P)" not in row][-hard.sum() :]
    for seed in range(10):
        world = anywhere(case, seed)
        moments, reader = world.expectation(world.p)(case.f), world.reader()
        met = ((case.lower <= moments) & (moments <= case.upper)).ravel()[hard]
        assert reader.holds(rows[0], 1e-9)
        assert [reader.holds(row, 0) for row in stated] == met.tolist()


def test_the_stated_derivative_is_that_of_the_stated_lagrangian(case):
    world, formulas = anywhere(case), case.solution.derivation().formulas
    given = "(x)" if case.mass is None else r"(y \mid x)"
    direction = np.random.default_rng(1).normal(size=world.p.shape) * world.p

    def stated(step):
        moved = World(case, world.w, world.p + step * direction)
        return moved.reader().sides(statements(formulas["lagrangian"])[0])[0][1].item()

    reader = world.reader(**{rf"\frac{{\partial L}}{{\partial P{given}}}": 0.0})
    slope = np.where(world.support, reader.sides(formulas["derivative"])[0][1], 0)
    measured = (stated(1e-4) - stated(-1e-4)) / 2e-4
    assert (slope * direction * case.dx).sum() == pytest.approx(measured, abs=1e-5)


def test_the_stated_gradient_is_that_of_the_dual(case):
    world = anywhere(case)
    reader = world.reader(**{r"\frac{\partial \psi}{\partial w_i}": 0.0})
    stated = reader.sides(case.solution.derivation().formulas["gradient"])[0][1].ravel()

    def psi(w):
        moved = World(case, w)
        return moved.lagrangian(moved.closed)

    w = world.w.ravel()
    measured = [(psi(w + step) - psi(w - step)) / 2e-4 for step in 1e-4 * np.eye(len(w))]
    assert stated == pytest.approx(measured, rel=1e-4, abs=1e-5)


def test_the_methods_compute_what_the_derivation_states(case):
    world = anywhere(case)
    w, problem = world.w.ravel(), case.problem
    tilt = world.least - world.expectation(world.p)(world.tilt).item()
    if case.nodes is None:
        p = world.p[0].squeeze()
        assert problem.lagrangian(p, w) == pytest.approx(world.lagrangian(world.p) - tilt, abs=1e-8)
    if not case.subject_to:
        assert problem.dual_function(w) == pytest.approx(world.lagrangian(world.closed), abs=1e-8)


def test_a_wrong_formula_is_caught():
    case = CASES["soft"]
    reader, latex = World(case, [1.0, -1.0]).reader(), case.problem.derivation().formulas["dual"]
    for old, new in [(r"- \log", r"+ \log"), ("{2}", "{1}"), ("w_i b_i", "b_i")]:
        assert old in latex
        assert not reader.holds(statements(latex.replace(old, new))[0], 1e-3)


def test_large_offsets_get_the_digits_that_cancel():
    start = 1_700_000_000
    formulas = die(when=E(start + FACES) == start + 4.5).solve("newton").derivation().formulas
    assert "E_P(f_1) = 1700000004.5" in formulas["primal"]
    w, log_z = map(Fraction, re.findall(r"&= ([\d.]+)", formulas["answer"]))
    stated = [np.exp(float(w * (start + k) - log_z)) for k in range(1, 7)]
    assert stated == pytest.approx(tilted(JAYNES_WEIGHT), rel=1e-4)


def test_the_tables_hold_the_solution():
    rows = [line.split() for line in str(CASES["mean"].solution.derivation()).splitlines()]
    assert ["mean", "1", "=", "4.5", "4.5", "0.371049"] in [row[:6] for row in rows]
    assert ["6", "2.22629", "0.347494"] in rows
    text = str(CASES["bounds"].solution.derivation().only("conditions"))
    assert re.findall(r"^  (\w) .* (\w+)$", text, re.M) == [
        ("a", "lower"),
        ("b", "upper"),
        ("c", "slack"),
    ]
    raw = CASES["raw"].solution
    text = str(raw.derivation().only("answer")).replace("−", "-")
    stated = [float(line.split()[2]) for line in text.splitlines()[-6:]]
    prices = -raw.raw_duals["cap"]
    assert np.diff(stated) == pytest.approx(np.diff(prices), abs=1e-5)
    assert prices[5] < -0.1


def test_each_context_has_its_own_multiplier():
    case = CASES["logistic"]
    derivation = case.solution.derivation()
    assert r"\sum_x \nu_x" in derivation.formulas["lagrangian"]
    rows = str(derivation.only("answer")).replace("−", "-").splitlines()[-7:-1]
    stated = [float(row.split()[-1]) for row in rows]
    assert stated == pytest.approx(at_the_optimum(case).log_z.ravel()[:6] - 1, abs=1e-5)


def test_steps_appear_only_where_they_apply(case):
    steps, problem = case.solution.derivation().steps, case.problem
    labels = 0 if case.mass is None else case.f.shape[2]
    assert (steps[-1] == "sigmoid") == (labels == 2)
    assert ("softmax" in steps) == (problem.kind == "linear" and labels > 2)
    assert ("likelihood" in steps) == (case.data is not None)
    assert ("boundary" in steps) == (case.solution.status == "boundary")


def test_the_boundary_names_its_zeros_and_infinite_weights():
    text = " ".join(str(die(top=MEAN == 6).solve("newton").derivation()).split())
    assert "zero probability to 5 outcomes: “1”, “2”, “3”, “4”, “5”." in text
    assert "goes to +∞ for “top”" in text
    assert "Here that fails" in text


def test_an_infeasible_problem_has_a_derivation_and_nothing_is_solved(monkeypatch):
    monkeypatch.setattr(BaseProblem, "solve", lambda *_, **__: pytest.fail("It solved."))
    derivation = die(mean=MEAN == 6.000001).derivation()
    assert "E_P(f_1) = 6.000001" in str(derivation)
    assert "answer" not in derivation.steps
    reader = World(Case(die(), [FACES], 6.000001), [1e8]).reader()
    (stated,) = statements(derivation.formulas["dual with targets"])
    assert reader.sides(stated)[0][1] == pytest.approx(100)


def test_a_prior_too_small_for_a_float_is_not_shown_as_zero():
    log_prior = [0, np.log(2.5) - 900 * np.log(10), -np.inf]
    derivation = mx.Problem(range(3), [E([0, 1, 2]) == 0.5], log_prior=log_prior).derivation()
    assert derivation.formulas["partition function"] == r"Z_w = 1 + 2.5 \times 10^{-900}\,e^{w_1}"
    assert ["1", "2.5e-900", "1"] in [line.split() for line in str(derivation).splitlines()]


def test_long_names_keep_both_ends():
    text = str(die(**{f"{k}{'长' * 50}{k}": MEAN >= k for k in (1, 2)}).derivation())
    assert all(f"{k}{'长' * 10}…{'长' * 10}{k}" in text for k in (1, 2))


def test_no_constraints():
    derivation = die().solve("newton").derivation()
    assert derivation.formulas["partition function"] == "Z_w = 6"
    assert f"{-np.log(6):.9f}" in derivation.formulas["gap"]


def test_vacuous_and_redundant_constraints_are_named():
    problem = die(a=MEAN == 3, b=MEAN == 3, view=E(FACES, given={6}) == 2)
    text = " ".join(str(problem.solve("newton").derivation()).split())
    assert "condition zero probability: “view”" in text
    assert "not the weights of “a”, “b”" in text


def test_large_problems_abbreviate():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20_000, 40))
    targets = np.r_[np.zeros(39), 0.5]
    problem = mx.Problem(range(20_000), {"m": E(features) == targets})
    unsolved, solved = str(problem.derivation()), str(problem.solve("newton").derivation())
    assert "… and 34 more" in unsolved and "for every other i" in unsolved
    assert "m[39]" in solved and "m[39]" not in unsolved
    assert "… and 19,994 more" in solved and "+ ⋯" in solved
    assert len(solved) < 9000


def test_a_solution_kept_without_its_data():
    solution = CASES["logistic"].solution
    small = solution.without_data().derivation()
    assert small.formulas == solution.derivation().formulas
    assert "Each sample has its own" not in str(small)


def test_only_refuses_an_unknown_step():
    with pytest.raises(ValueError, match=r"no step 'sigmoid'.*'lagrangian'"):
        die().derivation().only("sigmoid")
