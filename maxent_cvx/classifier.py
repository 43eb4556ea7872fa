"""Logistic and softmax regression as a scikit-learn estimator, on ``ConditionalProblem.linear``."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .modeling.conditional import ConditionalProblem
from .modeling.contexts import coded, own_index
from .modeling.inputs import check_length, is_lazy, non_negative, numeric, shown
from .modeling.outcomes import suggestion

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ModuleNotFoundError as error:
    raise ImportError('MaxEntClassifier needs: pip install "maxent_cvx[sklearn]"') from error

CERTAIN = 750.0  # log odds at which a float's probability is exactly 0 or 1


class MaxEntClassifier(ClassifierMixin, BaseEstimator):
    """The maximum-entropy classifier: ``LogisticRegression``, converged and verified.

    ``X`` may be an array of any real dtype, a memory map, a sparse matrix, a frame or a Dask
    array. Predictions for a Dask array are lazy.

    Parameters
    ----------
    C
        The inverse of the penalty's strength; ``np.inf`` for none.
    l1_ratio
        The share of the penalty that is ``‖w‖₁``. The rest is ``‖w‖²/2``.
    fit_intercept
        Whether each class has an intercept, which is not penalised.
    class_weight
        A dict from class to weight, or ``"balanced"``. It multiplies ``sample_weight``.
    solver, tol
        As in ``Problem.solve``.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_, n_iter_
        As in ``LogisticRegression``. A coefficient that diverges on separated data is ``±inf``.
    solution_
        The verified solution, without the training data.

    Examples
    --------
    >>> model = MaxEntClassifier(C=np.inf).fit([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1])
    >>> model.coef_.round(6)  # log 2
    array([[0.693147]])
    >>> model.solution_.verify().ok
    True
    """

    def __init__(
        self,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Mapping[Hashable, float] | str | None = None,
        solver: str = "newton",
        tol: float = 1e-8,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and verify. Rows of ``X``, ``y`` and ``sample_weight`` match by position."""
        self._check_parameters()
        table = self._table(X, reset=True)
        y = y if is_lazy(y) else column_or_1d(y, warn=True)
        codes, classes = _classes(y)
        check_length(codes, table.shape[0], "y", "samples")
        weights = _row_weights(codes, classes, sample_weight, self.class_weight)
        # scikit-learn penalises the summed loss, and the problem its mean.
        strength = 1 / (self.C * (table.shape[0] if weights is None else float(weights.sum())))
        problem = ConditionalProblem.linear(
            self._named(table, own_index(X)),
            y,
            intercept=self.fit_intercept,
            sample_weight=weights,
            l2=strength * (1 - self.l1_ratio),
            l1=strength * self.l1_ratio,
        )
        self.solution_ = problem.solve(self.solver, tol=self.tol).without_data()
        self.classes_ = classes
        self.coef_, self.intercept_ = self._coefficients(is_penalised=strength > 0)
        self.n_iter_ = np.array([self.solution_.iterations])
        return self

    def predict_proba(self, X: Any) -> Any:
        """A row of probabilities for each sample, in the order of ``classes_``."""
        table = self._table(X)
        return _unlabelled(self.solution_.predict_proba(table))

    def predict_log_proba(self, X: Any) -> Any:
        """Their logarithms, which are exact where a probability underflows."""
        table = self._table(X)
        return _unlabelled(self.solution_.predict_log_proba(table))

    def predict(self, X: Any) -> Any:
        """The most probable class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        if is_lazy(best):
            return best.map_blocks(self.classes_.take, dtype=self.classes_.dtype)
        return self.classes_[best]

    def decision_function(self, X: Any) -> Any:
        """``X @ coef_.T + intercept_``; with two classes, the log odds of the second.

        On separated data these are the limit model's log odds or, with more classes, its log
        probabilities. They stop at ±750, because scikit-learn's metrics refuse infinities.
        """
        table = self._table(X)
        logs = _unlabelled(self.solution_.predict_log_proba(table))
        scores = logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs
        if self.solution_.status == "boundary":
            return scores.clip(-CERTAIN, CERTAIN)
        if scores.ndim == 1:
            return scores
        scores = scores - scores.mean(axis=1, keepdims=True)
        if self.l1_ratio:  # only then may a column's coefficients not sum to zero
            mean = self.coef_.mean(axis=0)
            # Unlike @, einsum widens a float32 table a piece at a time.
            common = table @ mean if sparse.issparse(table) else np.einsum("ij,j->i", table, mean)
            scores = scores + common[:, None]
        return scores

    def _check_parameters(self) -> None:
        if not (isinstance(self.C, Real) and self.C > 0):
            raise ValueError(f"C must be positive, or np.inf for no penalty; got {shown(self.C)}.")
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise ValueError(f"l1_ratio must lie between 0 and 1; got {shown(self.l1_ratio)}.")
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise TypeError(f"fit_intercept must be a bool; got {shown(self.fit_intercept)}.")

    def _table(self, X: Any, reset: bool = False) -> Any:
        """``X`` in its own dtype and order. The problem finds NaN in a pass of its own."""
        if not reset:
            check_is_fitted(self, "solution_")
        if is_lazy(X):
            if X.ndim != 2:
                raise ValueError(f"X: expected a row for each sample; got shape {X.shape}.")
            # scikit-learn does not see the column names of a Dask frame.
            header = pd.DataFrame(np.zeros((1, X.shape[1])), columns=getattr(X, "columns", None))
            validate_data(self, header, reset=reset, skip_check_array=True)
            return numeric(X, "X", _row)
        if isinstance(X, np.ma.MaskedArray):  # scikit-learn would drop the mask
            X = numeric(X, "X", _row)
        try:
            return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        except (TypeError, ValueError) as error:
            if isinstance(X, pd.DataFrame):
                for name in X.select_dtypes(exclude=["number", "bool"]).columns[:1]:
                    error.add_note(
                        f"Column {shown(name)} does not hold numbers. Encode it, as with "
                        "OneHotEncoder, or use ConditionalProblem.linear, which takes categories."
                    )
            raise

    def _named(self, table: Any, index: pd.Index | None) -> Any:
        """The table under the frame's names, for errors and for ``solution_``."""
        names = getattr(self, "feature_names_in_", None)
        if names is None or not isinstance(table, np.ndarray) or "intercept" in names:
            return table
        return pd.DataFrame(table, index, names, copy=False)

    def _coefficients(self, is_penalised: bool) -> tuple[Any, Any]:
        grid = np.zeros((len(self.classes_), self.n_features_in_ + 1))
        weights = self.solution_.weights.to_numpy()
        weights = weights.reshape(-1, self.n_features_in_ + self.fit_intercept)
        grid[-len(weights) :, -weights.shape[1] :] = weights
        if len(grid) == 2:
            grid = grid[1:]
        else:
            # A column that no penalty holds may shift freely; scikit-learn's sums to zero.
            free = np.isfinite(abs(grid).sum(axis=0))
            free[1:] &= not is_penalised
            grid[:, free] -= grid[:, free].mean(axis=0)
        return grid[:, 1:].copy(), grid[:, 0].copy()


def _row(position: int) -> str:
    return f"row {position}"


def _unlabelled(values: Any) -> Any:
    return values if is_lazy(values) else values.to_numpy(copy=True)


def _classes(y: Any) -> tuple[Any, Any]:
    """Each sample's position among the classes, and the classes in the dtype of ``y``."""
    codes, labels = coded(y, None, None, "y")
    classes = np.array(labels, y.dtype if isinstance(y.dtype, np.dtype) else None)
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("Input y contains infinity, which is no class.")
    kind = (
        "binary"
        if classes.dtype.kind in "biuU"
        else type_of_target(classes, "y", raise_unknown=True)
    )
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A classifier needs discrete classes in y.")
    if len(classes) == 1:
        raise ValueError(f"y has one class, {shown(classes[0])}; at least two are needed.")
    return codes, classes


def _row_weights(codes: Any, classes: Any, sample_weight: Any, class_weight: Any) -> Any:
    """The product of both kinds of weight, or None where there is neither."""
    weights = None
    if sample_weight is not None:
        weights = numeric(sample_weight, "sample_weight", _row)
        if not weights.ndim:
            weights = np.full(len(codes), weights)
        if weights.shape != codes.shape:
            raise ValueError(
                f"sample_weight: there are {len(codes):,} samples; got shape {weights.shape}."
            )
        weights = non_negative(weights, "sample_weight", _row)
    if class_weight is None:
        return weights
    if is_lazy(codes) or is_lazy(weights):
        import dask.array as da  # Dask is optional

        codes = da.asarray(codes)
        weights = None if weights is None else da.asarray(weights).rechunk(codes.chunks)
    by_class = _class_weights(class_weight, classes, codes, weights)
    by_row = codes.map_blocks(by_class.take, dtype=float) if is_lazy(codes) else by_class[codes]
    return by_row if weights is None else by_row * weights


def _class_weights(class_weight: Any, classes: Any, codes: Any, weights: Any) -> Any:
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.asarray(np.bincount(codes, weights=weights, minlength=len(classes)))
        return totals.mean() / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f'class_weight must be a dict or "balanced"; got {shown(class_weight)}.')
    known = classes.tolist()
    strangers = [label for label in class_weight if label not in known]
    # A fold of a cross-validation may lack a class, so a stranger alone is no mistake.
    if strangers and any(label not in class_weight for label in known):
        hint = suggestion(strangers[0], known)
        raise ValueError(f"class_weight: {shown(strangers[0])} is not a class.{hint}")

    def place(position: int) -> str:
        return f"class {shown(known[position])}"

    given = numeric([class_weight.get(label, 1.0) for label in known], "class_weight", place)
    return non_negative(given, "class_weight", place)
