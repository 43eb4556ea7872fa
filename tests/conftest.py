"""What many test files share."""

import os
import sys

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"  # no example may open a window

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["scs", "clarabel", "newton"])
def solver(request):
    """Each route, by name."""
    return request.param


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working directory for an example, whose figures are closed afterwards."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
