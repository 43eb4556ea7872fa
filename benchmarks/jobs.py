"""Each kind of job: its data, our whole call, and a plain NumPy residual for anybody's answer.

A residual is the largest violation of an optimality condition, in standard deviations of its
feature. Nothing of maxent_cvx takes part in computing it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

import maxent_cvx as mx


def mean_and_sd(X):
    """Of each column. A constant one has a standard deviation of 1."""
    if sparse.issparse(X):
        mean = np.asarray(X.mean(axis=0)).ravel()
        sd = np.sqrt(np.asarray(X.power(2).mean(axis=0)).ravel() - mean**2)
    else:
        mean, sd = X.mean(axis=0), X.std(axis=0)
    return mean, np.where(sd > 0, sd, 1.0)


def moment_residual(features, weights, targets):
    achieved = weights @ features / weights.sum()
    return np.max(abs(achieved - targets) / mean_and_sd(features)[1])


@dataclass(frozen=True)
class Classification:
    """Labels are 0, 1, ... An answer is ``(coef, intercept)``, shaped as scikit-learn's."""

    X: object
    y: np.ndarray
    C: float = 1.0
    accuracy: float = 1e-8

    def problem(self):
        return mx.ConditionalProblem.linear(self.X, self.y, l2=1 / (self.C * len(self.y)))

    def ours(self):
        model = mx.MaxEntClassifier(C=self.C, tol=self.accuracy).fit(self.X, self.y)
        return model.coef_, model.intercept_

    def matrix(self):
        return self.X if sparse.issparse(self.X) else np.asarray(self.X, float)

    def residual(self, answer):
        X, n = self.matrix(), len(self.y)
        coef, intercept = (np.asarray(part, float) for part in answer)
        reference = self.y.max() + 1 - len(coef)
        errors = softmax(np.c_[np.zeros((n, reference)), X @ coef.T + intercept], axis=1)
        errors[np.arange(n), self.y] -= 1
        errors = errors[:, reference:] / n
        mean, sd = mean_and_sd(X)
        constant = errors.sum(axis=0)
        gradient = (X.T @ errors).T + coef / (self.C * n) - np.outer(constant, mean)
        return max(abs(constant).max(), abs(gradient / sd).max())


@dataclass(frozen=True)
class Distribution:
    """The last ``bounded`` targets are upper bounds. An answer is the probabilities."""

    features: np.ndarray
    targets: np.ndarray
    bounded: int = 0
    accuracy: float = 1e-8

    @property
    def lower(self):
        count = len(self.targets)
        return np.where(np.arange(count) < count - self.bounded, self.targets, -np.inf)

    def problem(self):
        constraint = mx.E(self.features).between(self.lower, self.targets)
        return mx.Problem(range(len(self.features)), {"f": constraint})

    def ours(self, solver="auto"):
        return self.problem().solve(solver).probabilities.to_numpy()

    def residual(self, p):
        """A bound may be slack only if its weight, recovered from ``log p``, is zero."""
        (mean, sd), top = mean_and_sd(self.features), np.flatnonzero(p > 0)[:10_000]
        design = np.c_[(self.features[top] - mean) / sd, np.ones(len(top))]
        w = np.linalg.lstsq(design, np.log(p[top]))[0][:-1]
        excess = (p @ self.features / p.sum() - self.targets) / sd
        return abs(np.where(np.isinf(self.lower), np.maximum(excess, w), excess)).max()


@dataclass(frozen=True)
class Choice:
    """An answer is the weights."""

    features: np.ndarray
    chosen: np.ndarray
    accuracy: float = 1e-8

    def problem(self):
        return mx.ConditionalProblem.choice(self.features, self.chosen)

    def ours(self):
        return self.problem().solve().weights.to_numpy()

    def residual(self, w):
        errors = softmax(self.features @ w, axis=1)
        errors[np.arange(len(errors)), self.chosen] -= 1
        cells = self.features.reshape(-1, len(w))
        return abs(errors.ravel() @ cells / len(errors) / cells.std(axis=0)).max()


@dataclass(frozen=True)
class Tagging:
    """Contexts are dicts of attributes. An answer is ``P(y|x)`` on the samples."""

    xs: list
    ys: list
    accuracy: float = 1e-8

    def problem(self):
        def features(x, y):
            return {(name, value, y): 1 for name, value in x.items()}

        return mx.ConditionalProblem(self.xs, self.ys, features)

    def ours(self):
        return self.problem().solve().probabilities.to_numpy()

    def log_likelihood(self, p):
        return np.log(p[np.arange(len(p)), self.ys]).mean()

    def residual(self, p):
        X = pd.get_dummies(pd.DataFrame(self.xs), dtype=float).to_numpy()
        errors = p - np.eye(p.shape[1])[self.ys]
        return abs(errors.T @ X / len(p) / mean_and_sd(X)[1]).max()


@dataclass(frozen=True)
class Raking:
    """Columns are categorical and margins are shares. An answer is a weight for each row."""

    frame: pd.DataFrame
    margins: dict
    accuracy: float = 1e-8

    def ours(self, **options):
        return mx.reweight(self.frame, margins=self.margins, **options).row_weights.to_numpy()

    def moments(self):
        """The independent features and their targets, for peers that take a matrix."""
        targets = [share for margin in self.margins.values() for share in [*margin.values()][1:]]
        return pd.get_dummies(self.frame, drop_first=True).to_numpy(float), np.array(targets)

    def residual(self, weights):
        features, targets = self.moments()
        return moment_residual(features, weights, targets)


@dataclass(frozen=True)
class Balancing:
    """Every column but ``treat`` is a covariate. An answer is a weight for each control."""

    frame: pd.DataFrame
    accuracy: float = 1e-8

    def ours(self):
        fit = mx.balance(self.frame, treatment="treat", covariates=[*self.frame][1:])
        return fit.row_weights.to_numpy()[self.frame["treat"].to_numpy() == 0]

    def moments(self):
        values = self.frame.to_numpy(float)
        treated = values[:, 0] == 1
        return values[~treated, 1:], values[treated, 1:].mean(axis=0)

    def residual(self, weights):
        features, targets = self.moments()
        return moment_residual(features, weights, targets)
