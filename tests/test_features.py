"""Every kind of feature operator against an explicit table, and log Z against its derivatives."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp

from maxent_cvx.core import exponential
from maxent_cvx.core.arrays import dense
from maxent_cvx.core.blocks import Block, Blocks
from maxent_cvx.core.matrix import Matrix
from maxent_cvx.core.per_label import PerLabel

GROUPS = 9


def numbers(*shape):
    """Many are zero, and all are exact in float32."""
    rng = np.random.default_rng(shape)
    return rng.integers(-8, 9, shape) * (rng.random(shape) < 0.7) / 4


def matrix(labels, pack, centre=None):
    cube = numbers(GROUPS, labels, 4) if labels else numbers(1, 3 * GROUPS, 4)
    operator = Matrix(pack(cube.reshape(-1, 4)), labels, centre)
    return operator, cube - (0 if centre is None else centre)


def per_label(labels, first, intercept, pack, centre=None):
    X = numbers(GROUPS, 2)
    design = np.c_[np.ones((GROUPS, int(intercept))), X - (0 if centre is None else centre)]
    cube = np.array([np.kron(np.eye(labels)[:, first:], row) for row in design])
    return PerLabel(pack(X), labels, first, intercept, centre), cube


PACKINGS = {
    "dense": lambda table: (table,),
    "float32": lambda table: (np.asfortranarray(table, np.float32),),
    "sparse": lambda table: (sparse.csr_array(table),),
    "mixed": lambda table: (table[:, :1], sparse.csr_array(table[:, 1:])),
}
KINDS = {
    **{f"distribution {name}": matrix(None, pack) for name, pack in PACKINGS.items()},
    **{f"conditional {name}": matrix(3, pack) for name, pack in PACKINGS.items()},
    "distribution centred": matrix(None, PACKINGS["mixed"], np.arange(4.0)),
    "cube": matrix(3, lambda table: (table.reshape(GROUPS, 3, 4),)),
    "logistic": per_label(2, 1, True, np.array),
    "logistic sparse": per_label(2, 1, False, sparse.csr_array),
    "softmax": per_label(3, 1, False, np.array),
    "softmax centred": per_label(4, 0, True, np.array, np.array([1.0, -2])),
    "softmax sparse": per_label(4, 1, True, sparse.csr_array),
}


class Model(NamedTuple):
    operator: Matrix | PerLabel
    cube: np.ndarray  # by group, label and feature
    blocks: Blocks
    w: np.ndarray
    mass: np.ndarray
    log_prior: np.ndarray

    def log_partition(self, w):
        return self.mass @ logsumexp(self.cube @ w + self.log_prior, axis=1)


@pytest.fixture(params=KINDS)
def model(request):
    """In three blocks, with unequal masses and a prior that has a zero."""
    (operator, cube), rng = KINDS[request.param], np.random.default_rng(0)
    mass, log_prior = rng.dirichlet(np.ones(len(cube))), rng.normal(size=cube.shape[:2])
    log_prior[0, 1] = -np.inf
    rows = (mass, log_prior) if operator.labels else (None, log_prior[0])
    whole = Block(operator, *rows)
    parts = tuple(whole.split(3))
    lengths = tuple(part.features.length for part in parts)
    blocks = replace(Blocks.of(whole), items=parts, lengths=lengths)
    return Model(operator, cube, blocks, rng.normal(size=operator.count) / 2, mass, log_prior)


def derivative(function, w, step=1e-5):
    return np.array([function(w + h) - function(w - h) for h in step * np.eye(len(w))]) / (2 * step)


def test_products(model):
    features, cube = model.operator.load(), model.cube
    q = np.random.default_rng(1).random(cube.shape[1::-1])
    assert_allclose(features.scores(model.w), (cube @ model.w).T, atol=1e-13)
    assert_allclose(features.moments(q), np.einsum("kg,gkj->j", q, cube), atol=1e-13)


def test_rows_and_columns(model):
    features, cube = model.operator.load(), model.cube
    label, group, columns = np.array([1, 0, 1]), np.array([0, 4, 8]) % len(cube), np.array([1, 0])
    assert_allclose(dense(features.rows(label, group)), cube[group, label])
    assert_allclose(dense(features.select(columns).table), cube[..., columns].reshape(-1, 2))


@pytest.mark.parametrize("rows", [slice(2, 6), np.array([7, 0, 3])], ids=["slice", "positions"])
def test_taking_rows(model, rows):
    expected = model.cube[rows] if model.operator.labels else model.cube[:, rows]
    scores = model.operator.take(rows).load().scores(model.w)
    assert_allclose(scores, (expected @ model.w).T, atol=1e-13)


def test_the_moments_are_the_gradient_of_log_z(model):
    state = exponential.evaluate(model.blocks, model.w)
    assert_allclose(state.log_partition, model.log_partition(model.w), rtol=1e-13)
    assert_allclose(state.moments, derivative(model.log_partition, model.w), atol=1e-8)


def test_every_form_of_the_covariance_is_the_hessian_of_log_z(model):
    blocks, w = model.blocks, model.w
    state = exponential.evaluate(blocks, w)
    hessian = derivative(lambda v: exponential.evaluate(blocks, v).moments, w)
    root = exponential.covariance_root(blocks, state)
    assert_allclose(root.T @ root, hessian, atol=1e-8)
    assert_allclose(exponential.variances(blocks, state), np.diag(hessian), atol=1e-8)
    for dtype, atol in ((np.float64, 1e-8), (np.float32, 1e-5)):
        assert_allclose(exponential.covariance(blocks, state, dtype), hessian, atol=atol)
        times = exponential.covariance_operator(blocks, state, dtype)
        assert_allclose(times(w), hessian @ w, atol=atol)


def test_huge_scores_do_not_overflow(model):
    state = exponential.evaluate(model.blocks, 1e4 * model.w)
    assert_allclose(state.log_partition, model.log_partition(state.w), rtol=1e-12)
    assert_allclose(exponential.closed_form(model.blocks, state).sum(axis=-1), 1)
