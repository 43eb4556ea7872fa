"""What a problem, a solution and a report say of themselves. Reads only their public members."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .tables import MOST_ROWS, Summary, Table, count, label, number

if TYPE_CHECKING:
    from ..modeling.base import BaseProblem
    from ..modeling.solution import Solution
    from ..modeling.verification import Report


def requirement(lower: float, upper: float, sd: float = 0.0) -> str:
    """A constraint's bounds, as the user would write them."""
    if lower == upper:
        text = f"{'≈' if sd else '='} {number(lower)}"
    elif np.isfinite(lower) and np.isfinite(upper):
        text = f"in [{number(lower)}, {number(upper)}]"
    elif np.isfinite(lower) or np.isfinite(upper):
        text = f"≥ {number(lower)}" if np.isfinite(lower) else f"≤ {number(upper)}"
    else:
        text = "free"
    return f"{text} ± {number(sd, 3)}" if sd else text


def _requirements(constraints: pd.DataFrame) -> list[str]:
    return [requirement(*row) for row in constraints[["lower", "upper", "sd"]].to_numpy()]


def some(names: list[Any], total: int | None = None, most: int = 5) -> str:
    rest = (len(names) if total is None else total) - len(names[:most])
    return ", ".join(map(label, names[:most])) + (f" and {rest:,} more" if rest else "")


def quoted(names: list[Any], total: int | None = None) -> str:
    return some(
        [f'"{name}"' if isinstance(name, str) else name for name in names[:5]], total or len(names)
    )


def subject(problem: BaseProblem) -> str:
    """What is modelled, in a few words."""
    if problem.labels is None:
        return f"distribution on {count(len(problem.index), 'outcome')}"
    labels = count(len(problem.labels), "alternative" if problem.kind == "choice" else "label")
    return f"model of P(y|x) on {count(len(problem.index), 'sample')} and {labels}"


def constraint_table(constraints: pd.DataFrame) -> list[Table]:
    head = constraints.head(MOST_ROWS)
    frame = pd.DataFrame({"target": _requirements(head)}, head.index)
    if head["from_data"].any():
        frame["from"] = np.where(head["from_data"], "the data", "you")
    return [Table.of(frame, "constraint", len(constraints))] if len(head) else []


def of_problem(problem: BaseProblem) -> Summary:
    constraints = problem.constraints
    aim = "Least-relative-entropy" if problem.has_prior else "Maximum-entropy"
    parts: list[str | Table] = []
    if problem.labels is None:
        parts.append(f"Outcomes: {some(problem.index[:8].tolist(), len(problem.index), 8)}")
    else:
        parts.append(f"Labels: {some(problem.labels[:8].tolist(), len(problem.labels), 8)}")
    if penalties := [
        f"{k} = {number(v)}" for k, v in (("l1", problem.l1), ("l2", problem.l2)) if v
    ]:
        parts.append(f"Penalty: {', '.join(penalties)}")
    if problem.ratio_bounds:
        parts.append(f"Probability over prior: {requirement(*problem.ratio_bounds)}")
    title = f"{aim} {subject(problem)}, with {count(len(constraints), 'constraint')}"
    return Summary(title, [*parts, *constraint_table(constraints)])


def moment_table(moments: pd.DataFrame, constraints: pd.DataFrame) -> list[Table]:
    """Where there are many, those whose weights are largest in standard units."""
    rows = np.arange(len(moments))
    if len(rows) > MOST_ROWS:
        force = abs(moments["weight"].to_numpy()) * constraints["scale"].to_numpy()
        rows = np.sort(np.argsort(-force, kind="stable")[:MOST_ROWS])
    frame = moments.iloc[rows][["achieved", "weight"]]
    # A target of zero is met to within rounding, which is no digit worth reading.
    at_zero = (moments.iloc[rows][["lower", "upper"]] == 0).any(axis=1).to_numpy()
    achieved = np.where(at_zero & (frame["achieved"].abs() < 1e-9), 0.0, frame["achieved"])
    frame = frame.assign(achieved=achieved)
    frame.insert(0, "target", _requirements(constraints.iloc[rows]))
    how = ", whose weights have less effect"
    return [Table.of(frame, "constraint", len(moments), how)] if len(rows) else []


def _probability_table(solution: Solution) -> list[Table]:
    if solution.problem.labels is not None or not isinstance(
        p := solution.probabilities, pd.Series
    ):
        return []
    shown = p if len(p) <= MOST_ROWS else p.nlargest(5)
    return [Table.of(shown.to_frame(), "outcome", len(p), ", none more probable")]


def remarks(solution: Solution) -> list[str]:
    """A sentence on each thing that is unusual about the answer."""
    sentences = []
    if solution.status == "boundary":
        weights, problem = solution.weights, solution.problem
        infinite = weights.index[np.isinf(weights.to_numpy())]
        names = quoted(infinite[:5].tolist(), len(infinite))
        ending = f", so no finite weights exist for {names}." if len(infinite) else "."
        if problem.labels is None:
            zeros = count(solution.zero_count, "outcome")
            if len(problem.index) <= 10_000:
                zeros += f" ({some(solution.zeros)})"
            sentences.append(f"The constraints hold only with zero probability on {zeros}{ending}")
        else:
            how = "completely separated" if solution.entropy < 1e-12 else "separated in part"
            zeros = count(solution.zero_count, "(sample, label) pair")
            sentences.append(f"The labels are {how}: {zeros} must have zero probability{ending}")
        sentences.append("The probabilities are the exact limit.")
    return [*sentences, *caveats(solution)]


def caveats(solution: Solution) -> list[str]:
    kinds = {
        "Vacuous, met only by giving the condition zero probability": solution.vacuous,
        "Redundant, with weights that are not unique": solution.redundant,
    }
    return [f"{kind}: {quoted(names)}." for kind, names in kinds.items() if names]


def figures(solution: Solution) -> str:
    kind = "Differential entropy" if solution.problem.kind == "density" else "Entropy"
    parts = [f"{kind} {number(solution.entropy)} nats"]
    if solution.problem.has_prior:
        parts.append(f"relative entropy {number(solution.relative_entropy)}")
    if solution.log_likelihood is not None:
        parts.append(f"log-likelihood {number(solution.log_likelihood, 9)}")
    return ", ".join(parts)


def of_solution(solution: Solution) -> Summary:
    problem = solution.problem
    title = f"{solution.status.capitalize()} {subject(problem)} ({solution.solver}, verified)"
    tables = [*_probability_table(solution), *moment_table(solution.moments, problem.constraints)]
    return Summary(title, [figures(solution), *remarks(solution), *tables])


def of_report(report: Report) -> Summary:
    checks = report.checks
    failed = checks.index[~checks["ok"]].tolist()
    title = (
        f"Not verified: {', '.join(failed)}" if failed else f"Verified: {len(checks)} checks pass"
    )
    rows = [
        [name, f"{value:.1e}", f"{tolerance:.1e}", "ok" if ok else "FAILED"]
        for name, value, tolerance, ok in checks.itertuples()
    ]
    return Summary(title, [Table(["check", "value", "tolerance", ""], rows), *report.notes])
