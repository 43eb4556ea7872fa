"""docs/api.md has every public name, and each signature as the code has it."""

import inspect
import re
from pathlib import Path
from types import FunctionType

import pytest

import maxent_cvx as mx
from maxent_cvx import E, plot

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")


def public_objects():
    fit = mx.ConditionalProblem.linear([0, 0, 1, 1], [0, 1, 0, 1]).solve("newton")
    density = mx.Problem(mx.Interval(0, 1)).solve("newton")
    return [fit, fit.problem, fit.verify(), fit.derivation(), density, density.problem]


def written(name, function):
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return name + str(inspect.Signature(bare))


@pytest.mark.parametrize("name", [*mx.__all__, "MaxEntClassifier"])
def test_exports(name):
    is_result = name in {"Fit", "Report", "Solution", "InfeasibleError", "SolveError"}
    value = getattr(mx, name)
    function = value.__init__ if inspect.isclass(value) else value
    assert (f"`mx.{name}`" if is_result else written(name, function)) in PAGE


def test_plots():
    assert [n for n in plot.__all__ if written(f"plot.{n}", getattr(plot, n)) not in PAGE] == []


def test_members():
    missing = []
    for each in public_objects():
        for name in (name for name in dir(each) if not name.startswith("_")):
            is_method = isinstance(inspect.getattr_static(each, name), FunctionType | classmethod)
            text = written(name, getattr(each, name)) if is_method else f"{name}`"
            if "*_" not in text and not re.search(rf"[`.]{re.escape(text)}", PAGE):
                missing.append(text)
    assert set(missing) <= {"extended(*checks)"}  # for the package's own use
    assert all(f"`{written(n, getattr(E('x'), n))}`" in PAGE for n in ("between", "near"))
