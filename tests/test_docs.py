"""Each page's ``python`` blocks run, and its ``pycon`` blocks print what they show."""

import doctest
import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:|#)([^)\s#]+)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


def run_examples(page, namespace):
    text, report = page.read_text(encoding="utf-8"), []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    for block in FENCE.finditer(text):
        (language, code), line = block.groups(), text.count("\n", 0, block.start(2))
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), namespace)
        elif language == "pycon":
            code = re.sub(r"^\n(?!>>>|\Z)", "<BLANKLINE>\n", code, flags=re.MULTILINE)
            test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
            test.globs = namespace  # not the copy that doctest makes
            if runner.run(test, out=report.append, clear_globs=False).failed:
                pytest.fail("".join(report), pytrace=False)


@each_page
@pytest.mark.usefixtures("scratch")
def test_examples_run(page, monkeypatch):
    reader = types.ModuleType("__main__")  # so that a page's functions can be pickled
    monkeypatch.setitem(sys.modules, "__main__", reader)
    run_examples(page, vars(reader))


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


def test_a_page_with_wrong_output_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```pycon\n>>> x + 1\n3\n```\n")
    with pytest.raises(pytest.fail.Exception, match=r"Expected:\s+3\s+Got:\s+2"):
        run_examples(page, {})
