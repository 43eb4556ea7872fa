"""Declare a census case through the public API, and judge an answer against the planted one."""

import numpy as np

import maxent_cvx as mx


def declare(case):
    count, contexts, labels = case.features.shape
    if contexts == 1:
        constraints = {
            f"f{j}": mx.E(case.features[j, 0]).between(case.lower[j], case.upper[j])
            for j in range(count)
        }
        return mx.Problem(range(labels), constraints, prior=case.prior[0])
    cube = case.features.transpose(1, 2, 0)
    return mx.ConditionalProblem.choice(cube, case.probabilities, sample_weight=case.px)


def declare_outright(case):
    """A conditional case with its targets given as numbers, and labels that tell nothing."""
    constraints = {
        f"f{j}": mx.E(table).between(lower, upper)
        for j, (table, lower, upper) in enumerate(
            zip(case.features, case.lower, case.upper, strict=True)
        )
    }
    contexts, labels = case.prior.shape
    return mx.ConditionalProblem(
        range(contexts), [0] * contexts, constraints, labels=range(labels), sample_weight=case.px
    )


def weight_error(case, weights):
    """In standard units, over the directions that the planted distribution can tell apart."""
    p, f = case.probabilities, case.features - case.features[:, :, :1]
    deviations = f - np.einsum("jxy,xy->jx", f, p)[:, :, None]
    scale = deviations.reshape(len(f), -1).std(axis=1)
    scale[scale == 0] = 1
    root = (deviations * np.sqrt(case.px[:, None] * p)).reshape(len(f), -1).T / scale
    _, values, axes = np.linalg.svd(root, full_matrices=False)
    errors = axes[values > 1e-4] @ ((weights - case.weights) * scale)
    return np.max(abs(errors), initial=0)


def fault(case, solver, build=declare):
    """What is wrong with the answer, or None."""
    try:
        solution = build(case).solve(solver)
    except mx.InfeasibleError:
        return None if case.verdict == "infeasible" else "called infeasible"
    except mx.SolveError as error:
        return f"no answer: {error}"
    if {"optimal": "interior"}.get(solution.status, solution.status) != case.verdict:
        return f"called {solution.status}"
    error = abs(solution.probabilities.to_numpy() - case.probabilities).max()
    if not error <= 1e-6:
        return f"probabilities off by {error:.1e}"
    weights = solution.weights.to_numpy()
    if case.verdict == "boundary":
        return None if np.isinf(weights).any() else "no weight diverges"
    error = weight_error(case, weights)
    return None if error <= 1e-5 else f"weights off by {error:.1e}"
