"""From a problem's primal to its dual, step by step, in its own names and numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .document import html, latex, markdown, text
from .document.blocks import Formula, Section
from .steps import dual, optimum, primal
from .steps.setting import Setting

if TYPE_CHECKING:
    from ..modeling.base import BaseProblem
    from ..modeling.solution import Solution

# A step that has nothing to say of a problem is left out.
_STEPS = (
    ("primal", "The primal", primal.primal),
    ("lagrangian", "The Lagrangian", primal.lagrangian),
    ("exchange", "Exchanging min and max", primal.exchange),
    ("stationarity", "Stationarity", dual.stationarity),
    ("closed form", "The closed form and Z", dual.closed_form),
    ("dual", "The dual function", dual.dual),
    ("likelihood", "The dual and the log-likelihood", dual.likelihood),
    ("boundary", "The boundary", optimum.boundary),
    ("conditions", "The optimality conditions", optimum.conditions),
    ("answer", "The answer", optimum.answer),
    ("gap", "The duality gap", optimum.gap),
    ("softmax", "Why the softmax", optimum.softmax),
    ("sigmoid", "Why the sigmoid", optimum.sigmoid),
)


@dataclass(frozen=True, repr=False)
class Derivation:
    r"""What ``problem.derivation()`` and ``solution.derivation()`` return.

    It prints as plain text, and a notebook shows it with its mathematics set.

    Examples
    --------
    >>> from maxent_cvx import P, Problem
    >>> die = Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2})
    >>> print(die.derivation().formulas["partition function"])
    Z_w = 4 + 2\,e^{w_1}
    >>> die.derivation().only("dual", "gap").steps
    ['dual', 'gap']
    """

    _title: str
    _sections: tuple[Section, ...]

    @property
    def steps(self) -> list[str]:
        """The names of the steps, in order."""
        return [section.key for section in self._sections]

    @property
    def formulas(self) -> dict[str, str]:
        """Each displayed formula by name, as LaTeX without delimiters."""
        blocks = (block for section in self._sections for block in section.blocks)
        return {block.name: block.latex() for block in blocks if isinstance(block, Formula)}

    def only(self, *steps: str) -> Derivation:
        """Some of the steps, without the title: enough for one slide."""
        for step in steps:
            if step not in self.steps:
                raise ValueError(f"This derivation has no step {step!r}. It has {self.steps}.")
        return Derivation("", tuple(each for each in self._sections if each.key in steps))

    def markdown(self) -> str:
        """With pipe tables, and mathematics between dollar signs."""
        return markdown.render(self._title, self._sections)

    def latex(self, *, document: bool = False) -> str:
        """A fragment that needs only amsmath or, with ``document=True``, a whole file.

        Names in other scripts than Latin and Greek need XeLaTeX. A whole file names its engine in
        its first line.
        """
        fragment = latex.render(self._title, self._sections)
        return latex.whole(fragment) if document else fragment

    def html(self) -> str:
        """A fragment whose mathematics is MathML."""
        return html.render(self._sections)

    def __repr__(self) -> str:
        return text.render(self._title, self._sections)

    def _repr_markdown_(self) -> str:
        # Not HTML: a notebook strips MathML from saved output until it is trusted.
        return self.markdown()


def derive(problem: BaseProblem, solution: Solution | None) -> Derivation:
    """Nothing is solved here, so a problem that has no answer still has a derivation."""
    setting = Setting(problem, solution)
    sections: list[Section] = []
    for key, heading, step in _STEPS:
        if blocks := tuple(step(setting)):
            sections.append(Section(key, f"{len(sections) + 1}. {heading}", blocks))
    aim = "least relative entropy" if setting.has_prior else "maximum entropy"
    return Derivation(f"From {aim} to its dual", tuple(sections))
