"""The inner minimum in closed form, and the dual function that it leaves."""

from collections.abc import Iterator

import numpy as np

from ..document.blocks import Block, formula, say
from ..tables import MOST_ROWS
from .numbers import equation, exponential, given, relation, summed, term
from .setting import Setting, indexed


def stationarity(s: Setting) -> Iterator[Block]:
    how = "varying the density at one point" if s.is_density else "one probability at a time"
    yield say(
        rf"Now fix the multipliers and minimise over $P$, {how}. With "
        rf"$w \cdot f{s.cell} = \sum_i w_i f_i{s.cell}$, the derivative is"
    )
    slope = rf"{s.log_ratio()} + 1 - w \cdot f{s.cell}" + f" - t{s.cell}" * bool(s.raw)
    slope = rf"\tilde{{P}}(x) ({slope}) + \nu_x" if s.is_conditional else rf"{slope} + \nu"
    yield formula("derivative", rf"\frac{{\partial L}}{{\partial {s.p()}}} &= {slope}")
    power = rf"\exp\left({s.score} - 1 - {s.nu}\right)"
    if s.problem.ratio_bounds:
        low, high = map(given, s.problem.ratio_bounds)
        yield say(
            "It rises with $P(x)$, so the minimum is where it is zero or, if that is out of "
            "bounds, at the nearer bound:"
        )
        power = rf"\min(\max({power}, {low}), {high})"
    else:
        yield say(
            rf"It rises from $-\infty$ at ${s.p()} = 0$, so the minimum is where it is zero"
            + r", for each $x$ with $\tilde{P}(x) > 0$" * s.is_conditional
            + ". Undoing the logarithm is what makes the answer an exponential:"
        )
    yield formula("stationarity", f"{s.p('_w')} &= {s.prior}{power}")


def closed_form(s: Setting) -> Iterator[Block]:
    if s.problem.ratio_bounds:
        yield say(
            r"The total of $P_w$ falls as $\nu$ rises, and $\nu$ is the value that makes it one. "
            r"With the bounds it has no formula, and the part of $\log Z_w$ is played by"
        )
        yield formula(
            "closed form", rf"G_w &= \sum_x P_w(x) \left({s.score} - {s.log_ratio('_w')}\right)"
        )
        return
    each = "Each $\\nu_x$" if s.is_conditional else r"The multiplier $\nu$"
    yield say(
        f"{each} only rescales, so normalisation fixes it. What it divides by is the partition "
        f"function ${s.z}${', which must be finite' * s.is_density}:"
    )
    power = rf"{s.prior}\exp({s.score})"
    yield formula(
        "closed form",
        rf"{s.p('_w')} &= \frac{{{power}}}{{{s.z}}}",
        f"{s.z} &= {s.total(power)}",
        rf"\log {s.z} &= 1 + {s.nu}",
    )
    if terms := _partition_terms(s):
        yield say("For this problem,")
        yield formula("partition function", *equation("Z_w", terms))


def _partition_terms(s: Setting) -> list[str]:
    """Z written out, if it is short. Outcomes with the same features share a term."""
    problem = s.problem
    if problem.kind != "distribution" or s.raw or s.count > 3 or len(problem.index) > MOST_ROWS:
        return []
    if s.features is None:
        return []
    logs = np.asarray(problem.log_prior) if s.has_prior else np.zeros(len(s.features))
    masses: dict[str, float] = {}
    for row, log in zip(s.features, logs, strict=True):
        exponent = summed(term(given(value), indexed("w", j)) for j, value in enumerate(row))
        masses[exponent] = np.logaddexp(masses.get(exponent, -np.inf), log)
    return [term(exponential(log), f"e^{{{e}}}" * (e != "0")) for e, log in masses.items()]


def dual(s: Setting) -> Iterator[Block]:
    yield say(
        "Put $P_w$ back into $L$. What is left is the dual function, a concave function of the "
        "multipliers alone, and the dual problem is to maximise it:"
    )
    psi = rf"\psi({s.duals})"
    yield formula(
        "dual",
        rf"{psi} &= \min_P L(P, {s.duals}) = L(P_w, {s.duals})",
        rf"&= \sum_i w_i b_i{s.soft_term}{' + m(t)' * bool(s.raw)} - {s.log_z}",
    )
    if s.count:
        yield say("With this problem's targets,")
        terms = [*(_demand(s, j) for j in s.rows), *s.omitted, s.soft_term.strip()]
        terms += [*["+ m(t)"] * bool(s.raw), f"- {s.log_z}"]
        yield formula("dual with targets", *equation(psi, terms), *_signs(s))
    if not s.problem.ratio_bounds:
        yield say("Any other normalised $P$ does worse, by its relative entropy from $P_w$:")
        excess = s.overall(rf"{s.p()} \log \frac{{{s.p()}}}{{{s.p('_w')}}}")
        yield formula("excess", rf"L(P, {s.duals}) - {psi} &= {excess} \ge 0")


def _demand(s: Setting, j: int) -> str:
    ends = sorted({bound[j] for bound in s.bounds if np.isfinite(bound[j])})
    terms = [term(given(end), indexed("w", j)) for end in ends]
    if len(terms) == 2:
        return rf"+ \min({summed(terms[:1])}, {summed(terms[1:])})"
    return "".join(terms)


def _signs(s: Setting) -> list[str]:
    """The row that restricts the weights of one-sided bounds."""
    lower, upper = s.bounds
    signs = [
        relation(
            indexed("w", j),
            0 if np.isinf(upper[j]) else -np.inf,
            0 if np.isinf(lower[j]) else np.inf,
        )
        for j in s.rows
        if np.isinf(upper[j] - lower[j])
    ]
    rows = [", ".join(signs[start : start + 6]) for start in range(0, len(signs), 6)]
    return [rf"&\text{{with }} {row}" for row in rows]


def likelihood(s: Setting) -> Iterator[Block]:
    from_data = s.constraints["from_data"]
    if not from_data.any() or s.problem.ratio_bounds or s.raw:
        return
    prior = r"E_{\tilde{P}}(\log q(x))"
    yield say(
        r"Write $E_{\tilde{P}}$ for the mean over the data. The mean log-likelihood of the model "
        "$P_w$ is"
    )
    yield formula(
        "likelihood",
        rf"\ell(w) &= E_{{\tilde{{P}}}}(\log {s.p('_w')})",
        rf"&= \sum_i w_i E_{{\tilde{{P}}}}(f_i) - {s.log_z}" + f" + {prior}" * s.has_prior,
    )
    constant = f" - {prior}" * s.has_prior
    if not from_data.all():
        yield say(
            r"A target from the data is $E_{\tilde{P}}(f_i)$. So the dual is the log-likelihood, "
            "corrected wherever $b_i$ is something else:"
        )
        rest = rf" + \sum_i w_i (b_i - E_{{\tilde{{P}}}}(f_i)){s.soft_term}"
        yield formula("dual as likelihood", rf"\psi(w) &= \ell(w){rest}{constant}")
        return
    penalty = r" - \lambda_1 \Vert w \Vert_1" * bool(s.problem.l1)
    penalty += r" - \frac{\lambda_2 \Vert w \Vert^2}{2}" * bool(s.problem.l2)
    yield say(
        r"Every target comes from the data, as $E_{\tilde{P}}(f_i)$. So the dual function is the "
        + ("penalised " if penalty else "")
        + "log-likelihood"
        + ", up to a constant" * s.has_prior
        + ", and maximum entropy and maximum likelihood are the two sides of one problem."
        + " The norms leave out the intercepts." * bool(penalty and s.problem.kind == "linear")
    )
    yield formula("dual as likelihood", rf"\psi(w) &= \ell(w){penalty}{constant}")
