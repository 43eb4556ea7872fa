"""A derivation as text, Markdown, LaTeX and HTML, with names that each would like to interpret."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from markdown_it import MarkdownIt
from wcwidth import wcswidth

import maxent_cvx as mx
from maxent_cvx import E
from maxent_cvx.explain.document.text import plain
from tests.derivation_cases import CASES
from tests.dice import MEAN, die

NAMES = [
    "<b>a</b> &amp; b", "50% of $x_1$ #{", r"\end{x} \\ \(a\)", r"a|b \| `c` *d* _e_",
    "平均值 三或六", "[a](b) ![c](d)", "http://a.org ~~b~~", "<script>x()</script>",
]  # fmt: skip


def awkward():
    """A boundary, so that the names are in sentences as well as in tables."""
    table = np.eye(len(NAMES))
    constraints = {name: E(table[j]) <= 0.3 * (j > 3) for j, name in enumerate(NAMES)}
    return mx.Problem(NAMES, constraints).solve("newton")


class Parsed(HTMLParser):
    """The tags of some HTML, its text, and the text of each table's cells."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.tables, self.in_cell = [], "", [], False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.tables[-1][-1][-1] += data


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_names_come_through_a_parser_unchanged(form):
    source = getattr(awkward().derivation(), form)()
    if form == "markdown":
        source = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)
    page = Parsed(source)
    assert len(page.tables) == 3
    for table in page.tables:
        assert [row[0] for row in table[1:]] == NAMES
        assert len({len(row) for row in table}) == 1
    assert ", ".join(f"“{name}”" for name in NAMES[:4]) in page.text
    assert not {tag for tag, _ in page.tags} & {"b", "script", "a", "img", "code", "s"}


def test_no_dollar_or_backslash_of_a_name_can_open_a_formula_in_markdown():
    line = next(row for row in awkward().derivation().markdown().splitlines() if "50%" in row)
    assert line.startswith(r"| 50% of <span>&#36;</span>x\_1<span>&#36;</span> #{ | $2$ |")


def test_text_tables_stay_aligned():
    lines = str(awkward().derivation().only("answer")).splitlines()[-len(NAMES) - 1 :]
    assert len({wcswidth(line) for line in lines}) == 1
    assert all(name in line for name, line in zip(NAMES, lines[1:], strict=True))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("50% & $x_1$ #{}", r"50\% \& \$x\_1\$ \#\{\}"),
        (r"\input <a|b>", r"\textbackslash{}input \textless{}a\textbar{}b\textgreater{}"),
        ("[a] ~^`", r"{[}a] \textasciitilde{}\textasciicircum{}\textasciigrave{}"),
        (
            "σ² ≥ ω --",
            r"\ensuremath{\sigma}\textsuperscript{2} \ensuremath{\ge} \ensuremath{\omega} -{}-",
        ),
        ("a\nb", r"a\textbackslash{}nb"),
    ],
)
def test_latex_escapes_names(name, expected):
    assert f"\n{expected} & $1$ &" in die(**{name: MEAN == 4}).derivation().latex()


@pytest.mark.parametrize(("name", "engine"), [("à σ €", "pdflatex"), ("平均值", "xelatex")])
def test_a_whole_document_names_an_engine_that_can_set_it(name, engine):
    derivation = die(**{name: MEAN == 4}).derivation()
    whole = derivation.latex(document=True)
    assert whole.startswith(f"% !TeX program = {engine}\n\\documentclass")
    assert f"\\begin{{document}}\n{derivation.latex()}\\end{{document}}" in whole
    assert ("xeCJK" in whole) == (engine == "xelatex")


@pytest.mark.parametrize("name", CASES)
def test_every_format_is_well_formed(name):
    derivation = CASES[name].solution.derivation()
    text, latex = str(derivation), derivation.latex()
    assert not re.search(r"[\\$&]|\b(nan|inf)\b|quad|frac|mathrm|(left|right)[()]", text)
    assert max(map(wcswidth, text.splitlines())) <= 100
    assert latex.isascii() and latex.count("{") == latex.count("}") and latex.count("$") % 2 == 0
    assert re.findall(r"\\begin(\{\w+\})", latex).count("{aligned}") == latex.count(
        r"\end{aligned}"
    )
    for shown in derivation.formulas.values():
        assert shown in latex and shown in derivation.markdown()
    tree = ElementTree.fromstring(f"<div>{derivation.html()}</div>")
    assert "\\" not in "".join(tree.itertext())  # a command unknown to the converter would stay
    assert len(tree.findall("math")) == len(derivation.formulas)


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"\frac{(b_i - E_P(f_i))^2}{2 s_i}", "(b_i − E_P(f_i))² / (2 s_i)"),
        (r"P(x) \log \frac{P(x)}{q(x)}", "P(x) log(P(x) / q(x))"),
        (r"\frac{a + b}{Z_w(x, y)}", "(a + b) / Z_w(x, y)"),
        (r"-1.5 \times 10^{-9}\,f_{12}(x)", "−1.5e-9 f_12(x)"),
        (r"1 \quad\text{for each } x", "1   for each x"),
    ],
)
def test_plain_text_keeps_the_meaning(latex, expected):
    assert plain(latex) == expected


def test_a_notebook_gets_rich_output():
    solution, shown = CASES["mean"].solution, DisplayFormatter().format
    derivation = solution.derivation()
    assert shown(derivation)[0] == {
        "text/plain": str(derivation),
        "text/markdown": derivation.markdown(),
    }
    for subject in (solution, solution.problem, solution.verify()):
        assert Parsed(shown(subject)[0]["text/html"]).tables
