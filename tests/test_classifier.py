"""``MaxEntClassifier``, against a converged ``LogisticRegression``."""

import pickle
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from maxent_cvx import MaxEntClassifier


def data(classes, rows=300, columns=4):
    rng = np.random.default_rng(classes)
    X = rng.normal(0.3, 1, (rows, columns)).astype(np.float32).astype(float)
    scores = X @ rng.normal(0, 0.6, (columns, classes)) + rng.gumbel(size=(rows, classes))
    return X, np.array(["b", "a", "ç", "d"])[scores.argmax(axis=1)]


def converged(C=1.0, l1_ratio=0.0, **parameters):
    # Before 1.8, scikit-learn had to be told the kind of penalty as well.
    if LogisticRegression().get_params().get("penalty") == "l2":
        parameters["penalty"] = "elasticnet" if l1_ratio else "l2"
        l1_ratio = l1_ratio or None
    solver = "saga" if l1_ratio else "newton-cg"
    return LogisticRegression(
        C=C, l1_ratio=l1_ratio, solver=solver, tol=1e-11, max_iter=10_000, **parameters
    )


@estimator_checks.parametrize_with_checks([MaxEntClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("MaxEnt", MaxEntClassifier())


@pytest.mark.filterwarnings("ignore:.*[Ll]ine [Ss]earch", "ignore:Setting penalty=None")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 0.01},
        {"C": np.inf},
        {"fit_intercept": False},
        {"fit_intercept": False, "C": np.inf},
        {"C": 0.05, "l1_ratio": 1.0},
        {"C": 0.05, "l1_ratio": 0.4},
        {"C": 0.1, "class_weight": "balanced"},
        {"C": 0.1, "class_weight": {"a": 3}},
    ],
    ids=str,
)
def test_equals_logistic_regression(classes, is_weighted, parameters):
    X, y = data(classes)
    weights = np.random.default_rng(0).uniform(0, 3, len(y)) if is_weighted else None
    ours = MaxEntClassifier(**parameters).fit(X, y, weights)
    theirs = converged(**parameters).fit(X, y, weights)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6, strict=True)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in ("predict_proba", "predict_log_proba", "decision_function"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


@pytest.mark.parametrize("solver", ["scs", "clarabel"])
def test_the_conic_route_agrees(solver):
    X, y = data(3, rows=60)
    model = MaxEntClassifier(solver=solver).fit(X, y)
    assert model.solution_.solver == solver
    assert_allclose(model.coef_, MaxEntClassifier().fit(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X.tolist(),
        sparse.csr_matrix,
        sparse.csc_array,
        lambda X: pd.DataFrame(X, np.arange(len(X))[::-1]).convert_dtypes(),
        lambda X: pd.DataFrame(X, columns=["intercept", "b", "c", "d"]),
        pl.DataFrame,
    ],
)
def test_every_form_of_x_gives_the_same_model(form):
    X, y = data(3)
    plain, other = MaxEntClassifier().fit(X, y), MaxEntClassifier().fit(form(X), pd.Series(y))
    assert_allclose(other.coef_, plain.coef_, atol=1e-7)
    assert_allclose(other.predict_proba(form(X)), plain.predict_proba(X), atol=1e-7)


def test_the_solution_has_the_frames_names():
    X, y = data(2)
    model = MaxEntClassifier().fit(pd.DataFrame(X, columns=list("pqrs")), y)
    assert model.solution_.weights["b", "r"] == model.coef_[0, 2]


@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda X: pd.DataFrame(X, columns=[*map(str, range(60))], copy=False)]
)
def test_a_read_only_float32_memory_map_is_not_copied(tmp_path, wrap):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", rng.standard_normal((200_000, 60), np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = X[:, 0] + rng.logistic(size=len(X)) > 0
    tracemalloc.start()
    model = MaxEntClassifier().fit(wrap(X), y)
    model.decision_function(wrap(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert model.coef_[0, 0] == pytest.approx(1, abs=0.03)


def test_it_pickles_without_its_training_data():
    X, y = data(3, rows=20_000)
    model = MaxEntClassifier().fit(pd.DataFrame(X, y), y, sample_weight=np.arange(len(y)))
    saved = pickle.dumps(model)
    assert len(saved) < len(y)
    assert_array_equal(pickle.loads(saved).predict_proba(X), model.predict_proba(X))
    assert pickle.loads(saved).solution_.verify().ok


@pytest.mark.parametrize("class_weight", [None, "balanced", {"a": 3}], ids=str)
@pytest.mark.parametrize("weights", [None, np.asarray, lambda w: da.from_array(w, chunks=41)])
def test_dask_arrays_give_the_same_model_and_lazy_predictions(class_weight, weights):
    X, y = data(3)
    w = np.linspace(0, 2, len(y))
    plain = MaxEntClassifier(class_weight=class_weight).fit(X, y, weights and w)
    lazy_X, lazy_y = da.from_array(X, chunks=((100, 7, 193), 3)), da.from_array(y, chunks=170)
    model = MaxEntClassifier(class_weight=class_weight).fit(lazy_X, lazy_y, weights and weights(w))
    assert_allclose(model.coef_, plain.coef_, atol=1e-8)
    for method in ("predict_proba", "decision_function"):
        assert_allclose(getattr(model, method)(lazy_X).compute(), getattr(plain, method)(X), 1e-6)
    assert_array_equal(model.predict(lazy_X).compute(), plain.predict(X))


@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
def test_a_dask_frame():
    X, y = data(2)
    frame = pd.DataFrame(X, columns=list("pqrs")).assign(y=y)
    lazy = dd.from_pandas(frame, npartitions=2)
    model = MaxEntClassifier().fit(lazy[list("pqrs")], lazy.y)
    plain = MaxEntClassifier().fit(frame[list("pqrs")], frame.y)
    assert_allclose(model.coef_, plain.coef_, atol=1e-8)
    assert_array_equal(
        model.predict(lazy[list("pqrs")]).compute(), plain.predict(frame.iloc[:, :4])
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(lazy[list("qprs")])


def test_complete_separation_predicts_by_the_limit():
    X, y = load_breast_cancer(return_X_y=True)
    model = MaxEntClassifier(C=np.inf).fit(X[:400], y[:400])
    assert model.solution_.status == "boundary"
    assert np.isinf(model.coef_).any()
    assert not np.isnan(model.coef_).any()
    assert_array_equal(model.predict_proba(X[:400])[:, 1], y[:400])
    assert_allclose(model.predict_proba(X[400:]).sum(axis=1), 1)
    assert get_scorer("roc_auc")(model, X[400:], y[400:]) > 0.8


def test_partial_separation_keeps_the_finite_log_odds():
    X, y = load_iris(return_X_y=True)
    model = MaxEntClassifier(C=np.inf).fit(X, y)
    assert not np.isnan(model.coef_).any()
    assert_array_equal(model.predict_proba(X)[:, 0], y == 0)
    scores = model.decision_function(X[50:])
    published = -42.6378 + X[50:] @ [-2.46522, -6.68089, 9.42939, 18.2861]
    assert_allclose(scores[:, 2] - scores[:, 1], published, atol=1e-3)


def test_in_pipelines_and_grid_searches():
    texts = ["good fine", "bad awful", "fine great", "awful poor", "great good", "poor bad"] * 3
    y = [1, 0] * 9
    bags = [dict.fromkeys(text.split(), 1) for text in texts]
    for vectorizer, X in [(TfidfVectorizer(), texts), (DictVectorizer(), bags)]:
        pipeline = make_pipeline(vectorizer, MaxEntClassifier())
        grid = {"maxentclassifier__C": [0.01, 10]}
        search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss").fit(X, y)
        assert search.best_params_ == {"maxentclassifier__C": 10}
        assert search.predict(X).tolist() == y


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": 0}, "C must be positive"),
        ({"C": np.nan}, "C must be positive"),
        ({"l1_ratio": 2}, "l1_ratio must lie between"),
        ({"fit_intercept": "no"}, "fit_intercept must be a bool"),
        ({"class_weight": "equal"}, 'a dict or "balanced"'),
        ({"class_weight": {"A": 2}}, '"A" is not a class. Did you mean "a"'),
        ({"class_weight": {"a": -2}}, 'class "a" is -2'),
        ({"solver": "lbfgs"}, "lbfgs"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MaxEntClassifier(**parameters).fit(*data(2))


def test_bad_data_is_named():
    X, y = data(2)
    frame = pd.DataFrame(X, columns=list("pqrs")).rename(index="id{}".format)
    holed = frame.assign(q=frame.q.mask(frame.index == "id7"))
    with pytest.raises(ValueError, match=r'"q" is NaN \(missing\) at row "id7"'):
        MaxEntClassifier().fit(holed, y)
    with pytest.raises(ValueError, match=r'"q" is NaN \(missing\) at row 7'):
        MaxEntClassifier().fit(frame, y).predict(holed)
    with pytest.raises(ValueError, match="NaN"):
        MaxEntClassifier().fit(np.ma.masked_greater(X, 2), y)
    with pytest.raises(ValueError, match='Column "s" does not hold numbers'):
        MaxEntClassifier().fit(frame.assign(s="text"), y)
    with pytest.raises(ValueError, match="label at row 0 is missing"):
        MaxEntClassifier().fit(X, [None, *y[1:]])
    with pytest.raises(ValueError, match="sample_weight: the value at row 0 is -1"):
        MaxEntClassifier().fit(X, y, sample_weight=-np.ones(len(y)))
