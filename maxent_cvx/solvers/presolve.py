"""A program as explicit arrays over its live cells, conditioned for a conic solver, and back."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from ..core import arrays
from ..core.arrays import Array, Table, dense, scale_rows, stack_rows
from ..core.blocks import Block, joined
from ..core.dependence import dependence
from ..core.program import Program


@dataclass(frozen=True, eq=False)
class Cells:
    kept: Array  # a mask by row, and by label in a conditional model
    group: Array  # of each kept cell, counting only groups that have one
    group_mass: Array
    log_prior: Array
    features: Table  # (cells, features)
    lower: Array
    upper: Array
    softness: Array
    ratio_bounds: tuple[float, float] | None

    @property
    def mass(self) -> Array:
        return self.group_mass[self.group]

    @property
    def summing(self) -> Table:
        count = len(self.group)
        return sparse.csr_array((np.ones(count), (self.group, np.arange(count))))

    @property
    def expectation(self) -> Table:
        """The matrix that takes p to E_P(f)."""
        return sparse.csr_array(scale_rows(self.features, self.mass).T)

    def spread(self, values: Array, fill: float = 0.0) -> Array:
        """Values of the kept cells, among all cells."""
        result = np.full(self.kept.shape, fill)
        result[self.kept] = values
        return result


def explicit(program: Program, weightless: bool = False) -> Cells:
    """``weightless`` keeps the groups that have no mass."""

    def local(block: Block) -> list[tuple[Array, Array, Array, Table]]:
        kept = block.allowed if weightless else block.live
        group, label = np.nonzero(kept.T)
        prior = np.zeros(block.shape) if block.log_prior is None else block.grid(block.log_prior)
        rows = block.features.rows(label, group)
        return [(block.by_row(kept), block.group_mass, prior[label, group], rows)]

    masks, masses, priors, tables = zip(*program.blocks.reduce(local, joined), strict=True)
    kept = np.concatenate(masks)
    group, mass = np.zeros(kept.sum(), int), np.ones(1)
    if program.labels:
        used = kept.any(axis=1)
        group, mass = np.nonzero(kept[used])[0], np.concatenate(masses)[used]
    bounds = program.lower, program.upper, program.softness
    log_prior, features = np.concatenate(priors), stack_rows(tables)
    return Cells(kept, group, mass, log_prior, features, *bounds, program.ratio_bounds)


Undo = Callable[[Array, Array], tuple[Array, Array]]  # (weights, log Z) to the same, a step earlier


def conditioned(program: Program) -> tuple[Cells, Undo]:
    """Drop spare features, centre, scale, whiten. P is unchanged; ``undo`` restores the duals."""
    cells, undos = explicit(program), []
    for step in (_without_spares, _centred, _whitened):
        cells, undo = step(cells, program)
        undos.append(undo)

    def undo_all(w: Array, log_z: Array) -> tuple[Array, Array]:
        for undo in reversed(undos):
            w, log_z = undo(w, log_z)
        return w, log_z

    return cells, undo_all


def _without_spares(cells: Cells, program: Program) -> tuple[Cells, Undo]:
    """Leave out equalities that others imply, and put the rest in standard units."""
    used = np.isfinite(program.lower) | np.isfinite(program.upper)
    used[dependence(program, program.hard & program.equal).spare] = False
    scale = program.scale[used]
    mapping = sparse.diags_array(1 / program.scale).tocsr()[:, np.flatnonzero(used)]
    lower, upper = cells.lower[used] / scale, cells.upper[used] / scale
    smaller = replace(
        cells,
        features=cells.features @ mapping,
        # A slack bound far beyond every value would only spoil the solver's scaling.
        lower=np.where((lower < -1e6) & (lower < upper), -np.inf, lower),
        upper=np.where((upper > 1e6) & (lower < upper), np.inf, upper),
        softness=cells.softness[used] / scale**2,
    )
    return smaller, lambda w, log_z: (mapping @ w, log_z)


def _centred(cells: Cells, program: Program) -> tuple[Cells, Undo]:
    """Take each group's mean off its features and its greatest log prior off its prior."""
    top = np.full(len(cells.group_mass), -np.inf)
    np.maximum.at(top, cells.group, cells.log_prior)
    top *= not cells.ratio_bounds
    cells = replace(cells, log_prior=cells.log_prior - top[cells.group])
    size = cells.features.shape[0] * cells.features.shape[1]
    is_sparse = sparse.issparse(cells.features) or 3 * np.count_nonzero(cells.features) < size
    if is_sparse and (size > 2e5 or _is_well_conditioned(cells)):
        return cells, lambda w, log_z: (w, log_z + top)
    table, means = _deviations(cells)
    shift = cells.group_mass @ means
    moved = replace(cells, features=table, lower=cells.lower - shift, upper=cells.upper - shift)
    return moved, lambda w, log_z: (w, log_z + top + means @ w)


def _deviations(cells: Cells) -> tuple[Array, Array]:
    table = dense(cells.features)
    means = cells.summing @ table / np.bincount(cells.group)[:, None]
    return table - means[cells.group], means


def _triangle(cells: Cells, table: Array) -> tuple[Array, Array]:
    """The hard equalities, and the triangular factor of their covariance."""
    columns = np.flatnonzero((cells.lower == cells.upper) & (cells.softness == 0))
    flat = cells.mass / np.bincount(cells.group)[cells.group]
    return columns, arrays.triangle(table[:, columns] * np.sqrt(flat)[:, None])


def _is_well_conditioned(cells: Cells) -> bool:
    return bool((abs(np.diag(_triangle(cells, _deviations(cells)[0])[1])) > 0.05).all())


def _whitened(cells: Cells, program: Program) -> tuple[Cells, Undo]:
    """Any invertible mix of equalities says the same. Choose the uncorrelated one."""
    if not sparse.issparse(cells.features):
        columns, triangle = _triangle(cells, cells.features)
        pivots = abs(np.diag(triangle))
        if len(pivots) == len(columns) > 0 and 0 < pivots.min() < 0.3:
            table, lower, upper = cells.features.copy(), cells.lower.copy(), cells.upper.copy()
            table[:, columns] = linalg.solve_triangular(triangle, table[:, columns].T, "T").T
            lower[columns] = upper[columns] = linalg.solve_triangular(triangle, lower[columns], "T")

            def undo(w: Array, log_z: Array) -> tuple[Array, Array]:
                w = w.copy()
                w[columns] = linalg.solve_triangular(triangle, w[columns])
                return w, log_z

            return replace(cells, features=table, lower=lower, upper=upper), undo
    return cells, lambda w, log_z: (w, log_z)
