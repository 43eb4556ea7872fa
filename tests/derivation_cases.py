"""Problems of every kind, each beside its features and bounds written out as plain arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import maxent_cvx as mx
from maxent_cvx import E, P
from tests.dice import FACES, MEAN, THREE_OR_SIX, die

INF = np.inf
THREES, HIGH = FACES % 3 == 0, FACES > 3
PRIOR = np.array([3, 1, 2, 0, 2, 4]) / 12


@dataclass
class Case:
    problem: Any
    f: Any  # by constraint, x and (if conditional) y
    lower: Any
    upper: Any = None
    softness: Any = 0.0
    prior: Any = None
    mass: Any = None  # by x, in a conditional model
    data: Any = None  # by cell
    available: Any = True
    extra: dict = field(default_factory=dict)  # the meanings of further symbols
    subject_to: Any = None
    nodes: Any = None  # of a density, with the weights dx
    dx: Any = 1.0

    def __post_init__(self):
        self.f = np.atleast_3d(np.array(self.f, float))
        self.upper = self.lower if self.upper is None else self.upper
        for name in ("lower", "upper", "softness"):
            values = np.broadcast_to(np.ravel(getattr(self, name)), len(self.f))
            setattr(self, name, values.astype(float).reshape(-1, 1, 1))

    @cached_property
    def solution(self):
        solver = "clarabel" if self.subject_to else "newton"
        return self.problem.solve(solver, subject_to=self.subject_to)


def sampled(**options):
    counts = np.array([2, 1, 3, 0, 5, 9])
    constraints = {"mean": MEAN, "threes": options.pop("threes", THREE_OR_SIX)}
    problem = mx.Problem(range(1, 7), constraints, samples=FACES.repeat(counts), **options)
    return problem, counts / 20


def distributions():
    yield "mean", Case(die(mean=MEAN == 4.5), [FACES], 4.5)
    both = {"mean": MEAN == 4.2, "threes": THREE_OR_SIX == 1 / 3}
    yield "prior", Case(die(PRIOR * 12, **both), [FACES, THREES], [4.2, 1 / 3], prior=PRIOR)
    problem = die(a=MEAN >= 4, b=THREE_OR_SIX.between(0.1, 0.3), c=E(-(FACES**2)) <= -3)
    yield "bounds", Case(problem, [FACES, THREES, -(FACES**2)], [4, 0.1, -INF], [INF, 0.3, -3])
    problem = die(mean=MEAN.near(7, sd=0.5), threes=THREE_OR_SIX == 0.5)
    yield "soft", Case(problem, [FACES, THREES], [7, 0.5], softness=[0.25, 0])
    problem = die(PRIOR, mean=MEAN.near(2, sd=0.5), threes=THREE_OR_SIX >= 0.5)
    yield "soft, bound", Case(problem, [FACES, THREES], [2, 0.5], [2, INF], [0.25, 0], PRIOR)
    problem = die(a=2 * MEAN - P({1}) + 1 == 9, b=E(FACES * 1e-7) <= 5e-7)
    f = [2 * FACES - (FACES == 1), FACES * 1e-7]
    yield "arithmetic", Case(problem, f, [8, -INF], [8, 5e-7])
    view = {"g_1": FACES.reshape(1, -1, 1), "1_{A_1}": HIGH.reshape(1, -1, 1)}
    problem = die(view=E(FACES, given=HIGH) >= 5.5, mean=MEAN == 3)
    yield "view", Case(problem, [HIGH * (FACES - 5.5), FACES], [0, 3], [INF, 3], extra=view)
    problem = die(view=E(FACES, given=HIGH).between(4.2, 4.5))
    yield "interval view", Case(problem, [HIGH * (FACES - 4.5)], -INF, 0, extra=view)
    problem = mx.Problem(range(1, 7), {"mean": MEAN == 4.4}, prior=PRIOR, ratio_bounds=(0.6, 1.35))
    yield "ratio bounds", Case(problem, [FACES], 4.4, prior=PRIOR)
    problem, data = sampled()
    yield "samples", Case(problem, [FACES, THREES], [data @ FACES, 0.6], data=data)
    problem, data = sampled(prior=PRIOR, threes=THREE_OR_SIX >= 0.7)
    bounds = [data @ FACES, 0.7], [data @ FACES, INF]
    yield "some samples", Case(problem, [FACES, THREES], *bounds, prior=PRIOR, data=data)
    problem, data = sampled(prior=PRIOR)
    targets = [data @ FACES, 0.6]
    yield "samples, prior", Case(problem, [FACES, THREES], targets, prior=PRIOR, data=data)
    problem = die(mean=MEAN == 5.5, threes=THREE_OR_SIX == 0.5)
    yield "boundary", Case(problem, [FACES, THREES], [5.5, 0.5])
    problem = die(PRIOR, one=P({1}) <= 0, mean=MEAN >= 5)
    yield "boundary, bounds", Case(problem, [FACES == 1, FACES], [-INF, 5], [0, INF], prior=PRIOR)
    yield "raw", Case(die(mean=MEAN == 4.5), [FACES], 4.5, subject_to=lambda p: {"cap": p <= 0.3})


def fitted(problem, f, ys, weights=None, l1=0.0, l2=0.0, penalised=1.0, **others):
    """A conditional model whose targets are the data's."""
    f = np.array(f, float)
    mass = np.ones(len(ys)) if weights is None else np.array(weights)
    mass = mass / mass.sum()
    data = mass[:, None] * np.eye(f.shape[2])[ys]
    b, penalised = (f * data).sum(axis=(1, 2)), np.broadcast_to(penalised, len(f))
    case = Case(problem, f, b - l1 * penalised, b + l1 * penalised, l2 * penalised, **others)
    case.mass, case.data = mass, data
    case.extra |= {r"\lambda_1": l1, r"\lambda_2": l2, "penalised": penalised.reshape(-1, 1, 1)}
    return case


def linear(X, ys, weights=None, **penalty):
    count, design = max(ys) + 1, np.c_[np.ones(len(X)), X].T
    owners = range(0 if penalty and count > 2 else 1, count)
    f = [np.outer(column, np.arange(count) == k) for k in owners for column in design]
    problem = mx.ConditionalProblem.linear(X, ys, sample_weight=weights, **penalty)
    penalised = np.tile(np.arange(len(design)) > 0, len(owners))
    extra = {"x": design[:, :, None], "x_i": design[:, :, None]}
    extra |= {f"x_{j + 1}": column[None, :, None] for j, column in enumerate(design)}
    return fitted(problem, f, ys, weights, penalised=penalised, extra=extra, **penalty)


def conditionals():
    rng = np.random.default_rng(0)
    X, two, three = rng.normal(size=(40, 2)), rng.integers(2, size=40), rng.integers(3, size=40)
    X[:, 0] += two + three / 2
    yield "logistic", linear(X, two, rng.uniform(1, 3, 40))
    yield "logistic, l2", linear(X, two, l2=0.1)
    yield "logistic, l1", linear(X, two, l1=0.08)
    yield "softmax", linear(X, three)
    yield "softmax, l1, l2", linear(X, three, l1=0.05, l2=0.2)
    yield "separated", linear([[0], [0], [0], [1], [1]], [0, 1, 1, 1, 1])
    xs = X[:, 0]
    features = {
        "agree": lambda x, y: x * (2 * y - 1) > 0,
        "size": lambda x, y: y * (x < 0.3) + x**2,
    }
    f = np.array([[[g(x, y) for y in (0, 1)] for x in xs] for g in features.values()], float)
    yield "functions", fitted(mx.ConditionalProblem(xs, two, features), f, two)
    view = E(lambda x, y: y, given=lambda x, y: x > 0) <= 0.55
    problem = mx.ConditionalProblem(xs, two, {"size": features["size"], "view": view}, l1=0.01)
    inside = np.outer(xs > 0, [1, 1])
    extra = {"g_2": np.array([[[0, 1]]]), "1_{A_2}": inside[None]}
    case = fitted(problem, [f[1], inside * (np.arange(2) - 0.55)], two, l1=0.01, extra=extra)
    case.lower[1], case.upper[1] = -INF, 0.01
    yield "view, l1", case
    problem = mx.ConditionalProblem(xs, two, {"size": features["size"], "view": view}, l2=0.1)
    case = fitted(problem, case.f, two, l2=0.1)
    case.lower[1], case.upper[1] = -INF, 0
    yield "view, l2", case
    cube, available = rng.normal(size=(40, 3, 2)), rng.random((40, 3)) < 0.7
    available[np.arange(40), three] = True
    problem = mx.ConditionalProblem.choice(cube, three, available=available)
    yield "choice", fitted(problem, cube.transpose(2, 0, 1), three, available=available)


def on_nodes(problem, features, *ends, samples=(), prior=None, **others):
    """A density, on Gauss-Legendre nodes between the ends and, with no weight, on its samples."""
    unit, weights = np.polynomial.legendre.leggauss(100)
    halves = np.diff(ends)[:, None] / 2
    x = np.r_[(np.c_[list(ends[:-1])] + halves * (unit + 1)).ravel(), samples]
    dx = np.r_[(halves * weights).ravel(), np.zeros(len(samples))]
    data = (dx == 0) / len(samples) if len(samples) else None
    f, dx = [feature(x) for feature in features], dx.reshape(1, -1, 1)
    return Case(problem, f, nodes=x, dx=dx, data=data, prior=prior and prior(x), **others)


def densities():
    line, powers = mx.Interval(-INF, INF), [lambda x: x, lambda x: x**2]
    problem = mx.Problem(line, [E(powers[0]) == 1, E(powers[1]) <= 3])
    yield "normal", on_nodes(problem, powers, -20, 20, lower=[1, -INF], upper=[1, 3])
    samples, prior = [0.2, 0.4, 0.9], lambda x: 2 * x
    problem = mx.Problem(mx.Interval(0, 1), powers[:1], samples=samples, prior=prior)
    case = on_nodes(problem, powers[:1], 0, 1, samples=samples, prior=prior, lower=0.5)
    yield "density, samples", case
    features = [powers[0], lambda x: x < 1]
    problem = mx.Problem(mx.Interval(0, 4), [E(features[0]) == 2, P(features[1]) == 0])
    yield "density, boundary", on_nodes(problem, features, 0, 1, 4, lower=[2, 0])


CASES = dict([*distributions(), *conditionals(), *densities()])
