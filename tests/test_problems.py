"""Every script in ``problems/`` runs as a user would run it."""

import runpy
import sys
from pathlib import Path

import pytest

PROBLEMS = Path(__file__).parent.parent / "problems"


@pytest.fixture
def output_of(scratch, capsys, monkeypatch):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(PROBLEMS / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", sorted(script.name for script in PROBLEMS.glob("*.py")))
def test_script_runs_and_prints(name, output_of):
    assert output_of(name).strip()


def test_the_dice_print_probabilities_weights_and_checks(output_of):
    printed = output_of("dice.py")
    for expected in ("0.166667", "0.125", "0.25", "0.693147", "Verified", "duality gap"):
        assert expected in printed
