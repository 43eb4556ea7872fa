"""cvxpy constraints checked, put in standard form and units, and given their values back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints.constraint import Constraint
from scipy import sparse

from ...core.arrays import Array
from .cones import Cones
from .system import Point, System
from .units import Units, standardised


@dataclass(frozen=True, eq=False)
class Compiled:
    system: System
    units: Units
    unpack: Callable[[Point], None]  # sets the variables' and the constraints' values

    @staticmethod
    def of(p: Any, constraints: Sequence[Any], kept: Array, groups: int) -> "Compiled":
        """The system is on the entries of ``p`` that are ``kept``; the others are zero."""
        # Each probability's cost is its position, which finds it among cvxpy's columns.
        position = np.arange(1.0, p.size + 1) @ cp.vec(p, order="C")
        problem = cp.Problem(
            cp.Minimize(position), [*constraints, cp.Constant(0) <= 1]
        )  # never empty
        data, chain, inverse = _standard_form(problem)
        order = np.argsort(np.where(data["c"] > 0, data["c"], np.inf), kind="stable")
        A, b = sparse.csr_array(data["A"])[:, order], data["b"]
        system = System(A, b, Cones.listed(data["dims"]), p.size, 1.0)
        system = system.on(kept, groups).lifted(b == np.inf)
        columns = order[np.r_[kept, np.ones(system.auxiliaries, bool)]]
        system, units = standardised(system)

        def unpack(point: Point) -> None:
            x = np.zeros(len(order))
            x[columns], z = units.back(point)
            result = SimpleNamespace(
                status="Solved", x=x, z=z, obj_val=0.0, solve_time=0.0, iterations=0
            )
            problem.unpack(chain.invert(result, inverse))

        return Compiled(system, units, unpack)

    def set_duals(self, y: Array) -> None:
        self.unpack(Point(np.zeros(len(self.units.columns)), y))


@dataclass(frozen=True, eq=False)
class Raw:
    """What ``subject_to`` returned. A name has one constraint, or a list of them."""

    p: Any
    named: dict[Any, Any]

    @staticmethod
    def of(subject_to: Callable[[Any], Any], shape: tuple[int, ...]) -> "Raw":
        p = cp.Variable(shape, name="p")
        given = subject_to(p)
        if given is None:
            raise TypeError("subject_to returned None. Return a dict or a list of constraints.")
        if not isinstance(given, Mapping):
            given = {f"raw {i + 1}": each for i, each in enumerate(_members(given))}
        named = {k: _members(v) if _is_group(v) else v for k, v in given.items()}
        for name, group in named.items():
            for constraint in _members(group):
                _check(constraint, f'subject_to: "{name}"')
        eased = {
            name: [_eased(each, p) for each in group] if _is_group(group) else _eased(group, p)
            for name, group in named.items()
        }
        return Raw(p, eased)

    def only(self, names: Iterable[Any]) -> "Raw":
        return replace(self, named={name: self.named[name] for name in names})

    def compiled(self, kept: Array) -> Compiled:
        constraints = [each for group in self.named.values() for each in _members(group)]
        return Compiled.of(self.p, constraints, kept.ravel(), kept.size // kept.shape[-1])

    def duals(self) -> dict[Any, list[Array]]:
        """The values of all the dual variables under each name."""
        return {
            name: [np.array(dual.value) for c in _members(group) for dual in c.dual_variables]
            for name, group in self.named.items()
        }

    def shaped(self, duals: dict[Any, list[Array]]) -> dict[Any, Any]:
        """As ``dual_value`` has them: a list for a list, or for a cone of several parts."""
        plain = {k: [v if v.ndim else v.item() for v in values] for k, values in duals.items()}
        return {k: v if len(v) != 1 or _is_group(self.named[k]) else v[0] for k, v in plain.items()}


def _standard_form(problem: Any) -> Any:
    return problem.get_problem_data("CLARABEL", ignore_dpp=True, solver_opts={})


def _is_group(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | np.ndarray | cp.Expression)


def _members(value: Any) -> list[Any]:
    return list(value) if _is_group(value) else [value]


def _eased(constraint: Any, p: Any) -> Any:
    """With room in the rows that every distribution meets exactly, such as the last of
    ``cumsum(p) <= q``. Nothing bounds their multipliers, and a solver follows them to infinity."""
    is_plain = isinstance(constraint, cp.constraints.Inequality) and constraint.expr.is_affine()
    if not is_plain or [variable.id for variable in constraint.variables()] != [p.id]:
        return constraint
    p.value = np.random.default_rng(0).dirichlet(np.ones(p.shape[-1]), p.shape[:-1])
    left, right = (side.value for side in constraint.args)
    p.value = None
    if sparse.issparse(left) or sparse.issparse(right):
        return constraint
    size = np.maximum(abs(left), abs(right))
    always = (abs(left - right) <= 1e-13 * size) & (size > 0) & (size < np.inf)
    return constraint.expr <= np.where(always, size, 0.0) if always.any() else constraint


def _check(constraint: Any, what: str) -> None:
    if not isinstance(constraint, Constraint):
        kind = type(constraint)
        hint = " E and P go among the problem's constraints." * ("maxent" in kind.__module__)
        raise TypeError(f"{what} is of type {kind.__name__}, not a cvxpy constraint on p.{hint}")
    is_discrete = any(
        v.attributes["boolean"] or v.attributes["integer"] for v in constraint.variables()
    )
    if is_discrete or isinstance(constraint, cp.FiniteSet):
        raise ValueError(f"{what} is not convex: it has an integer or boolean variable.")
    if not constraint.is_dcp():
        raise ValueError(
            f"{what} is not convex by cvxpy's rules (DCP), which take convex <= concave and "
            f"affine == affine. It is {str(constraint)[:200]}"
        )
    values = [leaf.value for leaf in (*constraint.parameters(), *constraint.constants())]
    if any(value is None for value in values):
        raise ValueError(f"{what} has a parameter with no value.")
    if not all(np.isfinite(v.data if sparse.issparse(v) else v).all() for v in values):
        with np.errstate(all="ignore"):
            data = _standard_form(cp.Problem(cp.Minimize(0), [constraint]))[0]
        b, dims = data["b"].copy(), data["dims"]
        bounds = b[dims.zero : dims.zero + dims.nonneg]
        bounds[bounds == np.inf] = 0
        if not np.isfinite(np.r_[data["A"].data, b]).all():
            raise ValueError(f"{what} holds a NaN, or an infinity that is not just an open bound.")
