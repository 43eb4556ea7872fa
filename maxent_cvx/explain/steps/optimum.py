"""The optimality conditions, the answer, the gap, and the forms that the answer is known by."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Array, ratio
from ..document.blocks import Block, Grid, formula, say
from ..tables import count
from .numbers import cells, equation, term, tex
from .setting import Setting, first, indexed, quoted, shown_of

if TYPE_CHECKING:
    from ...modeling.solution import Solution

BEST = r"^\star"


def boundary(s: Setting) -> Iterator[Block]:
    solution = s.solution
    if solution is None or not s.is_boundary:
        return
    yield say(
        "Every feasible $P$ gives zero probability to ",
        *_zeros(s, solution),
        r". An exponential is never zero, so no finite multipliers are optimal: $\psi$ keeps "
        "rising towards the primal optimum as they run off.",
    )
    weights = solution.weights
    for end, sign in ((np.inf, "+"), (-np.inf, "-")):
        if len(names := weights.index[weights.to_numpy() == end]):
            listed = quoted(names[:5].tolist(), len(names))
            yield say(rf"The weight goes to ${sign}\infty$ for ", *listed, ".")
    yield say(
        f"Let $1_S{s.cell}$ be zero there and one elsewhere. On the set $S$ that is left, Slater's "
        "condition holds, and the whole derivation applies again, with every bound whose weight "
        r"diverges held as an equality. From here on, $w$, $P_w$ and $\psi$ are those of the "
        "problem on $S$, and are finite. The exact limit is"
        + " $P_w$ on $S$, and zero elsewhere."
        * bool(s.problem.ratio_bounds)
    )
    if s.problem.ratio_bounds:
        return
    power = rf"1_S{s.cell} {s.prior}\exp({s.score})"
    yield formula(
        "limit", rf"{s.p(BEST)} &= \frac{{{power}}}{{{s.z}}}", f"{s.z} &= {s.total(power)}"
    )


def _zeros(s: Setting, solution: Solution) -> list[str]:
    if s.is_density:
        return ["part of the interval"]
    if s.is_conditional:
        return [count(solution.zero_count, "pair"), " $(x, y)$"]
    outcomes = count(solution.zero_count, "outcome")
    is_quick = len(s.problem.index) <= 10_000
    return [outcomes, ": ", *quoted(solution.zeros)] if is_quick else [outcomes]


def conditions(s: Setting) -> Iterator[Block]:
    if not s.count:
        return
    slope = "b_i - E_{P_w}(f_i)" + " - s_i w_i" * s.has_soft
    yield say(
        f"The derivative of ${s.log_z}$ in $w_i$ is the "
        "expectation of $f_i$, so the slope of the dual is what the constraint still misses by"
        + r", wherever $w_i \ne 0$" * s.has_bounds
        + ":"
    )
    yield formula("gradient", rf"\frac{{\partial \psi}}{{\partial w_i}} &= {slope}")
    pull = s.pull(r"{P^\star}")
    if s.has_bounds:
        yield say(
            r"Write $P^\star$ for $P_w$ at the maximum. There each slope is zero, or else "
            r"$w_i = 0$, at the kink of $\psi$. So a bound that is slack has no weight, and one "
            "with weight binds. This is complementary slackness:"
        )
        rows = [rf"l_i &\le {pull} \le u_i", rf"0 &= w_i ({pull} - b_i)"]
    else:
        yield say(r"Write $P^\star$ for $P_w$ at the maximum. There every slope is zero:")
        rows = [f"{pull} &= b_i"]
    if s.raw:
        rows.append(r"m(t) &= E_{P^\star}(t), \qquad P^\star \in C")
    yield formula("conditions", *rows)
    if s.solution is not None:
        yield from _values(s, s.solution)
    if not s.is_boundary and not (s.solution and s.solution.redundant):
        yield say(
            "Each weight is also a price: as $b_i$ rises, the least $F$ rises at the rate $w_i$"
            + ("." if s.has_prior or s.has_soft else ", and the entropy falls at that rate.")
        )


def _values(s: Setting, solution: Solution) -> Iterator[Block]:
    rows = s.rows
    achieved = solution.moments["achieved"].to_numpy()[rows]
    w, finite = solution.weights.to_numpy()[rows], _weights(s, solution)[rows]
    lower, upper = (bound[rows] for bound in s.asked)
    pull = achieved + s.softness[rows] * finite
    residual = pull - np.where(w > 0, lower, np.where(w < 0, upper, np.clip(pull, lower, upper)))
    # A penalty acts on a view's linear form, whose value a solution does not report.
    residual[s.is_view[rows] & bool(s.problem.l1 or s.problem.l2)] = np.nan
    # Zero is met to within rounding, which the residual shows.
    is_tiny = abs(achieved) < 1e-9 * s.constraints["scale"].to_numpy()[rows]
    achieved = np.where(is_tiny & ((lower == 0) | (upper == 0)), 0, achieved)
    columns = s.legend(32) | {
        "achieved": [cells([value], _digits(abs(value) / 100))[0] for value in achieved],
        "$w_i$" + " on $S$" * s.is_boundary: cells(finite),
        "residual": cells(residual, 2),
    }
    if s.has_bounds:
        side = np.where(w > 0, "lower", np.where(w < 0, "upper", "slack"))
        columns["binds"] = np.where(lower == upper, "", side).tolist()
    yield say(
        "The residual is how far each condition is from holding exactly."
        + r" For a conditional view, the table is in terms of $E_P(g_i \mid A_i)$."
        * bool(s.is_view.any())
    )
    yield Grid.of(columns, s.count)
    if vacuous := solution.vacuous:
        yield say("Met only by giving the condition zero probability: ", *quoted(vacuous), ".")
    if redundant := solution.redundant:
        yield say(
            r"Features that depend on each other leave $\psi$ flat along a ridge. $P^\star$ is "
            "still unique, but not the weights of ",
            *quoted(redundant),
            ".",
        )


def _weights(s: Setting, solution: Solution) -> Array:
    return (solution.finite_weights if s.is_boundary else solution.weights).to_numpy()


def _digits(size: float) -> int:
    """Enough that terms of this size, which cancel, leave five decimals."""
    return int(np.clip(np.log10(np.fmax(size, 1)) + 6, 6, 16))


def _score(s: Setting, solution: Solution, symbol: str) -> tuple[list[str], int]:
    """The terms of ``w·f`` for features written as ``symbol``, and the digits that they need."""
    w = _weights(s, solution)
    digits = _digits(np.nanmax(abs(w * solution.moments["achieved"].to_numpy()), initial=0))
    terms = [term(tex(w[j], digits), indexed(symbol[0], j) + symbol[1:]) for j in s.rows]
    return [*terms, *s.omitted], digits


def answer(s: Setting) -> Iterator[Block]:
    solution = s.solution
    if solution is None:
        return
    terms, digits = _score(s, solution, f"f{s.cell}")
    rows = equation(rf"w \cdot f{s.cell}", terms)
    if not s.is_conditional:
        log_z = solution.log_partition
        if s.problem.ratio_bounds:
            level = [rf"\nu &= {tex(nu, digits)}" for nu in _levels(s, solution)[:1]]
            rows += [f"G_w &= {tex(log_z, digits)}", *level]
        else:
            rows.append(rf"\log Z_w &= {tex(log_z, digits)}, \qquad \nu = {tex(log_z - 1, digits)}")
    yield say(f"With the weights in, the closed form{' on $S$' * s.is_boundary} has")
    yield formula("answer", *rows)
    if s.is_density or not s.problem.has_data:
        return
    columns, size = s.outcomes(), len(s.problem.index)
    if s.is_conditional:
        log_z = first(solution.log_partition, shown_of(size))
        columns |= {r"$\log Z_w(x)$": cells(log_z), r"$\nu_x / \tilde{P}(x)$": cells(log_z - 1)}
        yield say("Each sample has its own normalisation:")
    else:
        columns |= _by_outcome(s, solution, shown_of(size), digits)
        yield say("Outcome by outcome:")
    yield Grid.of(columns, size)


def _levels(s: Setting, solution: Solution) -> Array:
    """ν under ratio bounds, as read from each shown outcome that the bounds leave free."""
    if s.features is None or s.raw or not s.problem.ratio_bounds:
        return np.zeros(0)
    shown, (low, high) = len(s.features), s.problem.ratio_bounds
    ratios = ratio(first(solution.probabilities, shown), np.exp(first(s.problem.log_prior, shown)))
    free = (low * (1 + 1e-9) < ratios) & (ratios < high * (1 - 1e-9))
    return s.features[free] @ _weights(s, solution) - 1 - np.log(ratios[free])


def _by_outcome(s: Setting, solution: Solution, shown: int, digits: int) -> dict[str, list[str]]:
    p, columns = first(solution.probabilities, shown), {}
    if s.features is not None:
        score = s.features @ _weights(s, solution)
        columns[r"$w \cdot f(x)$"] = cells(score, digits)
        if s.raw and not s.problem.ratio_bounds:  # t is what the closed form leaves over
            logs = np.log(np.where(p > 0, p, np.nan))
            logs -= first(s.problem.log_prior, shown) if s.has_prior else 0
            columns["$t(x)$"] = cells(np.round(logs + solution.log_partition - score, 7))
    return columns | {r"$P^\star(x)$": cells(p)}


def gap(s: Setting) -> Iterator[Block]:
    psi = rf"\psi({s.duals})"
    yield say(
        "For any feasible $P$ and any multipliers, the dual lies below the primal. So where the "
        "two meet, neither can be improved, and each proves the other optimal:"
    )
    yield formula("bound", rf"{psi} &\le L(P, {s.duals}) \le F(P)")
    solution = s.solution
    if solution is None:
        yield say("Solve the problem, and solution.derivation() shows the two values.")
        return
    report = solution.verify()
    value = (solution.relative_entropy if s.has_prior else -solution.entropy) + _cost(s, solution)
    # The report took the two values apart from each other, so the dual's needs no further pass.
    yield say("Here, in nats,")
    yield formula(
        "gap",
        rf"F(P^\star) &= {tex(value, 10)}",
        f"{psi} &= {tex(value - report.gap, 10)}",
        rf"F(P^\star) - {psi} &= {tex(report.gap, 2)}",
    )
    if report.gap < 0:
        yield say(
            r"The gap can be slightly negative, as $P^\star$ is feasible only to a tolerance."
        )


def _cost(s: Setting, solution: Solution) -> float:
    """What the soft constraints add to the primal objective."""
    achieved = solution.moments["achieved"].to_numpy()
    miss = np.clip(achieved, *s.asked) - achieved
    # A view's linear form is not reported, but at the optimum it misses by s·w.
    miss = np.where(s.is_view, s.softness * _weights(s, solution), miss)
    return float(ratio(miss**2, s.softness).sum()) / 2


def softmax(s: Setting) -> Iterator[Block]:
    labels = s.problem.labels if s.problem.kind == "linear" else None
    if labels is None or len(labels) == 2 or s.raw:
        return
    pieces = [
        "A feature is zero unless $y$ is its label. So gather the weights of each label $y$ into "
        "a vector $v_y$, with an entry for each column of $x$."
    ]
    if not (s.problem.l1 or s.problem.l2):
        pieces += [" The reference label ", *quoted([labels[0]]), " has $v_y = 0$."]
    among = ", among the labels that $S$ keeps for $x$" * s.is_boundary
    yield say(*pieces, f" The closed form is then multinomial logistic regression{among}:")
    yield formula("softmax", r"P_w(y \mid x) &= \frac{\exp(v_y \cdot x)}{\sum_k \exp(v_k \cdot x)}")


def sigmoid(s: Setting) -> Iterator[Block]:
    labels = s.problem.labels if s.is_conditional else None
    if labels is None or len(labels) != 2 or s.raw:
        return
    named = ["Call the labels $y_0$, for ", *quoted([labels[0]])]
    named += [", and $y_1$, for ", *quoted([labels[1]]), ". "]
    if s.problem.kind == "linear":
        yield say(
            *named,
            "With $x_i$ for the column of constraint $i$, the features are $f_i(x, y_1) = x_i$ "
            "and $f_i(x, y_0) = 0$. The score of $y_0$ is zero, and that of $y_1$ is",
        )
        symbol, rows = "x", [r"z(x) &= \sum_i w_i x_i"]
    else:
        yield say(
            *named,
            "Where both are available, only" if s.problem.kind == "choice" else "Only",
            " the difference of their scores matters:",
        )
        symbol = "d(x)"
        rows = ["d_i(x) &= f_i(x, y_1) - f_i(x, y_0)", r"z(x) &= \sum_i w_i d_i(x)"]
    if s.solution is not None:
        rows += equation("", _score(s, s.solution, symbol)[0])
    yield formula("log odds", *rows)
    if s.is_boundary:
        yield say("That is for the samples where $S$ keeps both labels; the rest have only one.")
    yield say(
        "$Z_w(x)$ has two terms, in the ratio $1$ to $e^{z(x)}$. This is logistic regression, and "
        r"nobody chose the sigmoid $\sigma$: it is the closed form when there are two labels."
    )
    yield formula(
        "sigmoid",
        r"P_w(y_1 \mid x) &= \frac{e^{z(x)}}{1 + e^{z(x)}} = \frac{1}{1 + e^{-z(x)}}"
        r" = \sigma(z(x))",
    )
