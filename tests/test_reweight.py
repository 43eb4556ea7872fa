"""``reweight``, against iterative proportional fitting, cvxpy, and answers known by hand."""

import datetime
import io
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from maxent_cvx import E, InfeasibleError, P, reweight

REGION = {"north": 300, "south": 450, "Île": 250}
SEX = {1: 520, 2: 480}
MARGINS = {"region": REGION, "sex": SEX}


def survey(rows=120):
    rng = np.random.default_rng(0)
    columns = {
        "region": rng.choice(list(REGION), rows, p=[0.5, 0.3, 0.2]),
        "sex": rng.choice([1, 2], rows, p=[0.4, 0.6]),
        "age": rng.integers(18, 80, rows),
        "pw": rng.uniform(0.5, 4, rows).round(3),
    }
    return pd.DataFrame(columns, index=rng.permutation(rows) + 1000)


@pytest.fixture
def frame():
    return survey()


def raked(frame, margins, base=1.0):
    """Deming and Stephan's iteration."""
    weights = np.ones(len(frame)) * np.asarray(base)
    steps = [
        (frame.set_index(np.atleast_1d(key).tolist()).index.isin([level]), target)
        for key, targets in margins.items()
        for level, target in targets.items()
    ]
    for rows, target in steps * 60:
        weights[rows] *= target / (weights[rows].sum() or 1)
    return weights


@pytest.fixture(scope="module")
def expected():
    return raked(survey(), MARGINS, survey().pw)


def by_cvxpy(frame, more):
    """The weights for MARGINS and ``more(w, base)``, from base weights scaled to their total."""
    base, w = 1000 * frame.pw.to_numpy() / frame.pw.sum(), cp.Variable(len(frame))
    rules = [w @ (frame[c] == v).to_numpy() == t for c in MARGINS for v, t in MARGINS[c].items()]
    problem = cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(w, base))), rules + more(w, base))
    problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return w.value


@pytest.mark.parametrize("solver", ["newton", "scs", "clarabel"])
def test_equals_proportional_fitting(frame, expected, solver):
    untouched = frame.copy()
    fit = reweight(frame, margins=MARGINS, base_weights="pw", solver=solver)
    assert_allclose(fit.row_weights, expected, rtol=1e-8)
    assert fit.row_weights.index.equals(frame.index)
    assert fit.effective_size == pytest.approx(expected.sum() ** 2 / (expected**2).sum())
    assert (fit.solution.solver, fit.solution.verify().ok) == (solver, True)
    pd.testing.assert_frame_equal(frame, untouched)


def test_all_levels_of_two_margins_are_redundant(frame):
    solution = reweight(frame, MARGINS).solution
    assert solution.status == "optimal"
    assert solution.redundant == ["region=north", "region=south", "region=Île", "sex=1", "sex=2"]


@pytest.mark.parametrize("bounds", [None, (0.55, 1.9)])
def test_unequal_base_weights_in_a_cell_keep_their_ratio(frame, bounds):
    fit = reweight(frame, MARGINS, base_weights="pw", ratio_bounds=bounds)
    ratio = (fit.row_weights / frame.pw).groupby([frame.region, frame.sex])
    assert_allclose(ratio.min(), ratio.max(), rtol=1e-14)


def test_a_series_of_base_weights_is_matched_by_label(frame, expected):
    fit = reweight(frame, MARGINS, base_weights=frame.pw.sort_index())
    assert_allclose(fit.row_weights, expected, rtol=1e-8)


def test_the_total(frame):
    shares = {"sex": {1: 0.52, 2: 0.48}}
    for arguments, total in [
        ({"margins": MARGINS}, 1000),
        ({"margins": MARGINS, "total": 7}, 7),
        ({"margins": MARGINS | shares}, 1000),
        ({"margins": MARGINS | shares, "total": 1}, 1),
        ({"margins": shares}, len(frame)),
        ({"margins": shares, "base_weights": "pw"}, frame.pw.sum()),
        ({"margins": {"sex": {1: 1, 2: 1}}}, 2),
        ({"margins": {"sex": {1: 0.5, 2: 0.7}}, "total": 1.2}, 1.2),
        ({"means": {"age": 45}}, len(frame)),
    ]:
        assert reweight(frame, **arguments).row_weights.sum() == pytest.approx(total, rel=1e-12)


@pytest.mark.parametrize(
    ("sex", "note"),
    [({1: 53, 2: 48}, "sums to 101, and was rescaled to 100"), ({1: 0.52, 2: 0.479}, "0.999")],
)
def test_rounded_margins_are_rescaled_and_the_summary_says_so(frame, sex, note):
    fit = reweight(frame, {"region": {k: v / 10 for k, v in REGION.items()}, "sex": sex})
    assert fit.row_weights[frame.sex == 1].sum() == pytest.approx(100 * sex[1] / (sex[1] + sex[2]))
    assert note in str(fit)
    assert "rescaled" not in str(reweight(frame, MARGINS))


def test_crossed_margins_in_every_form(frame):
    cells = {(r, s): REGION[r] * (0.3 + 0.1 * i if s == 1 else 0.7 - 0.1 * i)
             for i, r in enumerate(REGION) for s in SEX}  # fmt: skip
    series = pd.Series(cells, name="n").rename_axis(["region", "sex"])
    long = series.reset_index()
    wanted = raked(frame, {("region", "sex"): cells}, frame.pw)
    forms = [cells, series, series.swaplevel(), series.to_frame(), series.unstack()]
    for form in [*forms, series.unstack().T, long[["n", "sex", "region"]], pl.from_pandas(long)]:
        fit = reweight(frame, {("region", "sex"): form, "region": REGION}, base_weights="pw")
        assert_allclose(fit.row_weights, wanted, rtol=1e-8)
    assert fit.table.loc["region=north, sex=1", "after"] == pytest.approx(0.09)


def test_very_many_levels_and_columns():
    """The combinations outnumber a 64-bit integer, and the indicators are sparse."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(-7, 8, (900, 18)) * 1000)
    factors = [pd.Series(rng.normal(0, 0.1, 15), range(-7000, 8000, 1000)) for _ in frame]
    truth = np.exp(sum(frame[c].map(factors[c]) for c in frame))
    fit = reweight(frame, {c: truth.groupby(frame[c]).sum() for c in frame})
    assert_allclose(fit.row_weights, truth, rtol=1e-7)


def test_means_bounds_and_other_constraints_equal_cvxpy(frame):
    age, is_north = frame.age.to_numpy(), (frame.region == "north").to_numpy()
    constraints = {
        "old": P(lambda f: f.age > 65) <= 0.1,
        "northern age": E("age", given=lambda f: f.region == "north").between(30, 44),
        "slack": E("age") >= 20,
    }
    fit = reweight(
        frame, MARGINS, {"age": 45.2}, constraints, base_weights="pw", ratio_bounds=(0.3, 2.2)
    )

    def more(w, base):
        rules = [w @ age == 45200, w @ (age > 65) <= 100, w @ (is_north * (age - 44)) <= 0]
        return [*rules, w >= 0.3 * base, w <= 2.2 * base]

    assert_allclose(fit.row_weights, by_cvxpy(frame, more), rtol=1e-4)
    before = np.average(age[is_north], weights=frame.pw[is_north])
    assert_allclose(fit.table.loc["northern age", "before"], before)
    assert fit.table.loc["old", "target"] == 0.1
    assert fit.table.loc["slack", ["before_smd", "after_smd"]].tolist() == [0, 0]


@pytest.mark.parametrize(("copies", "low", "high"), [(1, 0.55, 1.9), (2000, 0.61, 3)])
def test_ratio_bounds_hold_with_the_targets_at_any_size(frame, copies, low, high):
    small = by_cvxpy(frame, lambda w, base: [w >= low * base, w <= high * base])
    large = pd.concat([frame] * copies, ignore_index=True)
    fit = reweight(large, MARGINS, base_weights="pw", ratio_bounds=(low, high))
    ratio = fit.row_weights / (1000 * large.pw / large.pw.sum())
    assert abs(min(ratio.min() - low, high - ratio.max())) < 1e-14  # both hold, and one binds
    assert fit.row_weights.groupby(large.region).sum().to_dict() == pytest.approx(REGION, rel=1e-9)
    assert_allclose(copies * fit.row_weights[: len(frame)], small, rtol=1e-4)


def test_zero_targets_and_zero_base_weights(frame):
    margins = {"region": {"north": 400, "south": 600, "Île": 0}, "sex": SEX}
    base = frame.pw * (frame.age > 25)
    wanted = raked(frame, margins, base)
    margins["region"]["nowhere"] = 0
    fit = reweight(frame, margins, base_weights=base)
    assert_allclose(fit.row_weights, wanted, rtol=1e-8)
    assert fit.solution.status == "boundary"
    assert f"zero for {(wanted == 0).sum()} rows" in str(fit)


def test_the_table(frame):
    table = reweight(frame, MARGINS, means={"age": 45.2}, base_weights="pw").table
    assert table.columns.tolist() == ["target", "before", "after", "before_smd", "after_smd"]
    for name, values, target in [("age", frame.age, 45.2), ("sex=2", frame.sex == 2, 0.48)]:
        mean = np.average(values, weights=frame.pw)
        sd = np.average((values - mean) ** 2, weights=frame.pw) ** 0.5
        assert_allclose(table.loc[name], [target, mean, target, (mean - target) / sd, 0], atol=1e-8)


def test_the_fit_prints_pickles_and_keeps_names_as_text():
    fit = reweight(pd.DataFrame({"<b>": ["東京", "東京", "x"]}), {"<b>": {"東京": 2, "x": 2}})
    assert "effective size 2.7" in str(pickle.loads(pickle.dumps(fit)))
    assert "&lt;b&gt;=東京" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()


def through(write, read):
    def saved(frame):
        write(frame, file := io.BytesIO())
        return read(io.BytesIO(file.getvalue()))

    return saved


FORMS = {
    "csv with a BOM": through(
        lambda f, file: f.to_csv(file, index=False, encoding="utf-8-sig"), pd.read_csv
    ),
    "excel": through(lambda f, file: f.to_excel(file), pd.read_excel),
    "parquet": through(lambda f, file: f.to_parquet(file), pd.read_parquet),
    "stata with labels": through(
        lambda f, file: f.astype({"region": "category"}).to_stata(file, version=118), pd.read_stata
    ),
    "codes as floats": lambda f: f.astype({"sex": "float32"}),
    "accents stored apart": lambda f: f.assign(
        region=f.region.where(f.age > 40, f.region.str.normalize("NFD"))
    ),
    "objects": lambda f: f.astype(object),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "unused categories": lambda f: f.astype({"sex": pd.CategoricalDtype([9, 2, 1])}),
    "repeated index": lambda f: f.set_index(f.sex).iloc[:, ::-1],
    "polars": pl.from_pandas,
    "polars categorical": lambda f: pl.from_pandas(f).cast({"region": pl.Categorical}),
    "polars enum": lambda f: pl.from_pandas(f).cast({"region": pl.Enum(["?", *REGION])}),
}


@pytest.mark.parametrize("form", FORMS)
def test_frames_as_people_have_them(frame, expected, form):
    # A mean that already holds changes nothing, but keeps the rows from being pooled.
    for means in [None, {"age": np.average(frame.age, weights=expected)}]:
        fit = reweight(FORMS[form](frame), MARGINS, means, base_weights="pw")
        assert_allclose(fit.row_weights, expected, rtol=1e-8)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "levels",
    [("a", None), (1, None), (True, False), (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1))],
)
def test_other_levels(library, levels):
    frame = library.DataFrame({"x": [levels[0], levels[1], levels[0]]})
    fit = reweight(frame, {"x": dict(zip(levels, [4, 5], strict=True))})
    assert_allclose(fit.row_weights, [2, 5, 2])


def test_conflicts_are_in_the_users_names():
    frame = pd.DataFrame({"region": ["n", "n", "s"], "sex": ["f", "m", "f"], "age": [20, 30, 40]})
    with pytest.raises(InfeasibleError, match="merge levels") as caught:
        reweight(frame, {"region": {"n": 40, "s": 60}, "sex": {"f": 50, "m": 50}})
    assert {name.split("=")[0] for name in caught.value.conflict} == {"region", "sex"}
    with pytest.raises(InfeasibleError, match=r'"age" lies between 20 and 40, and 45'):
        reweight(frame, means={"age": 45})
    with pytest.raises(InfeasibleError, match="Wider ratio_bounds"):
        reweight(frame, {"region": {"n": 40, "s": 60}}, ratio_bounds=(0.5, 1.5))
    with pytest.raises(InfeasibleError, match="base weights"):
        reweight(frame, {"region": {"n": 40, "s": 60}}, base_weights=[1, 1, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"margins": MARGINS | {"sex": {1: 600, 2: 420}}}, '"region" sums to 1000.*"sex" to 1020'),
        ({"margins": {"sex": {1: 0.5, 2: 0.4}}}, r"sums to 0\.9, but shares must sum to 1"),
        ({"margins": {"sex": SEX | {3: 5}}}, '"sex": 3 has a target of 5 but no rows'),
        ({"margins": {"region": REGION | {"North": 5}}}, '"North".*Did you mean "north"'),
        ({"margins": {"sex": {1: 5}}}, r'"sex": 2, at row 1\d+, has no target'),
        ({"margins": {"region": {"North ": 1, "south": 2, "Île": 3}}}, '"north".*mean "North "'),
        ({"margins": {"sex": {"1": 5, "2": 5}}}, 'Did you mean "[12]"'),
        ({"margins": {"Sex": SEX}}, 'no column "Sex". Did you mean "sex"'),
        ({"margins": {"sex": {1: -5, 2: 9}}}, '"sex": the value at level 1 is -5'),
        ({"margins": {"sex": {1: 5, 2: np.nan}}}, '"sex": the value at level 2 is nan'),
        ({"margins": {"sex": {1: "5%", 2: 9}}}, 'level 1 is "5%", not a real number'),
        ({"margins": {"sex": pd.Series([1, 2, 3], [1, 2, 2])}}, "2 has two targets"),
        ({"margins": {"sex": [520, 480]}}, "expected a dict or Series"),
        ({"margins": {"sex": {}}}, "no targets"),
        ({"margins": {("region", "sex"): REGION}}, '"north" is not a tuple'),
        ({"margins": [SEX]}, "margins: expected a dict"),
        ({"means": {"region": 1}}, '"region".*not a real number'),
        ({"means": {"age": np.nan}}, '"age": its target is nan'),
        ({"means": {"age": 40}, "constraints": {"age": E("age") <= 50}}, '"age" already names'),
        ({"base_weights": [1, 2]}, "there are 120 rows"),
        ({"base_weights": -np.ones(120)}, r"base_weights: the value at row 1\d+ is -1"),
        ({"total": 0}, "total must be a positive number"),
        ({"ratio_bounds": (2, 3)}, "ratio_bounds must be"),
    ],
)
def test_bad_input_names_its_cause(frame, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        reweight(frame, **arguments)


@pytest.mark.parametrize("column", ["region", "sex", "age", "pw"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.convert_dtypes, pl.from_pandas])
def test_a_missing_value_is_named_by_column_and_row(frame, column, convert):
    frame = frame.reset_index(drop=True)
    frame[column] = frame[column].mask(frame.index == 7)
    with pytest.raises(ValueError, match=f'"{column}".* at row 7 is (missing|nan)'):
        reweight(convert(frame), MARGINS, {"age": 45}, base_weights="pw")


def test_what_is_no_frame_is_refused(frame):
    with pytest.raises(TypeError, match="got a LazyFrame"):
        reweight(pl.from_pandas(frame).lazy(), MARGINS)
    with pytest.raises(ValueError, match="no rows"):
        reweight(frame[:0], MARGINS)
    with pytest.raises(ValueError, match='two columns named "sex"'):
        reweight(frame[["region", "sex", "sex"]], MARGINS)
