"""The first pass over new rows: each feature's size, the data's moments, and a centre.

A feature whose values lie far from zero beside their spread (a timestamp) would lose its digits
in every product, so it is centred as it is loaded. ``Centring`` is the way back.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .arrays import EPS, Array, ratio, weighted_squares
from .blocks import Block, Blocks
from .features import Features, centred
from .matrix import Matrix
from .per_label import PerLabel
from .program import Program

FAR = 32  # standard deviations from zero


class NonFiniteFeature(ValueError):
    """Some value cannot be squared. Callers find it and name it."""


@dataclass(frozen=True, eq=False)
class Centring:
    """Between the user's features and the centred ones. ``x − c`` moves a per-label intercept."""

    features: Features

    def _shear(self, w: Array, sign: float) -> Array:
        features = self.features
        if features.centre is None or isinstance(features, Matrix):
            return w
        grid = w.reshape(-1, features.width).copy()
        grid[:, 0] += sign * (grid[:, 1:] @ features.centre)
        return grid.ravel()

    def weights_in(self, w: Array) -> Array:
        return self._shear(w, 1.0)

    def weights_out(self, w: Array) -> Array:
        return self._shear(w, -1.0)

    def direction_out(self, direction: Array) -> Array:
        """As ``weights_out``, but an intercept that cancels is exactly zero."""
        result = self.weights_out(direction)
        return np.where(abs(result) > 1e-11 * abs(direction), result, 0.0)

    def shift(self, moments: Array) -> Array:
        """What to add to centred moments, and to their bounds."""
        features = self.features
        if features.centre is None:
            return np.zeros(features.count)
        if isinstance(features, Matrix):
            return features.centre
        return np.outer(moments[:: features.width], np.r_[0.0, features.centre]).ravel()

    def log_partition_shift(self, w: Array) -> float:
        features = self.features
        if features.centre is None or isinstance(features, PerLabel):
            return 0.0
        return float(w @ features.centre)


class _Sums(NamedTuple):
    weight: float
    first: Array  # of the table's columns
    second: Array
    within: Array  # by feature, in a conditional model
    data: Array


def _sums(block: Block) -> tuple[float, Array, Array, Array, Array]:
    features = block.features
    data = np.zeros(features.count)
    if block.observed is not None:
        data = block.data_moments()
    if isinstance(features, PerLabel):
        mass, table = np.ascontiguousarray(block.group_mass), features.table
        return mass.sum(), mass @ table, weighted_squares(table, mass), np.zeros(0), data
    q = block.allowed.astype(float)
    if block.mass is not None:
        q *= ratio(block.mass, q.sum(axis=0))
    second = np.concatenate([weighted_squares(part, q.T.ravel()) for part in features.parts])
    if block.mass is None:
        return q.sum(), features.moments(q), second, np.zeros(0), data
    if not features.is_sparse:
        sums = (q.T[:, None, :] @ features.table.reshape(*q.T.shape, features.count))[:, 0]
        within = second - weighted_squares(sums, ratio(1.0, block.mass))
        if (within > 1e-4 * second).all():  # else the difference has lost digits
            return q.sum(), sums.sum(axis=0), second, within, data
    return q.sum(), features.moments(q), second, features.variances(q, None), data


def _measure(blocks: Blocks) -> tuple[_Sums, Array, Array]:
    sums = _Sums(*blocks.reduce(_sums))
    if not np.isfinite(sums.second).all():
        raise NonFiniteFeature
    return sums, sums.first / sums.weight, sums.second / sums.weight


def _centred(centre: Array, block: Block) -> Block:
    return block.with_features(centred(block.features, centre))


def survey(blocks: Blocks, observed: bool) -> tuple[Program, Centring]:
    """The program on these rows, as yet with no bounds."""
    sums, mean, square = _measure(blocks)
    far = mean**2 > FAR**2 * (square - mean**2)
    if isinstance(blocks.template, PerLabel) and not blocks.template.intercept:
        far[:] = False  # nothing would absorb the shift
    centre, stored = np.zeros(len(far)), blocks
    for _ in range(2):
        if not far.any():
            break
        centre = centre + np.where(far, mean, 0.0)
        moved = stored.transform(partial(_centred, centre))
        blocks = replace(moved, template=centred(stored.template, centre))
        sums, mean, square = _measure(blocks)
        far &= 2 * mean**2 > square  # a constant, less its rounded mean, is not yet zero
    features, offset = blocks.template, abs(centre)
    if isinstance(features, PerLabel):
        repeats, labels = features.labels - features.first, features.labels
        square = np.tile(np.r_[np.ones(int(features.intercept)), square], repeats)
        offset = np.tile(np.r_[np.zeros(int(features.intercept)), offset], repeats)
        variance, square = square * (labels - 1) / labels**2, square / labels
    else:
        variance = sums.within if features.labels else np.maximum(square - mean**2, 0)
    magnitude, scale = np.sqrt(square), np.sqrt(variance)
    constant = scale <= 1e-13 * magnitude + 3 * EPS * offset
    size = magnitude + offset
    scale = np.where(constant, np.where(size > 0, size, 1.0), scale)
    free = np.full(features.count, np.inf)
    data = sums.data if observed else None
    program = Program(blocks, -free, free, np.zeros(len(free)), scale, magnitude, offset, data)
    return program, Centring(features)
