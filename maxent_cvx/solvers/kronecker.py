"""A preconditioner for per-label features:  B ≈ L ⊗ C + ridge.

L is the labels' mean covariance and C the columns' second moments, both under the weights that
the Hessian gives the rows. In L's eigenvectors that is one system ``λ·C + ridge`` for each.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..core.arrays import Array, ratio, weighted_squares
from ..core.blocks import Block
from ..core.exponential import State, probabilities
from ..core.per_label import PerLabel
from ..core.program import Program
from ..core.sampling import sample_of

# Beside a penalty, trusting the diagonal in full would scatter the many eigenvalues that the
# penalty alone sets, which conjugate gradients would otherwise take in one step.
TRUST = 0.2


class Kronecker:
    def __init__(self, program: Program, template: PerLabel) -> None:
        self.program, self.template = program, template
        # Bounds free the weights one by one, which no change of basis respects.
        self.is_smooth = program.all_equal
        pays = template.width <= min(1500, 100 * template.labels, program.length)
        self.is_dense = self.is_smooth and pays and not template.is_sparse
        self._calls = 0

    def at(self, state: State, ridge: Array) -> Callable[[Array, Array], Array]:
        """``(free, r) ↦ B⁻¹r`` on the free weights, roughly."""
        first, is_dense = self.template.first, self.is_dense

        def local(block: Block) -> tuple[Array, ...]:
            p = probabilities(block, state)
            q, table = p * block.group_mass, block.features.table
            labels, rows = np.diag(q.sum(axis=1)) - q @ p.T, (q * (1 - p)).sum(axis=0)
            return (labels,) if is_dense else (labels, rows @ table, weighted_squares(table, rows))

        if self._calls < 3 or self._calls % 3 == 1:  # later, a pass gains less than it costs
            self._sums = self.program.blocks.reduce(local)
        self._calls += 1
        labels, *sums = self._sums
        sums = [ratio(column, np.trace(labels)) for column in sums]
        labels, ridge = labels[first:, first:], ridge[: self.template.width]
        if not self.is_smooth:
            values = np.maximum(labels.diagonal(), 1e-14)[:, None]
            solve = self._diagonal(values, ridge, *sums)
            along_shift = ratio(1 - first, len(labels) * ridge)

            def by_label(free: Array, r: Array) -> Array:
                grid, is_free = r.reshape(len(labels), -1), free.reshape(len(labels), -1)
                # Only the ridge resists a common shift of a column's weights, if all are free.
                shift = along_shift * is_free.all(axis=0) * grid.sum(axis=0)
                return (solve(grid, free) + shift).ravel()

            return by_label
        # The eigenvector that moves all labels alike changes nothing, and is left out.
        values, axes = np.linalg.eigh(labels)
        values, axes = np.maximum(values[1 - first :, None], 1e-14), axes[:, 1 - first :]
        solve = (
            self._dense(values, ridge, state) if is_dense else self._diagonal(values, ridge, *sums)
        )
        keeps_all = not first

        def rotated(free: Array, r: Array) -> Array:
            grid = (r if keeps_all else r * free).reshape(len(axes), -1)
            result = (axes @ solve(axes.T @ grid)).ravel()
            return result if keeps_all else result * free

        return rotated

    def _diagonal(self, values: Array, ridge: Array, *sums: Array) -> Callable[..., Array]:
        """C as a diagonal plus the mean's outer product, by Sherman and Morrison's formula."""
        mean, square = sums
        spread = np.maximum(square - mean**2, 1e-6 * square)
        if self.template.intercept:
            mean, spread = np.r_[1.0, mean], np.r_[1e-6, spread]
        floor = 1e-12 * self.program.scale[: len(mean)] ** 2
        whole = 1 / (
            values * (TRUST if self.program.softness.any() else 1) * spread + ridge + floor
        )

        def solve(r: Array, free: Array | None = None) -> Array:
            inverse = whole if free is None else whole * free.reshape(r.shape)
            result = inverse * r
            shift = values * (result @ mean)[:, None] / (1 + values * (inverse @ mean**2)[:, None])
            result -= shift * mean * inverse
            return result

        return solve

    def _dense(self, values: Array, ridge: Array, state: State) -> Callable[..., Array]:
        """C in full. It changes slowly, so it is taken now and then, and from a sample."""
        if self._calls in (1, 4, 9, 21):

            def local(block: Block) -> tuple[float, Array]:
                p = probabilities(block, state)
                rows = (p * (1 - p)).sum(axis=0) * block.group_mass
                assert isinstance(block.features, PerLabel)
                return rows.sum(), block.features.gram(np.sqrt(rows)[None], np.float64)

            sample = sample_of(self.program)
            whole, gram = (sample.estimate if sample else self.program.blocks).reduce(local)
            unit = self.program.scale[: len(gram)] ** 2
            gram = ratio(gram, whole) + np.diag(1e-9 * unit)
            # One basis makes both C and the ridge diagonal.
            self._ridge, self._basis = linalg.eigh(np.diag(ridge), gram + np.diag(ridge))
        basis, share = self._basis, np.clip(self._ridge, 0, 1)
        inverse = 1 / (values * (1 - share) + share)
        return lambda r: (inverse * (r @ basis)) @ basis.T
