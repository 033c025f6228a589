"""Units, containers, categories and faults, for every linear estimator."""

import pickle
import subprocess
import sys
import tracemalloc
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Timer

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from mlnotes import (
    GradientDescentRegressor,
    LinearRegression,
    Ridge,
    SimpleLinearRegression,
)

Descent = partial(GradientDescentRegressor, random_state=0)
UNPENALISED = [LinearRegression, Descent, partial(Descent, batch_size=1)]
ALL = [*UNPENALISED, Ridge]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def base(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X @ [1, 2, 3] + 0.1 * rng.normal(size=n), rng


def table(n=400, seed=0):
    X, y, rng = base(n, seed)
    town = rng.choice(["b", "a", "c", None], n, p=[0.5, 0.2, 0.2, 0.1])
    y += 2 * (town == "a") - (town == "c") + 5 * pd.isna(town)
    frame = pd.DataFrame({"m[kg]": X[:, 0], "town": town, "<b>$x$": X[:, 1]})
    frame["when"] = pd.to_datetime(1.7e9 + 1000 * X[:, 2], unit="s")
    frame["size"] = rng.choice(["s", "l"], n)
    return frame, y


def cannot_apply(estimator):
    if getattr(estimator, "batch_size", None) is None:
        return {}
    reason = "repeated rows are shuffled into other batches than weighted ones"
    check = "check_sample_weight_equivalence_on_{}_data"
    return {check.format(kind): reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [LinearRegression(), Ridge(), *map(Descent, [None, 1, 10])],
    expected_failed_checks=cannot_apply,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", UNPENALISED)
@pytest.mark.parametrize("n", [50, 1000])
@pytest.mark.parametrize("seed", range(6))
def test_units_and_offsets_change_nothing(model, n, seed):
    X, y, rng = base(n, seed)
    expected = model().fit(X, y).predict(X)
    reach = 200 if seed % 2 else 9
    units = 10.0 ** rng.uniform(-reach, reach, 3) * rng.choice([-1, 1], 3)
    moved = (X + rng.choice([0, 100, 1.7e9], 3)) * units
    offset, unit = rng.choice([0, 1e9]), 10.0 ** rng.uniform(-90, 90)
    got = model().fit(moved, (y + offset) * unit).predict(moved)
    assert_allclose(got / unit - offset, expected, atol=1e-6 * y.std())


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_in_the_target(unit):
    X, y, _ = base()
    expected = LinearRegression().fit(X, y).summary()
    got = LinearRegression().fit(X * unit, y * unit).summary()
    assert_allclose(got.t, expected.t, 1e-9)
    assert_allclose([got.r2, got.f_stat], [expected.r2, expected.f_stat], 1e-9)
    line = SimpleLinearRegression().fit(X[:, 0] * unit, y * unit)
    assert_allclose(line.coef_, SimpleLinearRegression().fit(X[:, 0], y).coef_)


@pytest.mark.parametrize("model", ALL)
def test_offsets_and_scaled_features_fit_well(model):
    X, y, _ = base()
    for moved in (100 + 20 * X, X + [1.7e9, 0, 0], X * [1e7, 1, 1]):
        assert model().fit(moved, y).score(moved, y) > 0.999


@pytest.mark.parametrize("n", [60, 1000, 300_000])
@pytest.mark.parametrize("unit, offset", [(1e7, 0), (1, 1.7e9), (1e-9, 0)])
def test_every_one_hot_column_in_any_units(n, unit, offset):
    X, y, rng = base(n)
    X = np.hstack([X, np.eye(5)[rng.integers(5, size=n)]])
    expected = LinearRegression().fit(X[:, :-1], y).predict(X[:, :-1])
    X[:, 0] = X[:, 0] * unit + offset
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 7
    assert abs(model.coef_[1:]).max() < 4
    assert_allclose(model.predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("offset", [273.15, 1.7e9])
def test_a_shifted_copy_of_a_column_adds_no_rank(offset):
    X, y, _ = base()
    nearly_constant = np.where(y > 0, 0.1 + 0.2, 0.3)
    X = np.column_stack([X, X[:, 0] + offset, nearly_constant])
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 3
    assert_allclose(model.coef_, [0.5, 2, 3, 0.5, 0], atol=0.02)
    assert LinearRegression().fit(X[:, [0, 4]], y).rank_ == 1


def test_wide_data_in_any_units():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 500)), rng.normal(size=20)
    moved = (X + 50) * 10.0 ** rng.uniform(-9, 9, 500)
    fits = [LinearRegression().fit(A[:20], y) for A in (X, moved)]
    assert fits[0].rank_ == fits[1].rank_ == 19
    assert_allclose(fits[0].predict(X[:20]), y, atol=1e-12)
    assert_allclose(fits[0].predict(X), fits[1].predict(moved), atol=1e-10)


@pytest.mark.parametrize("model", UNPENALISED)
@pytest.mark.parametrize("weight", [0.001, 1e12])
def test_equal_weights_are_no_weights(model, weight):
    X, y, _ = base()
    weighted = model().fit(X, y, np.full(len(y), weight))
    assert_allclose(weighted.coef_, model().fit(X, y).coef_, 1e-9)


@pytest.mark.parametrize("model", ALL)
def test_a_row_of_weight_zero_is_absent(model):
    X, y = table()
    X.loc[0, ["m[kg]", "town"]] = 1e300, "z"
    weighted = model().fit(X, y, np.arange(len(y)) > 0)
    assert_array_equal(weighted.coef_, model().fit(X[1:], y[1:]).coef_)


@pytest.mark.parametrize("model", ALL)
@pytest.mark.parametrize("n", [40, 3000])
def test_same_bits_from_every_container(model, n):
    X, y, _ = base(n)
    X = np.round(3 * X)
    X.flags.writeable = y.flags.writeable = False
    reference = model().fit(X, y)
    for same in [
        X.tolist(),
        X.astype(np.float32),
        X.astype(np.int8),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        pd.DataFrame(X).astype("Int64"),
        pl.DataFrame(X),
        sparse.csr_matrix(X),
        sparse.coo_array(X),
    ]:
        fitted = model().fit(same, y.tolist())
        assert_array_equal(fitted.coef_, reference.coef_)
        assert_array_equal(fitted.predict(same), reference.predict(X))
        assert_array_equal(reference.predict(same), reference.predict(X))


def test_a_line_from_every_container():
    seconds = np.arange(60)
    y = 3 + seconds / 10
    dates = pd.Series(pd.to_datetime(1_700_000_000 + seconds, unit="s"))
    for x in (
        (1_700_000_000 + seconds).tolist(),
        dates,
        dates.to_numpy(),
        dates.rename("when").to_frame(),
        pl.Series("when", dates),
        pl.Series(seconds),
        sparse.csr_array(seconds[:, None]),
    ):
        line = SimpleLinearRegression().fit(x, y)
        assert_allclose(line.coef_, 0.1, 1e-12)
        assert_allclose(line.predict(x), y, atol=1e-7)


@pytest.mark.parametrize("x", [[2, 2, 2], ["a", "b", "a"], np.eye(3)])
def test_a_line_needs_one_varying_number(x):
    with pytest.raises(ValueError, match="no slope|one column"):
        SimpleLinearRegression().fit(x, [1, 2, 3])


@pytest.mark.parametrize("solver", ["normal", "qr"])
def test_same_bits_on_any_threads(solver):
    X, y, _ = base(500_000)
    before = [library["num_threads"] for library in threadpool_info()]

    def fit(_=None):
        return LinearRegression(solver=solver).fit(X, y).coef_

    with threadpool_limits(1):
        alone = fit()
    with ThreadPoolExecutor(3) as pool:
        for coef in [fit(), *pool.map(fit, range(3))]:
            assert_array_equal(coef, alone)
    assert [library["num_threads"] for library in threadpool_info()] == before


def test_categories_are_coded_against_the_commonest_level():
    X, y = table()
    model = LinearRegression().fit(X, y)
    names = ["town[a]", "town[c]", "town[(missing)]"]
    assert model.coef_names_[:5] == ["m[kg]", *names, "<b>$x$"]
    assert_allclose(model.coef_[1:4], [2, -1, 5], atol=0.05)
    assert "town[b]" in Ridge().fit(X, y).coef_names_
    assert "&lt;b&gt;<span>$</span>x" in model.summary()._repr_html_()
    polars = pl.from_pandas(X)
    assert_array_equal(LinearRegression().fit(polars, y).coef_, model.coef_)
    X["town"] = pd.Categorical(X.town, ["q", "c", "b", "a"], ordered=True)
    assert_array_equal(model.predict(X), model.predict(polars))
    names = LinearRegression().fit(X, y).coef_names_
    assert names[1:4] == ["town[b]", "town[a]", "town[(missing)]"]


def test_categories_can_stand_in_for_the_intercept():
    X, y = table()
    without = LinearRegression(fit_intercept=False).fit(X, y)
    expected = LinearRegression().fit(X, y).predict(X)
    assert_allclose(without.predict(X), expected, atol=1e-6)
    assert without.summary().determined.all()


@pytest.mark.parametrize("model", ALL)
@pytest.mark.parametrize("column, new", [("town", "z"), ("size", None)])
def test_a_new_category_gets_the_average_effect(model, column, new):
    X, y = table()
    fitted = model().fit(X, y)
    with pytest.warns(UserWarning, match=f"'{column}'.*('z'|missing)"):
        predicted = fitted.predict(X.assign(**{column: new}))
    assert_allclose(predicted.mean(), fitted.predict(X).mean(), atol=1e-7)


@pytest.mark.filterwarnings("ignore:Column 'town'")
def test_cross_validation_survives_a_rare_category():
    X, y = table()
    X.loc[0, "town"] = "rare"
    assert cross_val_score(LinearRegression(), X, y).min() > 0.99
    model = LinearRegression().fit(X[1:], y[1:])
    assert_allclose(model.predict_interval(X).mean(axis=1), model.predict(X))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("size", [1, 90])
def test_chunks_may_bring_new_categories(intercept, size):
    X, y = table(300 if size > 1 else 40)
    X["when"] = X["when"].astype("int64") % 7
    order = np.argsort(X.town.fillna("d").to_numpy(), kind="stable")
    model = LinearRegression(intercept)
    for rows in np.array_split(order, len(y) // size):
        model.partial_fit(X.iloc[rows], y[rows])
    whole = LinearRegression(intercept).fit(X, y)
    assert model.coef_names_ == whole.coef_names_
    assert_allclose(model.coef_, whole.coef_, 1e-9)
    assert_allclose(model.summary().std_err, whole.summary().std_err, 1e-9)


def test_chunks_take_constant_memory():
    X, y, _ = base()
    model = LinearRegression().partial_fit(X, y).partial_fit(X, y)
    size = len(pickle.dumps(model))
    for _ in range(50):
        model.partial_fit(X, y)
    assert len(pickle.dumps(model)) <= size + 8


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(200_000, 50), (20_000, 1000)])
def test_a_large_fit_adds_under_a_tenth_of_x(shape):
    rng = np.random.default_rng(0)
    X, y = rng.random(shape), rng.random(shape[0])
    with threadpool_limits(2):
        assert peak_bytes(lambda: LinearRegression().fit(X, y)) < X.nbytes / 10


def test_huge_sparse_data_is_fitted_in_little_memory_or_refused():
    rng = np.random.default_rng(0)
    n, p = 100_000, 1_000_000
    places = (np.arange(n), rng.integers(5000, size=n) * 200)
    X = sparse.csr_array((rng.uniform(1, 2, n), places), shape=(n, p))
    y = X @ rng.normal(size=p) + 4
    for model in (LinearRegression(), Ridge(1e-3)):
        assert peak_bytes(partial(model.fit, X, y)) < 300e6
        assert model.score(X, y) > 0.9999
    with pytest.raises(ValueError, match="fitted by iteration"):
        LinearRegression().fit(X, y).summary()
    for refused in (LinearRegression(solver="qr"), Ridge([1, 2]), Descent()):
        with pytest.raises((ValueError, MemoryError), match="memory|sparse"):
            refused.fit(X, y)


def test_a_category_with_thousands_of_levels():
    X, y, rng = base(50_000)
    shop = rng.integers(5000, size=len(y))
    frame = pd.DataFrame(X).add_prefix("x").assign(shop=pd.Categorical(shop))
    y += np.sin(shop)
    assert LinearRegression().fit(frame, y).score(frame, y) > 0.999


@pytest.mark.parametrize("model", [*ALL, partial(Descent, standardize=False)])
@pytest.mark.parametrize("bad, word", [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("n", [2, 20, 300_000])
def test_a_bad_cell_is_named_and_the_old_fit_stays(model, bad, word, n):
    fitted = model().fit(*base()[:2])
    before = pickle.dumps(fitted)
    X, y, _ = base(n)
    X[n - 1, 1] = bad
    with pytest.raises(ValueError, match=f"{word} in column 'b', row {n - 1}"):
        fitted.fit(pd.DataFrame(X, columns=list("abc")), y)
    with pytest.raises(ValueError, match=f"{word} in column 'x1'"):
        fitted.predict(X)
    if hasattr(fitted, "partial_fit"):
        with pytest.raises(ValueError, match=word):
            fitted.partial_fit(X, y)
    assert pickle.dumps(fitted) == before


@pytest.mark.parametrize(
    "model, name, value",
    [
        (LinearRegression, "solver", "lu"),
        (LinearRegression, "fit_intercept", "no"),
        *((Ridge, "alpha", a) for a in (-1, np.nan, "1", [], [0, 1], None)),
        *((Descent, "batch_size", size) for size in (0, 2.5, True)),
        *((Descent, "learning_rate", rate) for rate in (0, "fast", None)),
        (Descent, "max_iter", 0),
        (Descent, "tol", -1),
    ],
)
def test_a_bad_parameter_is_named(model, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        model(**{name: value}).fit(*base()[:2])


def test_an_exact_fit_loads_no_compiler_and_no_plotting():
    script = """
import sys, numpy as np, mlnotes
x = np.linspace(1, 2, 3000)
for degree in (1, 9):
    X = np.vander(x, degree + 1)[:, :-1]
    mlnotes.LinearRegression().fit(X, np.sin(x)).summary()
    mlnotes.Ridge([1, 2]).fit(X, x).predict(X)
assert not {"numba", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("model", ALL)
def test_a_category_with_one_level_predicts_the_mean(model):
    X = pd.DataFrame({"town": ["a"] * 5})
    assert_allclose(model().fit(X, np.arange(5)).predict(X), 2)


def test_the_first_chunk_may_hold_one_level_and_nothing_else():
    X, y = pd.DataFrame({"town": list("aabbb")}), np.array([1, 3, 5, 6, 7])
    model = LinearRegression().partial_fit(X[:2], y[:2])
    assert_allclose(model.partial_fit(X[2:], y[2:]).coef_, [-4])


@pytest.mark.usefixtures("default_sigint_handler")
def test_an_interrupted_fit_keeps_the_old_one():
    X, y, _ = base()
    model = Descent(1).fit(X, y).set_params(max_iter=10**7, tol=None)
    before = pickle.dumps(model)
    Timer(0.2, interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :2], y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearRegression(solver="qr"),
        LinearRegression(solver="svd", fit_intercept=False),
        Ridge(),
        Ridge([0.1, 10.0]),
        GradientDescentRegressor(batch_size=10, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_frame_read_in_pieces_fits_as_an_array_does(model, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    y = X @ [1, 2, 3] + rng.normal(size=len(X))
    weights = rng.integers(3, size=len(X)) if weighted else None
    expected = model.fit(X, y, weights).predict(X)
    frame = pl.DataFrame(X)
    assert (model.fit(frame, y, weights).predict(X) == expected).all()
    with pytest.raises(ValueError, match="NaN in column 'column_1', row 7"):
        X[7, 1] = np.nan
        model.fit(pl.DataFrame(X), y)


def test_a_long_frame_is_not_copied():
    X = np.random.default_rng(0).normal(size=(400_000, 25))
    frame = pd.concat(
        [pd.Series(x, name=f"x{j}") for j, x in enumerate(X.T)], axis=1
    )
    tracemalloc.start()
    with threadpool_limits(2):
        LinearRegression().fit(frame, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
