"""A verified answer, read in the user's names and units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Table
from ..core.blocks import Block
from ..core.checks import Check, distance_between_fits
from ..core.exponential import log_probabilities, softmax
from ..core.faces import live_cells
from ..core.per_label import PerLabel
from ..explain import summary
from ..solvers.answer import Answer
from .columns import as_expectation, combined, condition_of
from .declared import Declared
from .frozen import Frozen, result
from .inference import draw_count, weight_covariance
from .inputs import first_where, is_lazy
from .verification import Report, diverging, report_of

if TYPE_CHECKING:
    from ..explain.derivation import Derivation
    from .base import BaseProblem


@dataclass(frozen=True, eq=False)
class Conic:
    """A conic solver's own answer, before any refinement."""

    probabilities: Any
    weights: pd.Series
    log_partition: Any  # from the duals of the normalisation constraints
    iterations: int

    def __repr__(self) -> str:
        return f"The conic solver's own answer, after {self.iterations} iterations"


class Solution(Frozen):
    """What ``solve`` returns. It has passed verification.

    Attributes
    ----------
    status : str
        ``"optimal"``, or ``"boundary"`` where the constraints force some cells to zero.
    solver : str
        The solver that produced the answer, in lower case.
    problem : Problem or ConditionalProblem
        The problem that was solved.
    """

    status: str
    solver: str
    problem: BaseProblem
    _answer: Answer
    _subject_to: Callable[[Any], Any] | None

    def __init__(
        self, problem: BaseProblem, answer: Answer, subject_to: Callable[[Any], Any] | None
    ) -> None:
        self._set(status="boundary" if answer.is_boundary else "optimal", solver=answer.solver)
        self._set(problem=problem, _answer=answer, _subject_to=subject_to)

    @property
    def _declared(self) -> Declared:
        return self.problem._declared

    @result
    def probabilities(self) -> Any:
        """A Series by outcome, or a DataFrame by sample and label. Lazy for Dask input."""
        p = self._answer.probabilities()
        if not is_lazy(p):
            p.flags.writeable = False  # readers of a large one share it
        return self._declared.space.labelled(p)

    @result
    def finite_weights(self) -> pd.Series:
        """The weights that give the probabilities on the cells that are not forced to zero."""
        w = self._declared.centring.weights_out(self._answer.state.w)
        return self._declared.series(w, "weight")

    @result
    def weights(self) -> pd.Series:
        """``w`` in ``P ∝ prior·exp(w·f)``, by name; ``±inf`` where it diverges."""
        weights = self.finite_weights
        if self.status == "optimal":
            return weights
        signs = self._declared.by_name(diverging(self._declared, self._answer))
        return weights.mask(signs != 0, np.copysign(np.inf, signs))

    @result
    def moments(self) -> pd.DataFrame:
        """``lower``, ``upper``, ``achieved`` and ``weight``, by name."""
        declared = self._declared
        achieved = declared.uncentred(self._answer.measured.moments)[declared.first_column]
        for name, share in self._condition_shares.items():
            pivot = declared.layout.pivot[declared.first_column[name]]
            achieved[name] = pivot + achieved[name] / share if share else np.nan
        values = np.column_stack([*declared.bounds, achieved, self.weights])
        return pd.DataFrame(values, declared.names, ["lower", "upper", "achieved", "weight"])

    @cached_property
    def _cell_masses(self) -> Table:
        p, mass = self._answer.probabilities(), self._declared.rows.mass
        return p if mass is None else (p * mass[:, None]).ravel()

    @cached_property
    def _condition_shares(self) -> dict[int, float]:
        conditions = self._declared.columns.conditions
        return {name: float(self._cell_masses @ mask) for name, mask in conditions.items()}

    @result
    def vacuous(self) -> list[Any]:
        """Conditional views that hold only because their condition has zero probability."""
        shares = self._condition_shares
        return self._declared.names[[name for name in shares if not shares[name]]].tolist()

    @result
    def entropy(self) -> float:
        """In nats; conditional on x in a conditional model."""
        return max(float(self._answer.measured.entropy), 0.0) + 0.0

    @result
    def relative_entropy(self) -> float:
        """The divergence from the prior, or from the uniform distribution if there is none."""
        program, divergence = self._declared.program, self._answer.measured.divergence
        if self._declared.rows.log_prior is None:
            divergence += np.log(program.labels or program.length)
        elif program.labels:  # equally likely among the available alternatives
            divergence += program.blocks.reduce(
                lambda block: block.group_mass @ np.log(block.allowed.sum(axis=0))
            )
        return max(float(divergence), 0.0) + 0.0

    @result
    def log_partition(self) -> Any:
        """``log Z``; one a sample if conditional. On the boundary, that of ``finite_weights``."""
        program, state = self._answer.program, self._answer.state
        if not program.labels:
            return self._log_z(state.log_partition, state.w)
        by_group = program.blocks.collect(lambda b: softmax(b, state.w)[1], np.zeros(0))
        return self._log_z(by_group, state.w)

    def _log_z(self, centred: Any, w: Array) -> Any:
        values = centred + self._declared.centring.log_partition_shift(w)
        if self._declared.space.labels is None:
            return float(np.squeeze(values))
        index = self._declared.space.index
        return values if is_lazy(values) else pd.Series(values, index, name="log Z")

    @result
    def log_likelihood(self) -> float | None:
        """Summed over the samples; None where there are none."""
        samples, state = self.problem.sample_size, self._answer.state
        if samples is None:
            return None
        program = self._answer.program
        if program.data_moments is not None and not program.blocks.has_prior:
            mean = float(state.w @ program.data_moments) - state.log_partition
            if abs(mean) > 1e-4 * abs(state.log_partition):  # else the difference lost its digits
                return samples * mean

        def local(block: Block) -> float:
            seen = block.shares * block.group_mass
            return float(np.vdot(seen, np.where(seen > 0, log_probabilities(block, state), 0)))

        return samples * program.blocks.reduce(local)

    @property
    def conic(self) -> Conic | None:
        """The conic solver's own answer; None on the dual route."""
        own, declared = self._answer.conic, self._declared
        if own is None:
            return None
        return Conic(
            declared.space.labelled(own.probabilities.copy()),
            declared.series(declared.centring.weights_out(own.w), "weight"),
            self._log_z(own.log_partition, own.w),
            own.iterations,
        )

    @result
    def raw_duals(self) -> dict[Any, Any]:
        """The dual value of each ``subject_to`` constraint, as cvxpy signs it."""
        return dict(self._answer.raw_duals)

    @result
    def zero_count(self) -> int:
        """How many cells the constraints force to zero."""
        if self.status == "optimal":
            return 0
        return live_cells(self._declared.program) - live_cells(self._answer.program)

    @result
    def zeros(self) -> list[Any]:
        """The outcomes, or ``(sample, label)`` pairs, that the constraints force to zero."""
        if self.status == "optimal":
            return []
        before, after = (
            np.asarray(program.blocks.collect(lambda block: block.by_row(block.live)), bool)
            for program in (self._declared.program, self._answer.program)
        )
        return self._declared.space.cell_names(before & ~after)

    @result
    def redundant(self) -> list[Any]:
        """Names whose weights are not unique. Those given are the shortest, in standard units."""
        mask, program = self._answer.redundant.copy(), self._answer.program
        if isinstance(template := program.blocks.template, PerLabel) and template.intercept:
            # Centring made a constant column zero, and so hid its tie to the intercept.
            constant = mask & (program.magnitude == 0) & (self._declared.program.offset > 0)
            mask[:: template.width] |= constant.reshape(-1, template.width).any(axis=1)
        return self._declared.names_of(mask)

    @result
    def history(self) -> pd.DataFrame:
        """The Newton iterations: on the conic route, those that refined its duals."""
        rows = [
            (i.dual, i.primal, i.primal - i.dual, i.residual, i.step) for i in self._answer.history
        ]
        columns = ["dual", "primal", "gap", "residual", "step"]
        return pd.DataFrame(np.array(rows), pd.RangeIndex(len(rows), name="iteration"), columns)

    @property
    def iterations(self) -> int:
        """How many Newton steps were taken."""
        return len(self._answer.history) - 1

    @result
    def covariance(self) -> pd.DataFrame:
        """Of weights fitted to samples. Raises ``ValueError`` where it means nothing."""
        matrix = weight_covariance(self._declared, self._answer, self.problem.sample_size)
        return pd.DataFrame(matrix, self._declared.names, self._declared.names)

    @result
    def standard_errors(self) -> pd.Series:
        """The roots of the diagonal of ``covariance``."""
        matrix = self.covariance
        return pd.Series(np.sqrt(np.diag(matrix)), matrix.index, name="standard error")

    def expect(self, g: Any) -> Any:
        """The expectation of a feature, or the value of an expression in `E` and `P`."""
        space, expectation = self._declared.space, as_expectation(g, "expect")
        table, labels = combined(space, expectation, "expect")
        masses = self._cell_masses
        if expectation.given is not None:
            masses = masses * condition_of(space, expectation, "expect")
            if not masses.any():
                raise ValueError("expect: the condition has zero probability.")
            masses = masses / masses.sum()
        if isinstance(table, np.ndarray) and not np.isfinite(table).all():
            table = np.where((masses > 0).reshape(-1, *[1] * (table.ndim - 1)), table, 0.0)
            if (cell := first_where(np.isnan(table))) is not None:
                raise ValueError(f"expect: the feature is NaN at {space.place(cell)}.")
        value = np.asarray(masses @ table) + expectation.constant
        return pd.Series(value, expectation.names or labels) if value.ndim else float(value)

    def sample(self, size: int = 1, rng: Any = None) -> Any:
        """Independent draws: an array of outcomes, or rows of the frame of outcomes."""
        space: Any = self._declared.space
        p = np.asarray(self._answer.probabilities())
        drawn = np.random.default_rng(rng).choice(len(p), draw_count(size), p=p / p.sum())
        if space.frame is None:
            return space.index[drawn].to_numpy()
        return space.frame.iloc[drawn] if hasattr(space.frame, "iloc") else space.frame[drawn]

    @cached_property
    def _report(self) -> Report:
        return report_of(self._answer)

    def verify(self, against: str | None = None) -> Report:
        """The checks that this answer passed, all computed apart from the solver.

        ``against`` names a solver for a second solve, whose answer must agree.
        """
        if against is None:
            return self._report
        answer, other = (
            self._answer,
            self.problem.solve(against, subject_to=self._subject_to)._answer,
        )
        fits = [(each.program, each.state) for each in (answer, other)]
        proved = sum(each.certificate.distance for each in (answer, other) if each.certificate)
        agreement = Check(f"against {other.solver}", distance_between_fits(*fits), 1e-6 + proved)
        return self._report.extended(agreement)

    def derivation(self) -> Derivation:
        """The derivation of the dual, with this solution's numbers in it."""
        from ..explain.derivation import derive

        return derive(self.problem, self)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML page on the problem, the answer and its proof."""
        from ..explain.page import write_page

        return write_page(self, Path(path))

    def __repr__(self) -> str:
        return summary.of_solution(self).text()

    def _repr_html_(self) -> str:
        return summary.of_solution(self).html()
