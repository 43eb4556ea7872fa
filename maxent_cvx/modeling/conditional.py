"""A model of P(y|x), declared by its features: functions, columns, or an array of choices."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Table
from .base import BaseProblem
from .columns import Columns, evaluated, named
from .contexts import Contexts, as_rows, coded, own_index
from .declared import Penalty, Rows, declare
from .design import Design
from .inputs import aligned, as_index, check_length, first_where, non_negative, numeric, shown
from .prediction import (
    ChoiceEncoder,
    ConditionalSolution,
    Encoder,
    FunctionEncoder,
    LinearEncoder,
    SparseEncoder,
)


class ConditionalProblem(BaseProblem):
    """The ``P(y|x)`` of greatest conditional entropy whose features have their observed means.

    Parameters
    ----------
    xs, ys
        The contexts, which may be any objects, and the label observed in each.
    constraints
        A dict from name to ``f(x, y)``, whose target is its mean in the data, or to a constraint
        such as ``E(f) <= 0.1``. Or one function ``(x, y) -> {name: value}``, for sparse features.
    labels
        The possible labels; by default those in ``ys``, sorted.
    sample_weight
        How many samples each row stands for.
    l2, l1
        Add ``l2/2·‖w‖²`` and ``l1·‖w‖₁`` to the mean negative log-likelihood.

    Examples
    --------
    >>> xs, ys = [-2, -1, 1, 2], [-1, 1, 1, 1]
    >>> model = ConditionalProblem(xs, ys, {"agree": lambda x, y: x * y > 0}).solve()
    >>> model.predict_proba([3]).round(2).to_numpy().tolist()
    [[0.25, 0.75]]
    """

    _solution_type = ConditionalSolution
    _encoder: Encoder

    def __init__(
        self,
        xs: Any,
        ys: Any,
        constraints: Any,
        *,
        labels: Sequence[Hashable] | None = None,
        sample_weight: Any = None,
        l2: float = 0.0,
        l1: float = 0.0,
    ) -> None:
        xs, penalty = as_rows(xs), _penalty(l1, l2)
        observed, known = coded(ys, labels, own_index(xs), "ys")
        space = Contexts(xs, known)
        _check_samples(space, observed, "ys")
        mass, size = _masses(space, sample_weight)
        encoder: Encoder
        if callable(constraints):
            table, names = space.sparse_values(constraints)
            columns = Columns.fitted(names, (table,))
            encoder = SparseEncoder(known, constraints, names)
        else:

            def data() -> Table:
                return (mass[:, None] * (observed[:, None] == np.arange(len(known)))).ravel()

            constraints = named(constraints)
            columns = evaluated(space, constraints, data)
            encoder = FunctionEncoder(
                known, constraints, replace(columns, source=(), conditions={})
            )
        declared = declare(space, columns, Rows(mass, None, observed), penalty)
        self._set(kind="conditional", _declared=declared, _encoder=encoder, sample_size=size)

    @classmethod
    def linear(
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        sample_weight: Any = None,
        l2: float = 0.0,
        l1: float = 0.0,
    ) -> Self:
        """Logistic and softmax regression: each column of ``X``, for each label.

        ``X`` is an array, a sparse matrix or a frame, whose categorical columns become indicators.
        Weights are indexed by ``(label, column)``. The first label is the reference and has none,
        unless there is a penalty and more than two labels. Intercepts are not penalised.

        Examples
        --------
        >>> model = ConditionalProblem.linear([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1]).solve()
        >>> print(model.weights[1, 0].round(6))  # log 2
        0.693147
        """
        penalty = _penalty(l1, l2)
        design, table = Design.of(X, has_reference=intercept and not any(penalty))
        observed, labels = coded(y, None, own_index(X), "y")
        space = Contexts(X if own_index(X) is not None else table, labels)
        _check_samples(space, observed, "y")
        if len(labels) < 2:
            raise ValueError(f"y: every sample has the label {shown(labels[0])}; two are needed.")
        mass, size = _masses(space, sample_weight)
        first = 0 if any(penalty) and len(labels) > 2 else 1
        encoder = LinearEncoder(labels, design, first, bool(intercept))
        names = _label_by_column(labels[first:], design.names, intercept)
        columns = Columns.fitted(names, encoder.features(table))
        problem = cls.__new__(cls)
        declared = declare(space, columns, Rows(mass, None, observed), penalty)
        problem._set(kind="linear", _declared=declared, _encoder=encoder, sample_size=size)
        return problem

    @classmethod
    def choice(
        cls,
        features: Any,
        chosen: Any,
        *,
        names: Sequence[Hashable] | None = None,
        available: Any = None,
        sample_weight: Any = None,
        l2: float = 0.0,
        l1: float = 0.0,
    ) -> Self:
        """The conditional logit, from an ``(n, K, m)`` array of ``f(x, y)``.

        ``chosen`` is ``(n,)`` indices, or ``(n, K)`` shares or counts. ``available`` is an
        ``(n, K)`` mask of the alternatives on offer.

        Examples
        --------
        >>> cost = [[[1], [2]], [[1], [2]], [[3], [2]], [[3], [2]]]
        >>> model = ConditionalProblem.choice(cost, [0, 0, 1, 0], names=["cost"]).solve()
        >>> print(model.weights["cost"].round(6))  # −log 3
        -1.098612
        """
        penalty = _penalty(l1, l2)
        space, matrix, log_prior = ChoiceEncoder()(features, available)
        observed, totals = _choices(space, chosen, log_prior)
        mass, size = _masses(space, sample_weight, totals)
        index = as_index([*(range(matrix.count) if names is None else names)], "constraint")
        if len(index) != matrix.count or not index.is_unique:
            raise ValueError(f"names: expected {matrix.count} different names; got {shown(names)}.")
        columns = Columns.fitted(index, matrix.parts)
        problem, encoder = cls.__new__(cls), ChoiceEncoder(matrix.count)
        declared = declare(space, columns, Rows(mass, log_prior, observed), penalty)
        problem._set(kind="choice", _declared=declared, _encoder=encoder, sample_size=size)
        return problem


def _penalty(l1: float, l2: float) -> Penalty:
    for name, value in {"l1": l1, "l2": l2}.items():
        if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
            raise ValueError(f"{name} must be a finite number, not negative; got {value}.")
    return Penalty(float(l1), float(l2))


def _check_samples(space: Contexts, observed: Table, what: str) -> None:
    check_length(observed, len(space.index), what, "samples")
    if not len(space.index):
        raise ValueError("There are no samples.")


def _masses(space: Contexts, sample_weight: Any, totals: Any = None) -> tuple[Table, float]:
    """The empirical P̃(x), and the total weight of the samples."""
    count = len(space.index)
    if sample_weight is not None:
        given = aligned(sample_weight, own_index(space.xs), "sample_weight", keyed=False)
        weights = numeric(given, "sample_weight", space.row_place)
        check_length(weights, count, "sample_weight", "samples")
        if weights.ndim != 1:
            raise ValueError(f"sample_weight: expected one a sample; got shape {weights.shape}.")
        weights = non_negative(weights, "sample_weight", space.row_place)
        totals = weights if totals is None else weights * totals
    if totals is None:
        return np.broadcast_to(1 / count, count), float(count)
    size = float(totals.sum())
    if not size:
        raise ValueError("There are no samples with any weight.")
    return totals / size, size


def _choices(space: Contexts, chosen: Any, log_prior: Table | None) -> tuple[Table, Any]:
    """Indices or shares, and how many choices each row holds if not one."""
    values, count = numeric(chosen, "chosen", space.row_place), len(space.labels)
    _check_samples(space, values, "chosen")
    if values.ndim == 1:
        if (
            row := first_where(~((values >= 0) & (values < count) & (values % 1 == 0)))
        ) is not None:
            raise ValueError(
                f"chosen: {np.asarray(values[row])} at row {row} is no index from 0 to {count - 1}."
            )
        observed, totals = values.astype(np.int32), None
    else:
        if values.shape[1:] != (count,):
            raise ValueError(f"chosen: there are {count} alternatives; got shape {values.shape}.")
        values = non_negative(values, "chosen", space.row_place)
        totals = values.sum(axis=1)
        observed = values / np.where(totals > 0, totals, 1.0)[:, None]
    if log_prior is not None:
        seen = observed[:, None] == np.arange(count) if totals is None else observed > 0
        if (row := first_where(seen & (log_prior < 0))) is not None:
            raise ValueError(f"chosen: the choice at row {row} is not available there.")
    return observed, totals


def _label_by_column(labels: pd.Index, columns: pd.Index, intercept: bool) -> pd.MultiIndex:
    if intercept:
        if "intercept" in columns:
            raise ValueError('X has a column "intercept". Drop it, or pass intercept=False.')
        columns = pd.Index(["intercept", *columns.tolist()], dtype=object, tupleize_cols=False)
    if not columns.is_unique:
        raise ValueError(f"X: two columns are named {shown(columns[columns.duplicated()][0])}.")
    codes = np.divmod(np.arange(len(labels) * len(columns)), max(len(columns), 1))
    return pd.MultiIndex(
        [labels, columns], codes, names=["label", "column"], verify_integrity=False
    )
