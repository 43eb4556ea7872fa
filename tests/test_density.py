"""Densities on an interval, against scipy.stats and against quadrature that is not ours."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import digamma, i0, i1, polygamma

import maxent_cvx as mx
from maxent_cvx import E, Interval, P, Problem
from maxent_cvx.core.integration.panels import graded
from maxent_cvx.core.integration.quadrature import Mesh
from maxent_cvx.modeling.continuum.rules import rule_on
from maxent_cvx.modeling.continuum.solution import DensitySolution
from maxent_cvx.solvers.dual import solve_dual
from maxent_cvx.solvers.newton import Effort

LINE, HALF, UNIT = Interval(-np.inf, np.inf), Interval(0, np.inf), Interval(0, 1)
SHARES = np.array([1e-6, 0.01, 0.2, 0.5, 0.8, 0.99])


def identity(x):
    return x


def moments(interval, *targets):
    return Problem(
        interval, {f"x^{k}": E(lambda x, k=k: x**k) == t for k, t in enumerate(targets, 1)}
    )


def normal(mean, sd, interval=LINE):
    constraints = {"mean": E(identity) == mean, "variance": E(lambda x: (x - mean) ** 2) == sd**2}
    return Problem(interval, constraints), stats.norm(mean, sd)


def exponential(mean):
    return moments(HALF, mean), stats.expon(scale=mean)


def gamma(shape, scale=1.0, log=np.log):
    constraints = [E(identity) == shape * scale, E(log) == digamma(shape) + np.log(scale)]
    return Problem(HALF, constraints), stats.gamma(shape, scale=scale)


def beta(a, b):
    targets = digamma([a, b]) - digamma(a + b)
    constraints = [E(np.log) == targets[0], E(lambda x: np.log(1 - x)) == targets[1]]
    return Problem(UNIT, constraints), stats.beta(a, b)


def lognormal(mean, sd):
    constraints = [E(np.log) == mean, E(lambda x: np.log(x) ** 2) == mean**2 + sd**2]
    return Problem(HALF, constraints), stats.lognorm(sd, scale=np.exp(mean))


def student(df, *more):
    target = digamma((df + 1) / 2) - digamma(df / 2)
    return Problem(LINE, [E(lambda x: np.log(1 + x * x / df)) == target, *more]), stats.t(df)


def histogram(masses, edges):
    return stats.rv_histogram((masses, edges), density=False)


KNOWN = {
    "normal": lambda: normal(0, 1),
    "normal far away": lambda: normal(1e6, 1),
    "normal at a timestamp": lambda: normal(1.7e9 + 0.3, 1),
    "narrow normal": lambda: normal(5, 1e-6),
    "wide normal": lambda: normal(0, 1e8),
    "peak in a wide interval": lambda: normal(123.456, 1e-3, Interval(-1e6, 1e6)),
    "raw moments": lambda: (moments(LINE, 1000, 1000**2 + 1), stats.norm(1000)),
    "variance alone": lambda: (
        Problem(LINE, [E(lambda x: (x - 1234567.8) ** 2) == 1]),
        stats.norm(1234567.8),
    ),
    "normal's six moments": lambda: (moments(LINE, 0, 1, 0, 3, 0, 15), stats.norm()),
    "slack bounds": lambda: (
        Problem(
            LINE, [E(identity) >= 1, E(lambda x: (x - 2) ** 2) <= 4, E(lambda x: x**4) <= 1e12]
        ),
        stats.norm(2, 2),
    ),
    "uniform": lambda: (Problem(Interval(2, 5)), stats.uniform(2, 3)),
    "exponential": lambda: exponential(2),
    "short exponential": lambda: exponential(1e-9),
    "long exponential": lambda: exponential(1e9),
    "exponential's two moments": lambda: (moments(HALF, 1, 2), stats.expon()),
    "negative half-line": lambda: (moments(Interval(-np.inf, 0), -1), stats.weibull_max(1)),
    "gamma by math.log": lambda: gamma(0.5, log=math.log),
    "singular gamma": lambda: gamma(0.05),
    "peaked gamma": lambda: gamma(1e4, 1e-7),
    "beta": lambda: beta(2, 5),
    "beta singular at both ends": lambda: beta(0.05, 0.05),
    "beta singular at one": lambda: beta(3, 0.05),
    "lognormal": lambda: lognormal(0, 1),
    "wide lognormal": lambda: lognormal(3, 5),
    "Laplace": lambda: (Problem(LINE, [E(lambda x: abs(x - 3.3)) == 2]), stats.laplace(3.3, 2)),
    "Pareto with no mean": lambda: (
        Problem(Interval(1, np.inf), [E(math.log) == 5]),
        stats.pareto(0.2),
    ),
    "Cauchy": lambda: student(1),
    "Student with a mean": lambda: student(5, E(identity) == 0),
    "Gumbel, which overflows": lambda: (
        Problem(LINE, [E(identity) == np.euler_gamma, E(lambda x: math.exp(-x)) == 1]),
        stats.gumbel_r(),
    ),
    "inverse gamma": lambda: (
        Problem(HALF, [E(np.log) == -digamma(3), E(lambda x: 1 / x) == 3]),
        stats.invgamma(3),
    ),
    "von Mises": lambda: (
        Problem(Interval(-np.pi, np.pi), [E(np.cos) == i1(4) / i0(4), E(np.sin) == 0]),
        stats.vonmises(4),
    ),
    "step": lambda: (
        Problem(Interval(0, 4), [P(lambda x: x < 2**0.5) == 0.5]),
        histogram([1, 1], [0, 2**0.5, 4]),
    ),
    "narrow event": lambda: (
        Problem(Interval(0, 4000), [P(lambda x: 1000 < x < 1000.001) == 0.5]),
        histogram([1000, 3999.999, 2999.999], [0, 1000, 1000.001, 4000]),
    ),
    "prior far from the answer": lambda: (
        Problem(LINE, [E(identity) == 50], prior=stats.norm().pdf),
        stats.norm(50),
    ),
    "prior of one number": lambda: (
        Problem(LINE, [E(identity) == 3], prior=lambda x: math.exp(-x * x / 2)),
        stats.norm(3),
    ),
    "narrow log prior": lambda: (
        Problem(LINE, log_prior=lambda x: -((x - 12345.6) ** 2) / 2e-4),
        stats.norm(12345.6, 0.01),
    ),
    "improper prior": lambda: (
        Problem(HALF, [E(identity) == 3], prior=lambda x: x**-0.5),
        stats.gamma(0.5, scale=6),
    ),
    "prior with a smaller support": lambda: (
        Problem(LINE, [E(np.log) == digamma(2.5)], prior=stats.expon()),
        stats.gamma(2.5),
    ),
}


def assert_matches(solution, truth):
    x = truth.ppf(SHARES)
    x = x[(solution.problem.interval.lower < x) & (x < solution.problem.interval.upper)]
    np.testing.assert_allclose(solution.pdf(x), truth.pdf(x), rtol=2e-8)
    np.testing.assert_allclose(solution.cdf(x), truth.cdf(x), rtol=1e-7, atol=0)
    np.testing.assert_allclose(solution.ppf(truth.cdf(x)), x, rtol=1e-15, atol=1e-8 * np.ptp(x))
    assert solution.entropy == pytest.approx(truth.entropy(), abs=1e-8)
    assert solution.verify().ok


@pytest.mark.parametrize("name", KNOWN)
def test_known_densities(name):
    problem, truth = KNOWN[name]()
    assert_matches(problem.solve("newton"), truth)


@pytest.mark.parametrize("route", ["auto", "scs", "clarabel"])
@pytest.mark.parametrize("name", ["normal far away", "long exponential", "beta", "Cauchy"])
def test_conic_routes(name, route):
    problem, truth = KNOWN[name]()
    solution = problem.solve(route)
    assert_matches(solution, truth)
    assert solution.solver == {"auto": "clarabel"}.get(route, route)
    own, targets = solution.conic, problem.constraints["lower"]
    assert own.log_partition - own.weights @ targets == pytest.approx(truth.entropy(), abs=1e-3)
    assert solution.verify(against="newton").ok


def integral(function, *edges):
    pieces = pairwise(edges)
    return sum(integrate.quad(function, a, b, epsabs=1e-13, epsrel=1e-13)[0] for a, b in pieces)


@pytest.mark.parametrize("seed", range(8))
def test_recovers_the_weights_of_a_quartic_with_a_jump_and_a_kink(seed):
    rng = np.random.default_rng(seed)
    scale, (jump, kink) = 10 ** rng.uniform(-6, 6), rng.uniform(-1, 1, 2)
    centre, w = scale * 10 ** rng.uniform(0, 5), np.r_[rng.normal(size=5), -rng.uniform(0.1, 1)]
    features = [lambda z: z < jump, lambda z: max(z - kink, 0)]
    features += [lambda z, k=k: z**k for k in range(1, 5)]

    def mass(f):
        def weighted(z):
            return f(z) * math.exp(w @ [g(z) for g in features])

        return integral(weighted, -25, *sorted([jump, kink]), 25)

    total = mass(lambda z: 1)
    constraints = [E(lambda x, f=f: f((x - centre) / scale)) == mass(f) / total for f in features]
    solution = Problem(LINE, constraints).solve("newton")
    np.testing.assert_allclose(solution.weights, w, atol=1e-6)
    assert solution.log_partition == pytest.approx(np.log(total * scale), abs=1e-6)


@pytest.mark.parametrize(
    ("targets", "edges"),
    [((0, 1, 0, 1.001), (-2, -1, 0, 1, 2)), ((0, 1, 0.5, 6), (-12, 0, 10, 20, 30))],
    ids=["two narrow modes", "a faint far mode"],
)
def test_quartics_meet_their_moments(targets, edges):
    solution = moments(LINE, *targets).solve("newton")
    found = [integral(lambda x, k=k: x**k * solution.pdf(x), *edges) for k in range(5)]
    np.testing.assert_allclose(found, [1, *targets], atol=1e-8)


@pytest.mark.parametrize(("skew", "kurtosis", "route"), [(0.03, 4, "auto"), (0.003, 6, "newton")])
def test_a_mode_hundreds_of_deviations_out(skew, kurtosis, route):
    solution = moments(LINE, 0, 1, skew, kurtosis).solve(route)
    exponent = np.polynomial.Polynomial([-solution.log_partition, *solution.weights])
    mode = exponent.deriv().roots().real.max()
    assert mode > 200
    x = np.r_[-12:12:0.01, mode - 12 : mode + 12 : 0.01]
    found = np.exp(exponent(x)) @ np.vander(x, 5, increasing=True) * 0.01
    np.testing.assert_allclose(found, [1, 0, 1, skew, kurtosis], atol=1e-7)


def test_every_narrow_peak_of_a_prior_is_found():
    def twin(x):
        return np.logaddexp(-1e4 * (x - 3e5) ** 2, -1e4 * (x + 1e5) ** 2)

    def spiked(x):
        return stats.norm.pdf(x, 0, 1e3) + stats.norm.pdf(x, 777.7, 1e-5)

    assert Problem(LINE, log_prior=twin).solve("newton").cdf([-1e5, 3e5]) == pytest.approx(
        [0.25, 0.75]
    )
    expected = (stats.norm.cdf(0.7777) + 0.5) / 2
    assert Problem(LINE, prior=spiked).solve("newton").cdf(777.7) == pytest.approx(expected)


def test_weights_are_prices_and_the_dual_touches_the_primal():
    problem, _ = normal(0, 2)
    solution = problem.solve("newton")
    assert solution.weights["variance"] == pytest.approx(-1 / 8)
    assert solution.log_partition == pytest.approx(np.log(2 * (2 * np.pi) ** 0.5))
    assert solution.history["dual"].iloc[-1] == pytest.approx(-solution.entropy)
    assert problem.dual_function(solution.weights) == pytest.approx(-solution.entropy, abs=1e-10)
    assert problem.dual_function([0, -0.5]) == pytest.approx(-2 - np.log(2 * np.pi) / 2)
    assert problem.dual_function([3e3, -0.5]) == pytest.approx(
        -2 - 4.5e6 - np.log(2 * np.pi) / 2, abs=1e-7
    )
    assert problem.dual_function([0, 0.1]) == problem.dual_function([0, 0]) == -np.inf
    assert problem.closed_form([1, -0.5])(0.3) == pytest.approx(stats.norm(1).pdf(0.3))
    laplace = stats.laplace(1, 1)
    assert problem.lagrangian(laplace, [2, 3]) == pytest.approx(-laplace.entropy() - 2 + 3)
    moved = problem.with_targets({"variance": 9}).solve("newton")
    assert moved.entropy == pytest.approx(stats.norm(0, 3).entropy())


def test_relative_entropy_is_from_the_normalised_prior():
    problem = Problem(LINE, [E(identity) == 3], prior=lambda x: 7 * np.exp(-x * x / 2))
    solution = problem.solve("newton")
    assert solution.relative_entropy == pytest.approx(4.5)
    assert solution.log_partition == pytest.approx(4.5)
    assert problem.prior_pdf(1.0) == pytest.approx(stats.norm.pdf(1))
    problem, truth = beta(2, 5)
    assert problem.solve("newton").relative_entropy == pytest.approx(-truth.entropy())


def test_soft_target():
    problem = Problem(LINE, [E(identity).near(3, sd=0.5)], prior=stats.norm())
    assert_matches(problem.solve("newton"), stats.norm(3 / 1.25))


def test_conditional_view():
    view = E(identity, given=lambda x: x < -1).between(-3, -2)
    solution = Problem(LINE, {"crash": view}, prior=stats.norm()).solve("newton")
    tail = integral(solution.pdf, -15, -1)
    assert integral(lambda x: x * solution.pdf(x), -15, -1) / tail == pytest.approx(-2)
    assert solution.moments.loc["crash", "achieved"] == pytest.approx(-2)
    assert solution.pdf(2) / solution.pdf(0) == pytest.approx(np.exp(-2))
    assert solution.weights["crash"] < 0


@pytest.mark.parametrize(
    "zero",
    [P(lambda x: x < 0) == 0, E(abs) == E(identity), E(lambda x: np.maximum(-x, 0)) <= 0],
    ids=["event", "two features", "kink"],
)
def test_boundary_leaves_a_density_on_part_of_the_interval(zero):
    problem = Problem(LINE, {"positive": zero, "mean": E(identity) == 2})
    solution = problem.solve("newton")
    assert_matches(solution, stats.expon(scale=2))
    assert (solution.status, solution.weights["positive"]) == ("boundary", -np.inf)
    assert solution.pdf(-0.01) == 0
    assert solution.expect(np.sqrt) == pytest.approx(np.sqrt(np.pi / 2))
    assert problem.verify(stats.expon(scale=2), solution.weights).ok
    assert "zero density on part of the interval" in str(solution)


def test_samples_give_the_maximum_likelihood_fit():
    data = stats.gamma(2.5, scale=3).rvs(500, random_state=0)
    problem = Problem(HALF, {"x": identity, "log": math.log}, samples=pd.Series(data))
    solution = problem.solve("newton")
    shape, _, scale = stats.gamma.fit(data, floc=0)
    np.testing.assert_allclose(solution.weights, [-1 / scale, shape - 1], rtol=1e-8)
    assert solution.log_likelihood == pytest.approx(stats.gamma.logpdf(data, shape, 0, scale).sum())
    information = 500 * np.array([[shape * scale**2, scale], [scale, polygamma(1, shape)]])
    np.testing.assert_allclose(solution.covariance, np.linalg.inv(information), rtol=1e-7)
    assert problem.constraints["from_data"].all()
    with pytest.raises(ValueError, match="not the samples' means"):
        problem.with_targets({"x": 8}).solve("newton").standard_errors  # noqa: B018


@pytest.mark.parametrize(
    "feature",
    [
        lambda x: [x, x**2],
        lambda x: np.array([x, math.pow(x, 2)]),
        lambda x: x[:, None] ** np.array([1, 2]),
    ],
    ids=["either", "one number", "array"],
)
def test_vector_features(feature):
    solution = Problem(LINE, [E(feature, names=["x", "x²"]) == [1, 5]]).solve("newton")
    assert solution.weights.to_dict() == pytest.approx({"x": 1 / 4, "x²": -1 / 8})
    np.testing.assert_allclose(solution.expect(feature), [1, 5])


def test_a_function_that_misreads_an_array_is_called_on_numbers():
    solution = Problem(LINE, [E(lambda x: x * np.sign(np.sum(x))) == 2]).solve("newton")
    assert_matches(solution, stats.laplace(0, 2))


def test_functions_keep_their_variables_as_they_were():
    solutions = []
    for centre in (0, 5):
        solutions.append(Problem(LINE, [E(lambda x: abs(x - centre)) == 1]).solve("newton"))  # noqa: B023
    assert_matches(solutions[0], stats.laplace(0))
    settings = {"centre": 0}
    solution = Problem(LINE, {"g": E(lambda x: abs(x - settings["centre"])) == 1}).solve("newton")
    settings["centre"] = 5
    with pytest.raises(ValueError, match=r'"g".* no longer gives'):
        solution.pdf(0)


def test_a_loose_solve_is_compared_with_another():
    solution = gamma(0.3)[0].solve("newton", tol=1e-4)
    assert solution.verify(against="clarabel").checks.loc["against clarabel", "ok"]


def test_expectations():
    solution = normal(0, 1)[0].solve("newton")
    assert solution.expect(lambda x: x**20) == pytest.approx(654729075, rel=1e-9)
    assert solution.expect(lambda x: math.exp(12 * x)) == pytest.approx(np.exp(72), rel=1e-8)
    assert solution.expect(P(lambda x: x > 9)) == pytest.approx(stats.norm.sf(9), rel=1e-8, abs=0)
    assert solution.expect(lambda x: np.log(abs(x))) == pytest.approx(
        -(np.euler_gamma + np.log(2)) / 2
    )
    assert solution.expect(E(math.sqrt, given=HALF) * 2 + 1) == pytest.approx(
        2 * stats.halfnorm.expect(np.sqrt) + 1
    )
    assert solution.expect(lambda x: 3) == pytest.approx(3)
    for divergent in (lambda x: 1 / x**2, lambda x: np.exp(x * x)):
        with pytest.raises(ValueError, match="does not converge"):
            solution.expect(divergent)
    with pytest.raises(ValueError, match="does not converge"):
        student(1)[0].solve("newton").expect(identity)


def test_functions_of_x_keep_its_shape():
    solution = gamma(0.5)[0].solve("newton")
    np.testing.assert_array_equal(solution.pdf([-1, 0, np.inf, np.nan]), [0, np.inf, 0, np.nan])
    np.testing.assert_array_equal(solution.cdf([-1, 0, np.inf, np.nan]), [0, 0, 1, np.nan])
    np.testing.assert_array_equal(solution.ppf([0, 1]), [0, np.inf])
    assert solution.logpdf(1e4) == pytest.approx(stats.gamma(0.5).logpdf(1e4))
    for function in (solution.pdf, solution.logpdf, solution.cdf, solution.ppf):
        assert type(function(0.5)) is float
        assert function(np.full((2, 3), 0.5, np.float32)).shape == (2, 3)
        assert function([]).shape == (0,)
        assert function(pd.Series([0.5], ["a"])).index.tolist() == ["a"]
    with pytest.raises(ValueError, match="between 0 and 1"):
        solution.ppf(1.5)


@pytest.mark.parametrize("name", ["normal far away", "singular gamma", "Cauchy", "step"])
def test_draws(name):
    problem, truth = KNOWN[name]()
    solution = problem.solve("newton")
    draws = solution.sample(20_000, rng=0)
    assert stats.kstest(draws, truth.cdf).pvalue > 0.01
    np.testing.assert_array_equal(draws[:5], solution.sample(5, rng=0))


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (lambda: Problem(LINE), "do not hold the mass in"),
        (lambda: moments(LINE, 1), "do not hold the mass in"),
        (lambda: Problem(HALF, [E(identity) >= 1]), "towards \\+∞"),
        (lambda: Problem(HALF, [E(np.log) == 1]), "within the range of floats"),
        (lambda: moments(LINE, 0, 1, -0.5), r'without "x\^3" gives 0, .* towards −∞'),
        (lambda: moments(LINE, 0, 1, 1e-5), r'without "x\^3"'),
        (lambda: moments(LINE, 0, 1, 0, 4), r'without "x\^4" gives 3,'),
        (lambda: moments(HALF, 1, 2.001), r'without "x\^2" gives 2,'),
        (lambda: Problem(HALF, [E(identity) == 3], prior=stats.lognorm(1)), "gives 1.64872"),
        (lambda: moments(LINE, 0, 0), r"point masses \(at x = 0\)"),
        (lambda: moments(UNIT, 1), r"point masses \(at x = 1\)"),
        (lambda: moments(LINE, 0, 1, 0, 1), r"point masses \(at x = -1, 1\)"),
    ],
)
def test_no_maximiser(problem, reason):
    with pytest.raises(mx.SolveError, match=f"No maximiser exists.*{reason}"):
        problem().solve()


@pytest.mark.parametrize(
    ("interval", "targets", "conflict", "sentence"),
    [
        (HALF, [-1], ["x^1"], "between 0 and inf"),
        (LINE, [1, 0.5], ["x^1", "x^2"], "between 1 and inf"),
        (LINE, [1, 0], ["x^1", "x^2"], "between 1 and inf"),
        (LINE, [0, 1, 0, 0.5], ["x^2", "x^4"], "between 1 and inf"),
        (UNIT, [0.5, 0.6], ["x^1", "x^2"], "between 0.25 and 0.5"),
    ],
)
def test_impossible_moments(interval, targets, conflict, sentence):
    with pytest.raises(mx.InfeasibleError, match=sentence) as caught:
        moments(interval, *targets).solve()
    assert caught.value.conflict == conflict
    d = caught.value.certificate.reindex([f"x^{k + 1}" for k in range(len(targets))]).fillna(0)
    x = np.linspace(max(interval.lower, -1e3), min(interval.upper, 1e3), 200_001)
    assert np.polynomial.polynomial.polyval(x, [0, *d]).max() < d @ targets


def test_cantelli_bound_separates_the_verdicts():
    def tail(share):
        return Problem(LINE, [E(identity) == 0, E(np.square) == 1, P(lambda x: x > 2) == share])

    assert tail(0.199).solve("newton").cdf(2) == pytest.approx(0.801)
    with pytest.raises(mx.InfeasibleError, match=r"between 0 and 0\.2,"):
        tail(0.201).solve()


def test_ranges():
    positive = moments(HALF, 2)
    assert positive.range_of(E(np.square)) == pytest.approx((4, np.inf))
    assert positive.range_of(E(np.log)) == pytest.approx((-np.inf, np.log(2)))
    assert positive.range_of(P(lambda x: x >= 10)) == pytest.approx((0, 0.2))
    assert moments(UNIT, 0.3).range_of(E(np.square) + 1) == pytest.approx((1.09, 1.3))
    assert moments(UNIT, 0.8).range_of(E(identity, given=Interval(0.5, 1))) == pytest.approx(
        (0.8, 1)
    )
    assert normal(1e6, 1)[0].range_of(E(lambda x: abs(x - 1e6))) == pytest.approx((0, 1), abs=1e-6)
    with pytest.raises(mx.InfeasibleError):
        moments(UNIT, 2).range_of(E(np.square))


def test_judges_anybodys_answer():
    problem, truth = normal(0, 1)

    def failed(*answer):
        checks = problem.verify(*answer).checks
        return set(checks.index[~checks["ok"]])

    assert not failed(truth.pdf, [0, -0.5]) and not failed(None, {"mean": 0, "variance": -0.5})
    assert failed(lambda x: 2 * truth.pdf(x)) == {"normalisation"}
    assert failed(stats.laplace(0, 0.5**0.5)) == {"duality gap", "distance to optimum"}
    assert "moments" in failed(None, [0, -0.4])
    assert "closed form" in failed(truth, [0, -0.4])
    assert failed(stats.cauchy()) == failed(None, [0, 1]) == {"finite integrals"}
    bounded = Problem(UNIT, [E(identity) >= 0.3])
    assert not bounded.verify(weights=[-1]).checks.loc["weight signs", "ok"]
    assert not bounded.verify(weights=[1]).checks.loc["complementary slackness", "ok"]
    assert not Problem(LINE).verify(truth).ok


@pytest.mark.parametrize("spoiled", ["coarse", "short"])
def test_the_quadrature_checks_catch_a_poor_rule(spoiled):
    problem = gamma(0.5)[0] if spoiled == "coarse" else exponential(1)[0]
    panels = graded(0, np.inf, np.array([1.0]))
    reach = 200 if spoiled == "coarse" else 10
    rule = rule_on(problem._integrand, Mesh.of(problem._integrand, panels, panels.middles < reach))
    answer = solve_dual(rule.program, Effort(1e-9)).verified()
    with pytest.raises(mx.SolveError, match=r"quadrature: mass.*quadrature: moments"):
        DensitySolution(problem, rule, answer, 1e-9)


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (lambda: moments(LINE, 1e6, 1e12 + 1), "central moments"),
        (
            lambda: Problem(LINE, [E(identity) == 36], prior=lambda x: np.exp(-x * x / 2)),
            "log_prior",
        ),
        (lambda: gamma(0.01)[0], "No maximiser"),
    ],
)
def test_what_floats_cannot_hold_is_refused(problem, reason):
    with pytest.raises(mx.SolveError, match=reason):
        problem().solve("newton")


@pytest.mark.parametrize(
    ("declare", "error", "message"),
    [
        (lambda: Interval(1, 1), ValueError, "lower must be below upper"),
        (lambda: Interval(0, np.nan), ValueError, "lower must be below upper"),
        (lambda: Interval(0, None), TypeError, "np.inf"),
        (lambda: Problem(LINE, {"g": E(np.log) == 0}), ValueError, '"g".* x = -1 is NaN'),
        (lambda: Problem(LINE, {"g": E(math.log) == 0}), ValueError, '"g".*ValueError at x = -1'),
        (lambda: Problem(UNIT, {"g": E(lambda x: x.age) == 0}), ValueError, '"g".*AttributeError'),
        (lambda: Problem(UNIT, {"g": E(lambda x: "a") == 0}), TypeError, '"g".*not a real number'),
        (lambda: Problem(UNIT, {"g": E([1, 2]) == 0}), TypeError, '"g".*a function of x'),
        (lambda: Problem(UNIT, {"g": P({0.5}) == 0}), TypeError, '"g".*a function of x'),
        (lambda: Problem(UNIT, {"g": P(identity) == 0}), ValueError, '"g".*true or false'),
        (lambda: Problem(UNIT, {"g": identity}), ValueError, '"g" has no target'),
        (lambda: Problem(UNIT, [E(identity, given=Interval(2, 3)) == 0]), ValueError, "condition"),
        (lambda: Problem(UNIT, [identity], samples=[0.5, 2]), ValueError, "row 1 is 2.0"),
        (lambda: Problem(UNIT, [identity], samples=[]), ValueError, "no samples"),
        (lambda: Problem(UNIT, [np.log], samples=[0, 0.5]), ValueError, "-inf at the sample x = 0"),
        (lambda: Problem(UNIT, prior=lambda x: x - 0.5), ValueError, "prior.*negative"),
        (lambda: Problem(UNIT, prior=lambda x: 0 * x), ValueError, "prior.*zero at every point"),
        (lambda: Problem(UNIT, prior=[1, 2]), TypeError, "prior.*a function of x"),
        (lambda: Problem(UNIT, ratio_bounds=(0.5, 2)), ValueError, "ratio_bounds"),
        (lambda: Problem(UNIT).solve(subject_to=lambda p: []), ValueError, "subject_to"),
        (lambda: Problem(UNIT).to_cvxpy(), TypeError, "this is a density"),
        (lambda: Problem(UNIT).solve("newton").probabilities, AttributeError, "Use pdf"),
    ],
)
def test_bad_input(declare, error, message):
    with pytest.raises(error, match=message):
        declare()


def test_printing_and_pickling():
    problem = Problem(HALF, {"mean": E(identity) == 2})
    solution = pickle.loads(pickle.dumps(problem.solve("newton")))
    assert str(problem).startswith("Maximum-entropy density on [0, ∞), with 1 constraint")
    assert f"Differential entropy {1 + np.log(2):.6g} nats" in str(solution)
    assert f"{2 * np.log(2):.6g}" in solution._repr_html_()
    assert solution.pdf(0) == pytest.approx(0.5)
