"""What the plots draw, read back from the axes and compared with values found another way."""

import io
import subprocess
import sys
import warnings
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import sparse, stats
from scipy.optimize import minimize_scalar
from scipy.special import entr, gammaln, logsumexp

import maxent_cvx as mx
from maxent_cvx import E, P, plot
from maxent_cvx.explain.figures import suitable

FACES = np.arange(1, 7)
THREE_OR_SIX = np.isin(FACES, [3, 6])
MEAN = E(lambda k: k)
JAYNES_WEIGHT, JAYNES_ENTROPY = 0.3710489381, 1.6135810982
PRIOR = np.array([3, 2, 1, 1, 1, 2]) / 10
HEIGHT = np.sqrt(3) / 2


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def die(constraints, **options):
    return mx.Problem(range(1, 7), constraints, **options)


def three(constraints, **options):
    return mx.Problem([1, 2, 3], constraints, **options)


def two_by_two(**options):
    """Odds of 1/3 at x = 0 and of 2 at x = 1."""
    return mx.ConditionalProblem.linear(
        [[0]] * 4 + [[1]] * 6, [1, 0, 0, 0, 1, 1, 1, 1, 0, 0], **options
    )


def marked(ax, marker):
    (line,) = [line for line in ax.lines if line.get_marker() == marker]
    return line.get_xydata()


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def heights(bars):
    return [bar.get_height() for bar in bars]


def contours(contour_set):
    return [
        (level, path.vertices[path.codes != path.CLOSEPOLY])
        for level, path in zip(contour_set.levels, contour_set.get_paths(), strict=True)
        if len(path)
    ]


def barycentric(points):
    x, y = np.transpose(points)
    third = y / HEIGHT
    return np.column_stack([1 - x - third / 2, x - third / 2, third])


def least_dual(target, log_prior=0.0, sd=0.0):
    """The greatest entropy of a die with a mean, by SciPy on the textbook dual."""
    return minimize_scalar(
        lambda w: logsumexp(log_prior + w * FACES) - w * target + (sd * w) ** 2 / 2
    ).fun


class TestDistribution:
    def test_bars_stand_beside_the_prior(self, ax):
        plot.distribution(die([P({3, 6}) == 0.5], prior=10 * PRIOR).solve("newton"), ax)
        expected = PRIOR * np.where(THREE_OR_SIX, 0.5 / 0.3, 0.5 / 0.7)
        assert heights(ax.containers[0]) == pytest.approx(expected)
        assert heights(ax.containers[1]) == pytest.approx(PRIOR)
        assert ticks(ax.xaxis) == list("123456")
        assert keys(ax) == ["solution", "prior"]

    def test_forced_zeros_are_marked(self, ax):
        plot.distribution(die([P({3, 6}) == 0.5, MEAN == 5.5]).solve("newton"), ax)
        assert heights(ax.containers[0]) == pytest.approx([0, 0, 0, 0, 0.5, 0.5])
        assert marked(ax, "x")[:, 0].round().tolist() == [0, 1, 2, 3]

    def test_numeric_outcomes_are_sorted(self, ax):
        x = np.random.default_rng(0).permutation(50)
        plot.distribution(mx.Problem(x, prior=x + 1).solve("newton"), ax)
        expected = np.column_stack([np.arange(50), np.arange(1, 51) / 1275])
        assert ax.lines[0].get_xydata() == pytest.approx(expected)

    def test_other_outcomes_are_ranked(self, ax):
        names = [f"word {i}" for i in range(50)]
        plot.distribution(mx.Problem(names, prior=np.arange(1, 51)).solve("newton"), ax)
        assert ax.lines[0].get_ydata() == pytest.approx(np.arange(50, 0, -1) / 1275)

    def test_a_million_outcomes_are_thinned_without_losing_a_spike(self, ax):
        n = 1_000_000
        plot.distribution(mx.Problem(range(n), [P(np.arange(n) == 123_457) == 0.25]).solve(), ax)
        mean = ax.lines[0].get_ydata()
        assert len(mean) <= 500
        assert mean.mean() * n == pytest.approx(1)
        assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(0.25)

    def test_a_histogram_aligns_a_series(self, ax):
        frame = pd.DataFrame({"x": [0.0, 0.0, 1.0, 1.0]}, index=list("abcd"))
        solution = mx.Problem(frame, [E("x") == 0.8]).solve("newton")
        plot.distribution(solution, ax, by=frame["x"][::-1])
        after, before = (patch.get_data().values[[0, -1]] for patch in ax.patches)
        assert after == pytest.approx([0.2, 0.8])
        assert before == pytest.approx([0.5, 0.5])

    @pytest.mark.parametrize(
        ("interval", "constraints", "known"),
        [
            ((-np.inf, np.inf), [MEAN == 50, E(lambda x: (x - 50) ** 2) == 4], stats.norm(50, 2)),
            ((0, np.inf), [MEAN == 3], stats.expon(scale=3)),
        ],
    )
    def test_a_density(self, ax, interval, constraints, known):
        plot.distribution(mx.Problem(mx.Interval(*interval), constraints).solve("newton"), ax)
        x, y = ax.lines[0].get_data()
        assert y == pytest.approx(known.pdf(x), rel=1e-5)
        assert known.cdf(x[-1]) - known.cdf(x[0]) > 0.99
        assert keys(ax) == ["maximum entropy"]

    def test_a_density_beside_its_prior(self, ax):
        problem = mx.Problem(mx.Interval(0, 1), [MEAN == 0.5], prior=lambda x: 2 * x)
        plot.distribution(problem.solve("newton"), ax)
        x, y = ax.lines[1].get_data()
        assert y == pytest.approx(2 * x)

    def test_a_conditional_model_is_stacked(self, ax):
        plot.distribution(two_by_two().solve("newton"), ax)
        passing = np.repeat([1 / 4, 2 / 3], [4, 6])
        assert heights(ax.containers[1]) == pytest.approx(passing)
        assert [bar.get_y() for bar in ax.containers[1]] == pytest.approx(1 - passing)

    def test_many_samples_and_labels_keep_their_shares(self, ax):
        y = np.repeat(np.arange(12), 10 * np.arange(1, 13))
        x = np.random.default_rng(0).normal(y / 6)[:, None]
        plot.distribution(mx.ConditionalProblem.linear(x, y).solve("newton"), ax)
        layers = [patch.get_data() for patch in ax.patches]
        areas = [(top - bottom) @ np.diff(edges) for top, edges, bottom in layers]
        assert areas == pytest.approx([60, 70, 80, 90, 100, 110, 120, 150])
        assert keys(ax)[0] == "5 others"


class TestSimplex:
    def test_the_optimum_lies_on_the_constraint(self, ax):
        plot.simplex(three([MEAN == 17 / 7]), ax)
        assert barycentric(marked(ax, "*"))[0] == pytest.approx([1 / 7, 2 / 7, 4 / 7])
        ends = barycentric(ax.lines[0].get_xydata())
        assert ends == pytest.approx(np.array([[2 / 7, 0, 5 / 7], [0, 4 / 7, 3 / 7]]), abs=1e-9)

    @pytest.mark.parametrize("prior", [None, [0.5, 0.3, 0.2]])
    def test_contours_are_of_the_objective(self, ax, prior):
        plot.simplex(three([], prior=prior), ax)
        drawn = contours(ax.collections[0])
        assert len(drawn) >= 5
        for level, points in drawn:
            p = barycentric(points).clip(0)
            assert stats.entropy(p, prior, axis=1) == pytest.approx(level, abs=5e-3)

    @pytest.mark.parametrize(
        ("problem", "corners"),
        [
            (three([P({1}) >= 0.5]), [[1, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5]]),
            (
                three([P({1}) >= 0.5, P({2}).near(0.9, sd=1)]),
                [[1, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5]],
            ),
            (
                three([P({3}, given={2, 3}).between(0.7, 0.8)]),
                [[1, 0, 0], [0, 0.3, 0.7], [0, 0.2, 0.8]],
            ),
            (three([MEAN == 3]), [[0, 0, 1]]),
            (three([MEAN >= 2.5], prior=[0, 1, 1]), [[0, 0.5, 0.5], [0, 0, 1]]),
            (three([], ratio_bounds=(0.6, np.inf)), 0.2 + 0.4 * np.eye(3)),
            (three([E(lambda k: 1e9 + k) <= 1e9 + 2]), [[1, 0, 0], [0, 1, 0], [0.5, 0, 0.5]]),
        ],
    )
    def test_the_feasible_set(self, ax, problem, corners):
        plot.simplex(problem, ax)
        drawn = barycentric(ax.patches[-1].get_xy())
        assert {*map(tuple, drawn.round(8))} == {*map(tuple, np.round(corners, 8))}

    def test_a_conflict_has_no_optimum(self, ax):
        plot.simplex(three([MEAN == 2.8, P({1}) >= 0.3]), ax)
        assert ax.get_title().startswith("Infeasible")
        assert not any(key.startswith(("optimum", "feasible")) for key in keys(ax))


class TestDual:
    @pytest.mark.parametrize(
        ("problem", "log_prior", "sd"),
        [
            (die([MEAN == 4.5]), 0, 0),
            (die([MEAN >= 4.5]), 0, 0),
            (die([MEAN == 4.5], prior=PRIOR), np.log(PRIOR), 0),
            (die([MEAN.near(4.5, sd=0.7)]), 0, 0.7),
        ],
    )
    def test_the_curve_touches_the_primal_optimum(self, ax, problem, log_prior, sd):
        plot.dual(problem, ax)
        w, psi = ax.lines[0].get_data()
        expected = 4.5 * w - (sd * w) ** 2 / 2 - logsumexp(log_prior + np.outer(w, FACES), axis=1)
        assert psi == pytest.approx(expected)
        optimum = -least_dual(4.5, log_prior, sd)
        assert [psi.max(), ax.lines[1].get_ydata()[0]] == pytest.approx([optimum] * 2)
        assert psi[-1] < optimum - 0.1

    @pytest.mark.parametrize("unit", [1e-6, 1e9])
    def test_the_window_follows_the_units(self, ax, unit):
        plot.dual(die([E(unit * FACES) == 4.5 * unit]), ax)
        assert marked(ax, "*")[0] == pytest.approx([JAYNES_WEIGHT / unit, -JAYNES_ENTROPY])
        assert (abs(ax.lines[0].get_ydata()[[0, -1]] + JAYNES_ENTROPY + 0.35) < 0.1).all()

    def test_an_upper_bound_forbids_positive_weights(self, ax):
        plot.dual(die([MEAN <= 5]), ax)
        assert ax.lines[0].get_xdata().max() == 0
        assert marked(ax, "*")[0] == pytest.approx([0, -np.log(6)])
        assert "wrong sign: ψ = −∞" in keys(ax)

    @pytest.mark.parametrize(("mean", "far", "text"), [(6, -1, "w* = ∞"), (1, 0, "w* = −∞")])
    def test_the_boundary_is_approached(self, ax, mean, far, text):
        plot.dual(die([MEAN == mean]), ax)
        assert -0.01 < ax.lines[0].get_ydata()[far] < 0
        assert text in keys(ax)

    def test_an_infeasible_dual_passes_every_possible_optimum(self, ax):
        plot.dual(die([MEAN == 7]), ax)
        assert ax.lines[0].get_ydata()[-1] > 0
        assert ax.get_title().startswith("Infeasible")

    @pytest.mark.parametrize("bounds", [(4.5, 4.5), (4, 5)])
    def test_contours_in_two_weights(self, ax, bounds):
        plot.dual(die([MEAN.between(*bounds), P({3, 6}) == 0.5]), ax)
        drawn = contours(ax.collections[1])
        assert len(drawn) >= 4
        for level, w in drawn:
            demand = np.outer(w[:, 0], bounds).min(axis=1) + w[:, 1] / 2
            psi = demand - logsumexp(w @ [FACES, THREE_OR_SIX], axis=1)
            assert psi == pytest.approx(level, abs=2e-3)

    def test_logistic_contours_are_the_likelihood(self, ax):
        plot.dual(two_by_two(), ax)
        assert marked(ax, "*")[0] == pytest.approx(np.log([1 / 3, 6]))
        for level, w in contours(ax.collections[1]):
            a, b = w[:, 0], w.sum(axis=1)
            likelihood = a - 4 * np.logaddexp(0, a) + 4 * b - 6 * np.logaddexp(0, b)
            assert likelihood / 10 == pytest.approx(level, abs=2e-3)

    def test_along_holds_the_other_weights(self, ax):
        facts = {"one": P({1}) == 0.1, "two": P({2}) == 0.2, "six": P({6}) == 0.4}
        plot.dual(die(facts), ax, along="six")
        w, psi = ax.lines[0].get_data()
        assert psi == pytest.approx(0.2 * np.log(2) + 0.4 * w - np.log(6 + np.exp(w)))

    def test_a_finite_weight_beside_an_infinite_one(self, ax):
        plot.dual(die({"one": P({1}) == 0, "six": P({6}) == 0.5}), ax, along="six")
        w, psi = ax.lines[0].get_data()
        assert psi == pytest.approx(w / 2 - np.log(4 + np.exp(w)))

    def test_a_density(self, ax):
        plot.dual(mx.Problem(mx.Interval(0, np.inf), [MEAN == 3]), ax)
        w, psi = ax.lines[0].get_data()
        assert psi == pytest.approx(3 * w + np.log(-w), abs=1e-6)
        assert ax.lines[1].get_ydata()[0] == pytest.approx(-1 - np.log(3))

    def test_contours_of_a_density_stay_where_it_has_an_integral(self, ax):
        plot.dual(mx.Problem(mx.Interval(0, np.inf), [MEAN == 2, E(np.log) == 0.5]), ax)
        for level, w in contours(ax.collections[1]):
            rate, shape = -w[:, 0], w[:, 1] + 1
            psi = w @ [2, 0.5] - gammaln(shape) + shape * np.log(rate)
            assert psi == pytest.approx(level, rel=0.01)


def tangent_slope(ax):
    (x0, y0), (x1, y1) = ax.lines[1].get_xydata()
    return (y1 - y0) / (x1 - x0)


class TestSensitivity:
    def test_the_whole_arch_and_its_tangent(self, ax):
        plot.sensitivity(die({"event": P({3, 6}) == 0.5}), "event", ax)
        b, entropy = ax.lines[0].get_data()
        assert b[[0, -1]] == pytest.approx([0, 1])
        assert entropy == pytest.approx(2 * entr(b / 2) + 4 * entr((1 - b) / 4), abs=1e-8)
        assert tangent_slope(ax) == pytest.approx(-np.log(2))

    def test_the_other_constraints_set_the_range(self, ax):
        plot.sensitivity(die({"event": P({3, 6}) == 0.5, "mean": MEAN == 4}), "mean", ax)
        ends = ax.lines[0].get_xydata()[[0, -1]]
        assert ends == pytest.approx(np.array([[2, np.log(2)], [5.5, np.log(2)]]))

    def test_a_soft_target_with_a_prior(self, ax):
        plot.sensitivity(die({"mean": MEAN.near(4.5, sd=0.5)}, prior=PRIOR), "mean", ax)
        b, values = ax.lines[0].get_data()
        assert values == pytest.approx([least_dual(t, np.log(PRIOR), 0.5) for t in b], abs=1e-8)
        below, above = (least_dual(t, np.log(PRIOR), 0.5) for t in (4.499, 4.501))
        assert tangent_slope(ax) == pytest.approx((above - below) / 0.002, rel=1e-5)

    @pytest.mark.parametrize(
        ("bounds", "target", "slope"),
        [
            ((4.5, np.inf), 4.5, -JAYNES_WEIGHT),
            ((-np.inf, 2.5), 2.5, JAYNES_WEIGHT),
            ((2, 2.5), 2.5, JAYNES_WEIGHT),
            ((3, 5), 3, 0),
        ],
    )
    def test_the_binding_end_of_an_interval_moves(self, ax, bounds, target, slope):
        plot.sensitivity(die({"mean": MEAN.between(*bounds)}), "mean", ax)
        assert marked(ax, "*")[0, 0] == target
        assert tangent_slope(ax) == pytest.approx(slope)
        b, values = ax.lines[0].get_xydata()[1:-1].T
        binding = np.maximum(b, 3.5) if target == bounds[0] else np.minimum(b, 3.5)
        assert values == pytest.approx([least_dual(t) for t in binding], abs=1e-8)

    def test_a_conditional_view_is_priced_by_its_condition(self, ax):
        plot.sensitivity(three({"view": P({3}, given={2, 3}) == 0.8}), "view", ax)
        b, values = ax.lines[0].get_data()
        assert values == pytest.approx(np.logaddexp(0, entr(b) + entr(1 - b)))
        inner = np.exp(entr(0.8) + entr(0.2))
        assert tangent_slope(ax) == pytest.approx(-np.log(4) * inner / (1 + inner))

    def test_the_boundary_has_a_vertical_tangent(self, ax):
        plot.sensitivity(die({"mean": MEAN == 6}), "mean", ax)
        assert list(ax.lines[1].get_xdata()) == [6, 6]

    @pytest.mark.parametrize("column", ["intercept", 0])
    def test_a_logistic_model(self, ax, column):
        plot.sensitivity(two_by_two(), (1, column), ax)
        b, values = ax.lines[0].get_data()
        everyone, came = (b, 0.4) if column == "intercept" else (0.5, b)
        stayed, came = (everyone - came) / 0.4, came / 0.6
        expected = 0.4 * (entr(stayed) + entr(1 - stayed)) + 0.6 * (entr(came) + entr(1 - came))
        assert values == pytest.approx(expected, abs=1e-8)

    def test_an_l1_penalty_moves_its_whole_interval(self, ax):
        plot.sensitivity(two_by_two(l1=0.02), (1, 0), ax)
        assert marked(ax, "*")[0, 0] == pytest.approx(0.4)
        assert tangent_slope(ax) == pytest.approx(-np.log((0.38 / 0.22) / (0.12 / 0.28)))

    def test_a_density(self, ax):
        plot.sensitivity(mx.Problem(mx.Interval(0, np.inf), {"mean": MEAN == 3}), "mean", ax)
        b, values = ax.lines[0].get_data()
        assert values == pytest.approx(1 + np.log(b))
        assert tangent_slope(ax) == pytest.approx(1 / 3)


def test_convergence_starts_from_the_fair_die_and_closes_the_gap(ax):
    plot.convergence(die([MEAN == 4.5]).solve("newton"), ax)
    gap, residual = (line.get_ydata() for line in ax.lines)
    assert gap[0] == pytest.approx(np.log(6) - JAYNES_ENTROPY)
    assert residual[0] == pytest.approx(1 / FACES.std())
    assert 0 < gap[-1] < 1e-9
    assert ax.get_yscale() == "log"


class TestWeights:
    def test_intervals_are_those_of_a_two_by_two_table(self, ax):
        plot.weights(two_by_two().solve("newton"), ax, level=0.9)
        w, errors = np.log([1 / 3, 6]), np.sqrt([1 + 1 / 3, 1 + 1 / 3 + 1 / 4 + 1 / 2])
        assert marked(ax, "o")[:, 0] == pytest.approx(w)
        drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
        assert drawn == pytest.approx(np.transpose(stats.norm.interval(0.9, w, errors)))
        assert ticks(ax.yaxis) == ["(1, intercept)", "(1, 0)"]

    def test_there_are_no_intervals_where_they_mean_nothing(self, ax):
        plot.weights(two_by_two(l2=0.1).solve("newton"), ax)
        assert not ax.collections
        assert ax.get_title() == "Weights"

    def test_an_infinite_weight_is_an_arrow(self, ax):
        plot.weights(die([P({1}) == 0, P({6}) == 0.5]).solve("newton"), ax)
        assert marked(ax, "<")[:, 1].tolist() == [0]
        assert marked(ax, "o")[0] == pytest.approx([np.log(4), 1])

    def test_the_choice_among_many_does_not_depend_on_units(self, ax):
        facts = {"big": E(1e6 * (FACES == 6)) == 5e5, "small": E(1e-6 * (FACES == 1)) == 1.1e-7}
        plot.weights(die(facts).solve("newton"), ax, most=1)
        assert ticks(ax.yaxis) == ["big"]
        assert "1 of 2" in ax.get_title()

    def test_very_many_weights(self, ax):
        X = sparse.eye_array(40, 30_000, format="csr") * np.r_[9.0, np.ones(29_999)]
        solution = mx.ConditionalProblem.linear(X, np.arange(40) % 2, l2=1).solve()
        plot.weights(solution, ax)
        assert len(ticks(ax.yaxis)) == 20
        assert "(1, 0)" in ticks(ax.yaxis)


def test_balance_shows_standardised_differences(ax):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "b"])
    plot.balance(mx.reweight(frame, means={"a": 0.5, "b": -0.25}), ax)
    expected = (frame.mean() - [0.5, -0.25]) / frame.std(ddof=0)
    assert marked(ax, "o")[:, 0] == pytest.approx(expected.to_numpy(), rel=1e-3)
    assert marked(ax, "D")[:, 0] == pytest.approx([0, 0], abs=1e-8)
    assert ticks(ax.yaxis) == ["a", "b"]


@pytest.mark.parametrize("name", [r"$\nosuch$", "_a^b 5% <&>", "平均值"])
def test_names_stay_text(name):
    if name == "平均值" and not any("CJK" in f.name for f in font_manager.fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    solution = mx.Problem([name, "b", "c"], {name: P({name}) == 0.5}).solve("newton")
    model = mx.ConditionalProblem.linear([[0], [0], [1], [1]], [name, "b"] * 2).solve("newton")
    figures = [figure for _, figure in [*islice(suitable(solution), 5), next(suitable(model))]]
    for figure in figures:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # a missing glyph is a warning
            figure.savefig(io.BytesIO(), dpi=20)
        assert any(name in text.get_text() for text in figure.findobj(Text))
    assert keys(figures[1].axes[0])[0] == f"{name} = 0.5"


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (lambda: plot.simplex(die([])), "three outcomes; this is a distribution on 6"),
        (lambda: plot.simplex(two_by_two()), "three outcomes; this is a model"),
        (lambda: plot.dual(die([])), "no constraints"),
        (lambda: plot.dual(die([P({k}) == 0.1 for k in (1, 2, 3)])), "has 3. Choose with along"),
        (lambda: plot.dual(die([MEAN == 4]), along=["c1", "c1"]), "two different"),
        (lambda: plot.dual(die([MEAN == 7, P({1}) == 0.1]), along="c1"), "infeasible"),
        (lambda: plot.dual(die([MEAN == 5.5, P({3, 6}) == 0.5]), along="c1"), "one at a time"),
        (lambda: plot.dual(die([MEAN <= np.inf])), "no finite bound"),
        (lambda: plot.dual(die([MEAN == 4]).solve(subject_to=lambda p: [p <= 0.22])), "subject_to"),
        (lambda: plot.sensitivity(die({"mean": MEAN == 4}), "men"), 'named "men".*mean'),
        (lambda: plot.sensitivity(die([MEAN == 7]), "c1"), "infeasible"),
        (lambda: plot.sensitivity(die([MEAN == 4, 2 * MEAN == 8]), "c1"), "cannot move alone"),
        (lambda: plot.weights(die([]).solve("newton")), "no weights"),
        (lambda: plot.weights(two_by_two().solve("newton"), level=95), "between 0 and 1"),
        (lambda: plot.distribution(die([]).solve("newton"), by=[1, 2]), "each of the 6"),
        (lambda: plot.distribution(two_by_two().solve("newton").without_data()), "needs the data"),
    ],
)
def test_a_plot_that_does_not_suit_says_why_and_leaves_no_figure(draw, reason):
    before = plt.get_fignums()
    with pytest.raises(ValueError, match=reason):
        draw()
    assert plt.get_fignums() == before


@pytest.mark.parametrize("draw", [plot.distribution, plot.weights, plot.convergence, plot.balance])
def test_a_problem_is_not_a_result(draw):
    with pytest.raises(TypeError, match="got Problem"):
        draw(die([]))


@pytest.mark.usefixtures("scratch")
def test_a_plot_returns_the_axes_that_it_was_given_or_new_ones(ax):
    assert plot.dual(die([MEAN == 4]), ax=ax) is ax
    assert plot.dual(die([MEAN == 4])).figure is plt.gcf()


def test_suitable_plots_are_chosen_without_pyplot():
    before, solution = plt.get_fignums(), die([MEAN == 4.5]).solve("newton")
    drawn = [figure.axes[0].get_xlabel() for _, figure in suitable(solution)]
    assert drawn == ["outcome", "weight", "weight w of “c1”", "target of “c1”", "iteration"]
    assert len(list(suitable(two_by_two().solve("newton").without_data()))) == 2
    assert plt.get_fignums() == before


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; from maxent_cvx import plot"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'ImportError: Plots need matplotlib, which the "plot" extra' in done.stderr
