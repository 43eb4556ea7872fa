"""Problems, solutions and reports print as short, aligned tables."""

import numpy as np
import pytest
from wcwidth import wcswidth

import maxent_cvx as mx
from maxent_cvx import E, P

from .dice import FACES, MEAN, THREE_OR_SIX, die


def rows(printed):
    return [" ".join(line.split()) for line in str(printed).splitlines()]


def test_a_problem_shows_each_constraint_as_written():
    problem = die(a=MEAN == 4.5, b=P({1}) <= 0.2, c=P({2}) >= 0.1, d=E(FACES**2).between(1, 30))
    assert {"a = 4.5", "b ≤ 0.2", "c ≥ 0.1", "d in [1, 30]"} <= set(rows(problem))


def test_a_solution_shows_probabilities_and_weights():
    printed = rows(die(event=THREE_OR_SIX == 1 / 2).solve("newton"))
    assert {"1 0.125", "6 0.25", "event = 0.5 0.5 0.693147"} <= set(printed)
    assert "Optimal" in printed[0] and "newton" in printed[0]


def test_a_solution_says_what_is_unusual():
    assert "zero probability on 5 outcomes" in str(die(mean=MEAN == 6).solve("newton"))
    assert "not unique" in str(die(mean=MEAN == 4, again=MEAN == 4).solve("newton"))


def test_a_report_marks_what_failed():
    printed = rows(die(mean=MEAN == 4.5).verify([1 / 6] * 6))
    assert printed[0].startswith("Not verified")
    verdicts = {row.split()[0]: row.split()[-1] for row in printed if row}
    assert (verdicts["moments"], verdicts["normalisation"]) == ("FAILED", "ok")


def million():
    x = np.linspace(0, 1, 1_000_000)
    return mx.Problem(range(len(x)), {"mean": E(x) == 0.4})


def many_weights():
    X = np.random.default_rng(0).normal(size=(200, 40))
    return mx.ConditionalProblem.linear(X, np.arange(200) % 10, l2=1)


def many_zeros():
    return mx.Problem(range(5000), {"long name " * 30: P({0}) == 1})


@pytest.mark.parametrize("build", [million, many_weights, many_zeros])
def test_large_problems_print_briefly(build):
    problem = build()
    solution = problem.solve("newton")
    for printed in (problem, solution, solution.verify()):
        lines = str(printed).splitlines()
        assert len(lines) <= 50 and max(map(len, lines)) <= 100
        assert len(printed._repr_html_()) < 20_000


def test_wide_characters_and_line_breaks_keep_tables_aligned():
    outcomes = ["東京", "e\u0301", "two\nlines", "🎲"]
    solution = mx.Problem(outcomes, {"首都": P({"東京"}) == 0.4, "x": P({"🎲"}) <= 1}).solve(
        "newton"
    )
    tables = str(solution).split("\n\n")[1:]
    assert [len(table.splitlines()) for table in tables] == [5, 3]
    for table in tables:
        assert len({wcswidth(line) for line in table.splitlines()}) == 1


def test_names_stay_text_in_a_notebook():
    problem = mx.Problem(["<b>", "&"], {"<i>": P({"<b>"}) == 1})
    for page in (problem._repr_html_(), problem.solve("newton")._repr_html_()):
        assert "&lt;b&gt;" in page and "&lt;i&gt;" in page
        assert "<b>" not in page and "<i>" not in page
