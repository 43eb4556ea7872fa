"""Each job as a careful user would give it to each peer, likeliest winner first.

Data is put in the peer's own layout before the clock starts, and work that we do not do (standard
errors, an outcome regression) is switched off.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import empirical_calibration
import entropy_pooling
import glum
import nltk
import numpy as np
import statsmodels.api as sm
import xlogit
from ebal import ebal_bin
from ipfn.ipfn import ipfn
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from .jobs import Balancing, Choice, Classification, Distribution, Raking, Tagging, mean_and_sd


@dataclass(frozen=True)
class Rival:
    """``fit(tol)`` is timed and ``read`` is not. ``unit`` is the tol for a residual of about 1.

    Without a ``unit`` there is no tolerance to set.
    """

    name: str
    fit: Callable
    unit: float | None = None
    threads: tuple[int, ...] = (1, 2)
    read: Callable = lambda answer: answer


def _classification(job):
    def scikit_learn(solver, tol):
        model = LogisticRegression(C=job.C, solver=solver, tol=tol, max_iter=100_000)
        return model.fit(job.X, job.y).coef_, model.intercept_

    def glm(solver, tol):
        model = glum.GeneralizedLinearRegressor(
            family="binomial",
            alpha=1 / (job.C * len(job.y)),
            l1_ratio=0,
            solver=solver,
            gradient_tol=tol,
            max_iter=10_000,
        )
        return model.fit(job.X, job.y).coef_[None], [model.intercept_]

    def statsmodels(method, option, tol):
        model = sm.MNLogit(job.y, sm.add_constant(job.X))
        options = {option: tol, "maxiter": 10_000, "disp": False, "skip_hessian": True}
        weights = model.fit(method=method, **options).params
        return weights[1:].T, weights[0]

    unit = float(mean_and_sd(job.matrix())[1].max())
    is_binary = job.y.max() == 1
    solvers = ["newton-cholesky", "newton-cg", "lbfgs"]
    if sparse.issparse(job.X):
        solvers.pop(0)  # its Hessian is dense: 720 GB for the text
    elif job.X.shape[1] * job.y.max() > 200 and len(job.y) > 10_000:
        solvers.insert(1, solvers.pop(0))
    for solver in solvers:
        yield Rival(f"scikit-learn {solver}", partial(scikit_learn, solver), unit)
    if is_binary:
        for solver in ("irls-ls", "lbfgs"):
            yield Rival(f"glum {solver}", partial(glm, solver), 10.0)
    if job.C == np.inf:
        yield Rival("statsmodels newton", partial(statsmodels, "newton", "tol"), 1e3)
        yield Rival("statsmodels bfgs", partial(statsmodels, "bfgs", "gtol"), unit)
    # liblinear is left out: it penalises the intercept, which is another problem.
    for solver in ("sag", "saga"):
        yield Rival(f"scikit-learn {solver}", partial(scikit_learn, solver), 100.0, threads=(1,))


def _calibration(features, targets):
    def fit(autoscale, _):
        entropy = empirical_calibration.Objective.ENTROPY
        return empirical_calibration.calibrate(
            features, targets[None], autoscale=autoscale, objective=entropy
        )[0]

    yield Rival("empirical-calibration", partial(fit, False))
    yield Rival("empirical-calibration autoscale", partial(fit, True))


def _distribution(job):
    rows, equal = len(job.features), 1 + len(job.targets) - job.bounded
    left = np.ascontiguousarray(np.vstack([np.ones(rows), job.features.T]))
    right, prior = np.r_[1, job.targets][:, None], np.full((rows, 1), 1 / rows)
    bounds = (left[equal:], right[equal:]) if job.bounded else ()

    def fit(method, _):
        return entropy_pooling.ep(prior, left[:equal], right[:equal], *bounds, method=method)[:, 0]

    for method in ("L-BFGS-B", "TNC"):
        yield Rival(f"entropy-pooling {method}", partial(fit, method))
    if not job.bounded:
        yield from _calibration(job.features, job.targets)


def _choice(job):
    rows, alternatives, columns = job.features.shape
    alts, ids = np.tile(np.arange(alternatives), rows), np.repeat(np.arange(rows), alternatives)
    X, y = job.features.reshape(-1, columns), (alts == job.chosen[ids]).astype(int)
    names = [f"x{j:03}" for j in range(columns)]

    def fit(_):  # it stops on a fixed gradient test before its one tolerance matters
        model = xlogit.MultinomialLogit()
        model.fit(X, y, names, alts, ids, verbose=0, skip_std_errs=True)
        return model.coeff_

    yield Rival("xlogit", fit)


def _tagging(job):
    samples, labels = list(zip(job.xs, job.ys, strict=True)), sorted(set(job.ys))

    def fit(algorithm, _):
        return nltk.MaxentClassifier.train(samples, algorithm, trace=0)

    def read(model):
        return np.array([[p.prob(y) for y in labels] for p in model.prob_classify_many(job.xs)])

    for algorithm in ("GIS", "IIS"):
        yield Rival(f"NLTK {algorithm}", partial(fit, algorithm), threads=(1,), read=read)


class _WeightsOnly(ebal_bin):
    def _get_wls_results(self, **_):
        return None


def _balancing(job):
    features, targets = job.moments()
    X = np.vstack([features, targets])
    treated = (np.arange(len(X)) == len(features)).astype(int)

    def fit(tol):  # PCA would drop some of the covariates
        model = _WeightsOnly(constraint_tolerance=tol, print_level=-1, PCA=False)
        return model.ebalance(treated, X, None)["w"][:-1]

    yield Rival("ebal", fit, float(mean_and_sd(features)[1].max()))
    yield from _calibration(features, targets)


def _raking(job):
    margins = [len(job.frame) * np.array([*margin.values()]) for margin in job.margins.values()]
    shape, axes = [*map(len, margins)], [[axis] for axis in range(len(margins))]

    def fit(tol):  # ipfn takes a contingency table, so rows are counted and looked up in NumPy
        cells = np.ravel_multi_index([job.frame[name].cat.codes for name in job.margins], shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).astype(float)
        fitter = ipfn(
            counts.reshape(shape).copy(), margins, axes, convergence_rate=tol, rate_tolerance=0
        )
        return (fitter.iteration().ravel() / np.maximum(counts, 1))[cells]

    yield Rival("ipfn", fit, 1.0, threads=(1,))
    yield from _balancing(job)


def rivals(job):
    return {
        Balancing: _balancing,
        Choice: _choice,
        Classification: _classification,
        Distribution: _distribution,
        Raking: _raking,
        Tagging: _tagging,
    }[type(job)](job)
