"""A conditional model's features on new contexts, and the solution that predicts with them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array, Table
from ..core.blocks import Block
from ..core.exponential import State, log_probabilities, probabilities
from ..core.faces import Face, limited
from ..core.features import Features, centred
from ..core.matrix import Matrix
from ..core.per_label import PerLabel
from .columns import Columns, evaluated
from .contexts import Contexts, as_rows
from .declared import Rows, non_finite
from .design import Design
from .inference import draw_count
from .inputs import first_where, is_lazy, numeric, truth
from .solution import Solution


class Encoded(NamedTuple):
    space: Contexts
    features: Features
    log_prior: Table | None = None


class Encoder(Protocol):
    """Holds what turns contexts into features, and none of the training data."""

    def __call__(self, xs: Any, available: Any) -> Encoded: ...


def availability(space: Contexts, available: Any) -> Table | None:
    """A log prior that rules out the cells that are not available."""
    if available is None:
        return None
    if np.shape(available) == (len(space.labels),):  # the same for every sample
        available = np.tile(available, (len(space.index), 1))
    mask = truth(space.values(available, "available")[0], "available", space.place)
    mask = mask.reshape(len(space.index), len(space.labels))
    if (row := first_where(~mask.any(axis=1))) is not None:
        raise ValueError(f"available: {space.row_place(row)} has no available alternative.")
    return np.where(mask, 0.0, -np.inf)


@dataclass(frozen=True, eq=False)
class FunctionEncoder:
    labels: pd.Index
    constraints: dict[Hashable, Any]
    columns: Columns  # for the names and bounds

    def __call__(self, xs: Any, available: Any) -> Encoded:
        space = Contexts(as_rows(xs), self.labels)
        new = evaluated(space, self.constraints, None, for_prediction=True)
        columns = replace(self.columns, source=new.source, conditions=new.conditions)
        features = columns.layout(len(self.labels)).features
        return Encoded(space, features, availability(space, available))


@dataclass(frozen=True, eq=False)
class SparseEncoder:
    labels: pd.Index
    function: Callable[..., Any]
    names: pd.Index

    def __call__(self, xs: Any, available: Any) -> Encoded:
        space = Contexts(as_rows(xs), self.labels)
        table = space.sparse_values(self.function, self.names)[0]
        return Encoded(space, Matrix((table,), len(self.labels)), availability(space, available))


@dataclass(frozen=True, eq=False)
class LinearEncoder:
    labels: pd.Index
    design: Design
    first: int
    intercept: bool

    def features(self, table: Table) -> PerLabel:
        return PerLabel(table, len(self.labels), self.first, self.intercept)

    def __call__(self, xs: Any, available: Any) -> Encoded:
        table = self.design.table(xs)
        space = Contexts(xs if isinstance(xs, pd.DataFrame | pd.Series) else table, self.labels)
        return Encoded(space, self.features(table), availability(space, available))


@dataclass(frozen=True, eq=False)
class ChoiceEncoder:
    count: int | None = None

    def __call__(self, xs: Any, available: Any) -> Encoded:
        cube = numeric(xs, "features", lambda row: f"row {row}")
        if cube.ndim != 3 or cube.shape[2] != (self.count or cube.shape[2]) or not cube.shape[1]:
            wanted = f"(samples, alternatives, {self.count or 'features'})"
            raise ValueError(f"features: expected shape {wanted}; got {cube.shape}.")
        space = Contexts(cube, pd.RangeIndex(cube.shape[1], name="label"))
        log_prior = availability(space, available)
        # What is not available often has no attributes.
        if log_prior is not None and (is_lazy(cube) or not np.isfinite(cube.sum())):
            cube = np.where((log_prior == 0)[..., None], cube, 0)
        return Encoded(space, Matrix((cube,), cube.shape[1]), log_prior)


class _Model(NamedTuple):
    encoder: Encoder
    names: pd.Index
    centre: Array | None
    faces: tuple[Face, ...]
    state: State


class ConditionalSolution(Solution):
    """A `Solution` of a conditional model, which also predicts."""

    @cached_property
    def _model(self) -> _Model | None:
        problem: Any = self.problem
        declared, answer = self._declared, self._answer
        if self._subject_to is not None:
            return None
        names, centre = declared.names[declared.layout.owner], declared.centring.features.centre
        return _Model(problem._encoder, names, centre, answer.faces, answer.state)

    def without_data(self) -> Self:
        """A small copy that keeps the results by name and the checks, but nothing by row."""
        problem, answer = self.problem, self._answer
        declared = self._declared.without_rows(Contexts(range(len(problem.index)), problem.labels))
        small = object.__new__(type(self))
        lighter = replace(answer, program=answer.program.without_rows(), conic=None)
        Solution.__init__(small, problem._with(declared), lighter, None)
        for name in ("log_likelihood", "relative_entropy", "zero_count"):
            small._set(**{f"_{name}_result": getattr(self, name)})
        small._set(
            _model=self._model, _report=self._report, _condition_shares=self._condition_shares
        )
        return small

    def _predicted(self, law: Callable[[Block, State], Array], xs: Any, available: Any) -> Any:
        if self._model is None:
            raise ValueError("subject_to constrains the fitted samples only, so it cannot predict.")
        encoder, names, centre, faces, state = self._model
        space, features, log_prior = encoder(xs, available)
        if not len(space.index):
            return space, np.zeros((0, len(space.labels)))
        if centre is not None:
            features = centred(features, centre)
        blocks = Rows(np.broadcast_to(1.0, len(space.index)), log_prior).blocks(features)
        probe = np.ones(features.count) if not state.w.all() else None

        def local(block: Block) -> Array:
            result = law(block, state)
            if probe is not None:  # a zero weight must not hide a NaN
                result += 0 * block.features.scores(probe)
            return result.T

        values = limited(blocks, faces).collect(local)
        if not is_lazy(values) and np.isnan(values.sum()):
            raise non_finite(space, names, blocks)
        return space, values

    def predict_proba(self, xs: Any, *, available: Any = None) -> Any:
        """``P(y|x)`` for contexts seen or not, given as they were to the problem."""
        space, values = self._predicted(probabilities, xs, available)
        return space.labelled(values)

    def predict_log_proba(self, xs: Any, *, available: Any = None) -> Any:
        """``log P(y|x)``, which is exact where the probability itself underflows."""
        space, values = self._predicted(log_probabilities, xs, available)
        return space.labelled(values)

    def predict(self, xs: Any, *, available: Any = None) -> Any:
        """The most probable label for each context."""
        space, values = self._predicted(probabilities, xs, available)
        best = values.argmax(axis=1)
        if is_lazy(best):
            return best.map_blocks(
                space.labels.to_numpy().take, dtype=space.labels.to_numpy().dtype
            )
        return pd.Series(space.labels[best], space.index, name="label")

    def sample(self, size: int = 1, rng: Any = None) -> pd.DataFrame:
        """Independent labels for the fitted samples: one row a sample, one column a draw."""
        space: Any = self._declared.space
        ceilings = np.asarray(self._answer.probabilities()).cumsum(axis=1)
        draws = (
            np.random.default_rng(rng).random((len(ceilings), draw_count(size))) * ceilings[:, -1:]
        )
        codes = sum(draws >= ceiling[:, None] for ceiling in ceilings.T)
        return pd.DataFrame(space.labels.to_numpy()[codes], space.index)
