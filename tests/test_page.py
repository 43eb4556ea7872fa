"""The page that ``solution.report`` writes."""

import base64
import re
import subprocess
import sys

import pytest

from maxent_cvx.explain import figures
from tests.derivation_cases import CASES
from tests.test_derivation_formats import NAMES, Parsed, awkward


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "die.html"
    assert CASES["mean"].solution.report(str(path)) == path
    assert list(path.parent.iterdir()) == [path]
    return path.read_text(encoding="utf-8")


def test_it_holds_the_problem_the_answer_the_checks_and_the_derivation(source):
    page = Parsed(source)
    rows = [row for table in page.tables for row in table]
    assert ["mean", "= 4.5"] in rows
    assert ["6", "0.347494"] in rows and ["mean", "= 4.5", "4.5", "0.371049"] in rows
    assert set(CASES["mean"].solution.verify().checks.index) <= {row[0] for row in rows}
    assert "The duality gap" in page.text and "1.613581098" in page.text
    assert ("mfrac", {}) in page.tags
    assert not re.search(r"[\\$]", page.text)


def test_it_needs_nothing_outside_itself(source):
    tags = Parsed(source).tags
    assert not {tag for tag, _ in tags} & {"script", "link", "iframe", "object"}
    assert "url(" not in source and "@import" not in source
    anchors = {f"#{own['id']}" for _, own in tags if "id" in own}
    assert {own["href"] for _, own in tags if "href" in own} == anchors
    pictures = [own for _, own in tags if "src" in own]
    assert len(pictures) >= 4
    for picture in pictures:
        kind, data = picture["src"].split(",")
        assert kind == "data:image/png;base64" and picture["alt"]
        assert base64.b64decode(data).startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore:Glyph")  # the machine may have no Chinese font
def test_names_stay_text(tmp_path):
    page = Parsed(awkward().report(tmp_path / "页 <&>.html").read_text(encoding="utf-8"))
    assert not {tag for tag, _ in page.tags} & {"b", "script"}
    assert sum([row[0] for row in table[1:]] == NAMES for table in page.tables) == 6


def test_a_caption_stays_text(tmp_path, monkeypatch):
    caption = '"><script>x()</script> & $'
    monkeypatch.setattr(figures, "suitable", lambda _: [(caption, figures.Figure((1, 1)))])
    page = Parsed(CASES["mean"].solution.report(tmp_path / "a.html").read_text(encoding="utf-8"))
    assert caption in page.text
    assert [own["alt"] for tag, own in page.tags if tag == "img"] == [caption]


@pytest.mark.parametrize("name", ["raw", "separated", "normal"])
def test_other_kinds_of_solution(name, tmp_path):
    solution = CASES[name].solution
    source = solution.report(tmp_path / "a.html").read_text(encoding="utf-8")
    assert solution.derivation().html() in source
    assert f"{solution.status.capitalize()} " in source and "<img" in source


def test_without_matplotlib_the_page_says_so(tmp_path):
    code = (
        "import sys; sys.modules['matplotlib'] = None; import maxent_cvx as mx;"
        "mx.Problem('αβ', {'平均': mx.P({'α'}) == 0.25}).solve('newton').report('a.html')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    page = Parsed((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "matplotlib is not installed" in page.text
    assert "平均" in page.text and "The duality gap" in page.text


def test_a_failure_leaves_an_earlier_page_alone(tmp_path, monkeypatch):
    path = tmp_path / "a.html"
    path.write_text("earlier")
    monkeypatch.setattr(figures, "suitable", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        CASES["mean"].solution.report(path)
    assert path.read_text() == "earlier"
