"""The primal, its Lagrangian, and the exchange of min and max."""

from collections.abc import Iterator

import numpy as np

from ..document.blocks import Block, Grid, formula, say
from ..tables import count
from .numbers import cells, equation, given, relation, summed, term
from .setting import Setting, indexed, quoted

MOST_FEATURES = 4  # columns of the table of outcomes


def primal(s: Setting) -> Iterator[Block]:
    yield say(*_unknown(s), " ", _aim(s))
    if s.has_prior:
        objective = rf"D(P \Vert q) &= {s.overall(f'{s.p()} {s.log_ratio()}')}"
    else:
        objective = rf"H(P) &= -{s.overall(f'{s.p()} {s.log_ratio()}')}"
    yield formula("entropy", objective, f"E_P(f_i) &= {s.overall(f'{s.p()} f_i{s.cell}')}")
    if s.count:
        yield from _constraints(s)
    else:
        yield say("Here there are no features, so every sum over $i$ is empty.")
    yield from _outcomes(s)
    if s.raw:
        yield say("Call $C$ the convex set of $P$ that subject_to allows: ", *quoted(s.raw), ".")
    yield say("The primal problem is")
    yield formula("primal", *_statement(s))


def _unknown(s: Setting) -> list[str]:
    if s.is_density:
        interval = s.problem.interval  # type: ignore[attr-defined]
        return [
            f"The unknown is a density $P(x)$ from ${given(interval.lower)}$ to "
            f"${given(interval.upper)}$, and every integral is over that interval."
        ]
    labels, size = s.problem.labels, len(s.problem.index)
    if labels is None:
        return [f"The unknown is a probability $P(x)$ for each outcome $x$, of {size:,} in all."]
    samples = (
        rf"The unknown is $P(y \mid x)$. Here $x$ runs over {count(size, 'sample')}, of which each "
        r"has the share $\tilde{P}(x)$ of the data, and $y$ over the "
    )
    if s.problem.kind == "choice":
        return [samples, f"alternatives available at $x$, out of {len(labels):,}."]
    return [samples, "labels ", *quoted(labels[:5].tolist(), len(labels)), "."]


def _aim(s: Setting) -> str:
    wanted = (
        f"is nearest to the {'normalised ' * (not s.is_density)}prior $q$, in relative entropy "
        "$D$. Where $q$ is zero so is $P$, and such $x$ are left out."
        if s.has_prior
        else f"has the greatest {'differential ' * s.is_density}"
        f"{'conditional ' * s.is_conditional}entropy $H$."
    )
    return (
        "What we know is stated as expectations of features $f_i$. Of all $P$ that agree with it, "
        f"we want the one that {wanted}"
    )


def _constraints(s: Setting) -> Iterator[Block]:
    from_data = s.constraints["from_data"].to_numpy()
    sentences = [f"The problem has {count(s.count, 'constraint')}."]
    if s.omitted:
        which = "first few" if s.solution is None else "ones whose weights have most effect"
        sentences.append(f"Only the {which} are written out.")
    if s.problem.kind == "linear":
        sentences.append(
            "Each is named by a label and a column: its feature is that column of $x$ when $y$ is "
            "that label, and zero otherwise. An intercept is a column of ones."
        )
    sentences.append(
        "Write $l_i$ and $u_i$ for the bounds on $E_P(f_i)$; they are equal for an exact target."
        if s.has_bounds
        else "Write $b_i$ for the target of $E_P(f_i)$."
    )
    if from_data.any():
        sentences.append("A target from the data is the feature's mean in the samples.")
    yield say(" ".join(sentences))
    columns = s.legend(44)
    if s.has_soft:
        columns["$s_i$"] = cells(s.softness[s.rows])
    if from_data.any():
        columns["from"] = ["the data" if each else "you" for each in from_data[s.rows]]
    yield Grid.of(columns, s.count)
    yield from map(say, _readings(s))


def _readings(s: Setting) -> Iterator[str]:
    """How penalties and conditional views come to have the common form."""
    spared = " Intercepts are exempt." * (s.problem.kind == "linear")
    if s.is_view.any():
        lower, upper = (bound[s.is_view] for bound in s.asked)
        yield (
            r"A view on a conditional expectation $E_P(g_i \mid A_i)$ is a ratio. Multiplying it "
            "by $P(A_i)$ makes it linear: its feature is $f_i = 1_{A_i} (g_i - c)$, where $c$ is "
            "the target in the table, and $E_P(f_i)$ is compared with zero."
        ) + (
            " An interval gives two such constraints, of which at most one binds. They share "
            "$w_i$, and $f_i$ is that of the upper end when $w_i < 0$, else that of the lower."
        ) * bool((np.isfinite(upper - lower) & (lower < upper)).any())
    if s.problem.l1:
        yield (
            rf"The l1 penalty $\lambda_1 = {given(s.problem.l1)}$ lets each $E_P(f_i)$ miss its "
            rf"target by up to $\lambda_1$, which $l_i$ and $u_i$ include.{spared}"
        )
    if s.has_soft:
        sources = ["the square of its sd"] * bool((s.softness > s.problem.l2 * (1 + 1e-12)).any())
        sources += [rf"the l2 penalty $\lambda_2 = {given(s.problem.l2)}$"] * bool(s.problem.l2)
        yield (
            "A soft constraint may be missed, at a cost that grows with the square of the miss. "
            f"Its softness $s_i$ is {' plus '.join(sources)}.{spared} Call the set of soft "
            "constraints $J$; the others have $s_i = 0$."
        ) + r" Below, $\mathrm{dist}(e, l, u)$ is how far $e$ is from $[l, u]$." * s.has_bounds


def _outcomes(s: Setting) -> Iterator[Block]:
    """The features' values, where there are few enough features to read."""
    if s.problem.kind != "distribution" or s.count > MOST_FEATURES:
        return
    columns = s.outcomes()
    if s.features is not None:
        columns |= {f"${indexed('f', j)}(x)$": cells(f, None) for j, f in enumerate(s.features.T)}
    if len(columns) > 1:
        yield say("On the outcomes, the values are")
        yield Grid.of(columns, len(s.problem.index))


def _miss(s: Setting) -> str:
    return r"\mathrm{dist}(E_P(f_i), l_i, u_i)" if s.has_bounds else "(b_i - E_P(f_i))"


def _statement(s: Setting) -> list[str]:
    penalty = rf" + \sum_{{i \in J}} \frac{{{_miss(s)}^2}}{{2 s_i}}" if s.has_soft else ""
    rows = [row for j in s.rows if not s.softness[j] for row in _hard_rows(s, j)]
    if np.count_nonzero(s.softness == 0) > np.count_nonzero(s.softness[s.rows] == 0):
        general = r"l_i \le E_P(f_i) \le u_i" if s.has_bounds else "E_P(f_i) = b_i"
        rows.append(rf"{general} \quad\text{{for every other {'hard ' * s.has_soft}}} i")
    rows.append(f"{s.total(s.p())} = 1" + r" \quad\text{for each } x" * s.is_conditional)
    if s.problem.ratio_bounds:
        rows.append(relation(r"\frac{P(x)}{q(x)}", *s.problem.ratio_bounds))
    rows += [rf"{s.p()} \ge 0", *[r"P \in C"] * bool(s.raw)]
    return [
        rf"\text{{minimise}} \quad &F(P) = {s.divergence}{penalty}",
        rf"\text{{subject to}} \quad &{rows[0]}",
        *(f"&{row}" for row in rows[1:]),
    ]


def _hard_rows(s: Setting, j: int) -> list[str]:
    (lower, upper), (low, high) = ([bound[j] for bound in pair] for pair in (s.bounds, s.asked))
    if not s.is_view[j]:
        return [relation(f"E_P({indexed('f', j)})", lower, upper)]

    def linear(end: float) -> str:
        centred = summed([term("1", indexed("g", j)), term(given(-end))])
        return f"E_P(1_{{{indexed('A', j)}}} ({centred}))"

    if low == high:
        return [relation(linear(low), lower, upper)]
    sides = [(low, lower, np.inf), (high, -np.inf, upper)]
    return [relation(linear(end), *pair) for end, *pair in sides if np.isfinite(end)]


def lagrangian(s: Setting) -> Iterator[Block]:
    normalisation = rf"\left({s.total(s.p())} - 1\right)"
    if s.is_conditional:
        multiplier = r"Each $x$ has its own normalisation, and so its own multiplier $\nu_x$."
        normalisation = rf"\sum_x \nu_x {normalisation}"
    else:
        multiplier = r"Normalisation gets the multiplier $\nu$."
        normalisation = rf"\nu {normalisation}"
    yield say(
        "Replace each constraint by a fine in proportion to its miss. The rate for constraint $i$ "
        f"is its multiplier $w_i$, which will turn out to be the weight of $f_i$. {multiplier}"
    )
    terms = [f"+ {s.divergence}".replace("+ -", "- "), r"+ \sum_i w_i (b_i - E_P(f_i))"]
    terms += [s.soft_term.strip(), "+ m(t) - E_P(t)" * bool(s.raw), f"+ {normalisation}"]
    yield formula("lagrangian", *equation(rf"L(P, {s.duals}, \nu)", terms))
    if s.has_bounds:
        yield say(
            "One multiplier serves both ends of an interval: $b_i$ is $l_i$ when $w_i > 0$ and "
            "$u_i$ when $w_i < 0$. An infinite end makes $L$ equal $-\\infty$, so a lower bound "
            r"alone keeps $w_i \ge 0$ and an upper bound alone keeps $w_i \le 0$."
        )
    if s.raw:
        yield say(
            f"The set $C$ gets a multiplier $t{s.cell}$ for every probability, and $m(t)$ is the "
            "least $E_Q(t)$ of any distribution $Q$ in $C$."
        )
    kept = "the bounds on $P(x) / q(x)$" if s.problem.ratio_bounds else r"$P \ge 0$"
    yield say(
        rf"We keep {kept} as the domain of $P$. Where $P$ is normalised the term in $\nu$ "
        f"vanishes, and we write $L(P, {s.duals})$."
    )


def exchange(s: Setting) -> Iterator[Block]:
    duals = rf"{s.duals}, \nu"
    sentences = [
        "Fix $P$, and let an opponent choose the multipliers to make $L$ large. If $P$ breaks a "
        f"{'hard ' * s.has_soft}constraint, the opponent sends that multiplier to infinity, and "
        "$L$ with it. If $P$ meets it, the fine is zero at best."
    ]
    if s.raw:
        sentences.append("So too with $t$: a $P$ outside $C$ can be cut off from it by a plane.")
    if s.has_soft:
        sentences.append(
            "For a soft constraint the best $w_i$ is the miss over $s_i$, and that fine is exactly "
            "the cost in $F$."
        )
    sentences.append(
        r"The maximum is therefore $F(P)$ if $P$ is feasible and $\infty$ if not, and minimising "
        "it is the primal. Moving second is never a disadvantage, which is weak duality:"
    )
    yield say(" ".join(sentences))
    yield formula(
        "weak duality",
        rf"\max_{{{duals}}} \min_P L(P, {duals}) &\le \min_P \max_{{{duals}}} L(P, {duals})",
    )
    yield say("$L$ is convex in $P$ and concave in the multipliers. ", _when(s))


def _when(s: Setting) -> str:
    if s.is_density:
        return (
            "For a density that is not quite enough: mass can escape to infinity or gather at a "
            "point, and then no $P$ is best. But if some $w$ meets the optimality conditions "
            "below, the order may be exchanged: the two sides are equal, and both are attained."
        ) + ("" if s.solution is None else f" Here one does{', in a limit' * s.is_boundary}.")
    general = (
        "The distributions form a closed and bounded set, so the order may be exchanged: the two "
        "sides are equal, which is strong duality. Finite multipliers attain the maximum when some "
        f"feasible $P$ is positive {'wherever the prior is' if s.has_prior else 'everywhere'}"
        f"{' and lies strictly inside $C$' * bool(s.raw)} (Slater's condition). "
    )
    if s.solution is None:
        return general + (
            "If the constraints force a probability to zero, the maximum is only approached, as "
            r"some weights diverge. If no $P$ is feasible, both sides are $\infty$, and a "
            "direction of $w$ in which the inner minimum grows without end proves the conflict."
        )
    if s.is_boundary:
        return general + "Here that fails, and the maximum is only approached."
    return general + "Here they do attain it."
