"""The verdict, the probabilities and the weights on every problem of the census."""

import pytest

from . import census
from .census_judge import declare, declare_outright, fault


def faults(family, seed, solver, build=declare):
    cases = enumerate(census.cases_of(family, seed))
    return {f"{k}: {c.name}": found for k, c in cases if (found := fault(c, solver, build))}


@pytest.mark.parametrize(
    ("route", "seed"), [("auto", 0), ("scs", 0), ("newton", 0), ("newton", 41)]
)
@pytest.mark.parametrize("family", census.FAMILIES)
def test_census(family, route, seed):
    assert faults(family, seed, route) == {}


@pytest.mark.parametrize("family", [census.separable, census.unequal_px])
def test_conditional_targets_given_outright(family):
    assert faults(family, 0, "newton", declare_outright) == {}


def test_the_judge_notices_a_wrong_answer():
    case = next(census.cases())
    assert "weights off" in fault(case._replace(weights=case.weights + 1e-3), "newton")
    assert "probabilities off" in fault(case._replace(probabilities=case.prior), "newton")
    assert fault(case._replace(verdict="boundary"), "newton") == "called optimal"
