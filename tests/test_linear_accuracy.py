"""Least squares against certified answers and against the peers."""

import re
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from mlnotes import LinearRegression, Ridge, SimpleLinearRegression
from mlnotes.linear import iterative

NIST = Path(__file__).resolve().parents[2] / "shared" / "nist"
DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10}
DEGREES |= {"Longley": 1} | {f"Wampler{k}": 5 for k in range(1, 6)}
SOLVERS = ["auto", "normal", "qr", "svd"]


def nist(name):
    """X, y, and the certified coefficients and their standard errors."""
    if not NIST.exists():
        pytest.skip("NIST's reference data is not beside the checkout")
    lines = (NIST / f"{name}.dat").read_text().splitlines()
    rows = [s.split()[1:] for s in lines[30:60] if re.match(r"\s*B\d", s)]
    data = np.loadtxt(lines[60:])
    X = np.hstack([data[:, 1:] ** k for k in range(1, DEGREES[name] + 1)])
    return X, data[:, 0], *np.array(rows, dtype=float).T


def make(n=300, p=6, targets=None, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) * rng.uniform(0.5, 3, p) + rng.normal(size=p)
    shape = () if targets is None else (targets,)
    y = X @ rng.normal(size=(p, *shape)) + 2 + rng.normal(size=(n, *shape))
    return X, y, rng.uniform(0.1, 3, n)


def assert_same_fit(ours, theirs, tolerance=1e-9):
    assert np.shape(ours.coef_) == np.shape(theirs.coef_)
    assert_allclose(ours.coef_, theirs.coef_, tolerance, tolerance)
    assert_allclose(ours.intercept_, theirs.intercept_, tolerance, tolerance)


@pytest.mark.parametrize("solver", ["auto", "qr", "svd"])
@pytest.mark.parametrize("name", DEGREES)
def test_certified_digits(name, solver):
    X, y, coef, std_err = nist(name)
    model = LinearRegression(not name.startswith("NoInt"), solver)
    summary = model.fit(X, y).summary()
    assert model.rank_ == X.shape[1]
    assert_allclose(summary.coef, coef, 1e-7 if name == "Filip" else 1e-13)
    assert_allclose(summary.std_err, std_err, 1e-7, 1e-13 * abs(coef).max())


@pytest.mark.parametrize("weight", [None, 0.3])
def test_digits_survive_many_blocks_and_weights(weight):
    X, y, coef, _ = nist("Wampler5")
    X, y = np.tile(X, (9000, 1)), np.tile(y, 9000)
    summary = LinearRegression().fit(X, y, weight).summary()
    assert_allclose(summary.coef, coef, 1e-13)


@pytest.mark.parametrize("name", ["Filip", "Wampler5"])
def test_normal_solver_refuses_what_it_would_get_wrong(name):
    X, y, *_ = nist(name)
    with pytest.raises(ValueError, match="cannot be trusted"):
        LinearRegression(solver="normal").fit(X, y)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(30, 4, None), (900, 5, 1), (700, 270, 3)])
def test_equals_scikit_learn(solver, intercept, shape):
    X, y, w = make(*shape)
    for weights in (None, w):
        ours = LinearRegression(intercept, solver).fit(X, y, weights)
        theirs = linear_model.LinearRegression(fit_intercept=intercept)
        assert_same_fit(ours, theirs.fit(X, y, weights))
        assert ours.rank_ == theirs.rank_
        assert_allclose(ours.predict(X), theirs.predict(X), 1e-9, 1e-9)


def test_simple_equals_general():
    X, y, w = make(p=1)
    simple = SimpleLinearRegression().fit(X[:, 0], y, w)
    general = LinearRegression().fit(X, y, w)
    assert isinstance(simple.coef_, float)
    assert_allclose(simple.predict(X[:, 0]), general.predict(X), 1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(200, 6, None), (20, 50, 2), (20, 20, 2)])
def test_ridge_equals_scikit_learn(intercept, shape):
    X, y, w = make(*shape)
    alphas = np.logspace(-2, 3, 9)
    for weights in (None, w):
        theirs = linear_model.Ridge(3.0, fit_intercept=intercept)
        ours = Ridge(3.0, intercept).fit(X, y, weights)
        assert_same_fit(ours, theirs.fit(X, y, weights))
        theirs = linear_model.RidgeCV(alphas, fit_intercept=intercept)
        ours = Ridge(alphas, intercept).fit(X, y, weights)
        assert ours.alpha_ == theirs.fit(X, y, weights).alpha_
        assert_same_fit(ours, theirs)


@pytest.mark.parametrize("shape", [(60, 30), (15, 40)])
def test_leave_one_out_in_wild_units(shape):
    X, y, _ = make(*shape)
    X[:, 3] *= 1e12
    alphas = [0.1, 10.0]
    errors = Ridge(alphas).fit(X, y).loo_errors_
    for alpha, error in zip(alphas, errors, strict=True):
        keep = ~np.eye(len(y), dtype=bool)
        left = [Ridge(alpha).fit(X[k], y[k]).predict(X[~k])[0] for k in keep]
        assert_allclose(error, np.mean((y - left) ** 2), 1e-7)


@pytest.mark.parametrize("solver", ["auto", "qr", "svd"])
@pytest.mark.parametrize("size", [1, 7, 250])
def test_chunks_equal_one_fit(solver, size):
    X, y, w = make(500 if size > 1 else 40, targets=2)
    X[:, 0] += 1e6
    model = LinearRegression(solver=solver)
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], y[rows], w[rows])
    whole = LinearRegression().fit(X, y, w)
    assert_same_fit(model, whole)
    errors = [m.summary(target=1).std_err for m in (model, whole)]
    assert_allclose(*errors, 1e-9)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_summary_equals_statsmodels(cov_type, intercept, weighted):
    X, y, w = make()
    w = w if weighted else np.ones(len(y))
    design = sm.add_constant(X) if intercept else X
    theirs = sm.WLS(y, design, w).fit(cov_type=cov_type)
    model = LinearRegression(intercept).fit(X, y, w if weighted else None)
    ours = model.summary(X, y, cov_type, w, level=0.9)
    low, high = theirs.conf_int(0.1).T
    expected = {
        "coef": theirs.params,
        "std_err": theirs.bse,
        "t": theirs.tvalues,
        "p_value": theirs.pvalues,
        "ci_low": low,
        "ci_high": high,
        "r2": theirs.rsquared,
        "adj_r2": theirs.rsquared_adj,
        "f_stat": theirs.fvalue,
        "sigma": theirs.scale**0.5,
    }
    for name, value in expected.items():
        assert_allclose(getattr(ours, name), value, 1e-8, 1e-300, err_msg=name)


@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_intervals_equal_statsmodels(kind):
    X, y, w = make()
    new = X[:9] * 2
    theirs = sm.WLS(y, sm.add_constant(X), w).fit()
    theirs = theirs.get_prediction(sm.add_constant(new), weights=w[:9])
    ours = LinearRegression().fit(X, y, w)
    assert_allclose(
        ours.predict_interval(new, 0.8, kind, w[:9]),
        theirs.conf_int(obs=kind == "prediction", alpha=0.2),
        1e-8,
    )


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-6])
def test_sigma_of_a_near_perfect_fit(noise):
    X, y, _ = make(2000)
    y = X.sum(axis=1) + noise * np.sin(y)
    expected = sm.OLS(y, sm.add_constant(X)).fit().scale ** 0.5
    sigma = LinearRegression().fit(X, y).summary().sigma
    assert_allclose(sigma, expected, 1e-8)


def test_undetermined_coefficients_are_marked():
    X, y, _ = make(p=3)
    twin = np.column_stack([X, 1e6 * X[:, 0]])
    model = LinearRegression().fit(twin, y)
    ours, plain = model.summary(), LinearRegression().fit(X, y).summary()
    assert ours.determined.tolist() == [True, False, True, True, False]
    assert np.isnan(ours.std_err[[1, 4]]).all()
    assert_allclose(ours.std_err[[0, 2, 3]], plain.std_err[[0, 2, 3]])
    assert "not determined" in repr(ours)
    assert np.isfinite(model.predict_interval(twin)).all()
    assert np.isfinite(model.predict_interval([twin.mean(axis=0)])).all()
    assert np.isinf(model.predict_interval(twin * [2, 1, 1, 1])).all()


def test_a_constant_column_hides_the_intercept():
    X, y, _ = make(p=2)
    model = LinearRegression().fit(np.column_stack([X, 0 * y + 5]), y)
    assert model.summary().determined.tolist() == [False, True, True, False]
    assert model.coef_[2] == 0


def test_a_level_seen_once_has_no_robust_error():
    X, y, _ = make(p=2)
    X = np.column_stack([X, np.arange(len(y)) == 5])
    errors = LinearRegression().fit(X, y).summary(X, y, "HC3").std_err
    assert np.isnan(errors).tolist() == [False, False, False, True]


def test_robust_errors_refuse_other_rows():
    X, y, w = make()
    model = LinearRegression().fit(X, y, w)
    for rows in [(None, None), (X, y), (X[1:], y[1:])]:
        with pytest.raises(ValueError, match="same X, y and sample_weight"):
            model.summary(*rows, cov_type="HC3")


def test_an_exact_fit_claims_no_certainty():
    X, y, _ = make(4, 3)
    model = LinearRegression().fit(X, y)
    assert np.isnan(model.summary().std_err).all()
    assert np.isinf(model.predict_interval(X)).all()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 2.0])
@pytest.mark.parametrize("shape", [(400, 30), (30, 80)])
def test_iteration_equals_factorising(intercept, alpha, shape):
    X, y, w = make(*shape, targets=2)
    X[:, 1:] *= np.random.default_rng(1).random(X[:, 1:].shape) < 0.3
    X[:, 0] += 1.7e9 * intercept
    X[:, 1] *= 1e7
    X[:, 2], X[:, 3], X[:, 4] = 0, 0.1, X[:, 5]
    slopes, intercepts = iterative.fit_iteratively(
        sparse.csr_array(X), y, w, intercept, alpha
    )
    direct = Ridge(alpha, intercept).fit(X, y, w)
    assert_allclose(slopes.T, direct.coef_, 1e-7, 1e-8)
    assert_allclose(X @ slopes + intercepts, direct.predict(X), atol=1e-5)


def test_iteration_warns_when_it_runs_out(monkeypatch):
    X, y, _ = make(targets=1)
    monkeypatch.setattr(iterative, "MAX_ITERATIONS", 2)
    with pytest.warns(ConvergenceWarning, match="not converged"):
        iterative.fit_iteratively(sparse.csr_array(X), y, None, True)


def refitted_errors(X, y, alpha):
    keep = ~np.eye(len(y), dtype=bool)
    left = [Ridge(alpha).fit(X[k], y[k]).predict(X[~k])[0] for k in keep]
    return np.mean((y - left) ** 2)


@pytest.mark.parametrize("unit", [1, 1e3, 1e5, 1e7])
@pytest.mark.parametrize("p", [3, 14, 40])
def test_leave_one_out_where_the_fit_passes_through_a_row(p, unit):
    X, y, _ = make(15, p)
    X[:, 0] = np.arange(15) == 3
    X, alphas = X * unit, [1e-3, 1, 10 * unit**2]
    expected = [refitted_errors(X, y, alpha) for alpha in alphas]
    assert_allclose(Ridge(alphas).fit(X, y).loo_errors_, expected, 1e-5)


@pytest.mark.parametrize("shape", [(30, 3), (12, 30)])
@pytest.mark.parametrize("wild", ["cells", "row", "weight"])
@pytest.mark.parametrize("size", [1e5, 1e8, 1e11])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_with_a_wild_row(shape, wild, size, intercept):
    X, y, w = make(*shape, targets=2)
    if wild == "cells":
        X[3, 1] = X[7, 2] = size
    elif wild == "row":
        X[3] *= size
    else:
        w[3] *= size
    alphas, keep = [10, 0.1], ~np.eye(len(y), dtype=bool)
    errors = Ridge(alphas, intercept).fit(X, y, w).loo_errors_
    for alpha, error in zip(alphas, errors, strict=True):
        model = Ridge(alpha, intercept)
        left = [model.fit(X[k], y[k], w[k]).predict(X[~k])[0] for k in keep]
        squares = ((y - left) ** 2).mean(axis=1)
        assert_allclose(error, np.average(squares, weights=w), 1e-6)


@pytest.mark.parametrize("alpha", [1, 1e-4, [0.1, 1]])
@pytest.mark.parametrize("unit", [1e4, 1e6, 1e8])
def test_ridge_shares_an_effect_equally_between_twins(unit, alpha):
    X, y, w = make()
    X[:, 0] *= unit
    twins = Ridge(alpha).fit(np.column_stack([X, X[:, 0]]), y, w)
    single = Ridge(twins.alpha_).fit(X, y, w)
    assert_allclose(twins.coef_[[0, -1]], single.coef_[0] / 2, 1e-5)


@pytest.mark.parametrize("chunks", [1, 3])
@pytest.mark.parametrize("constant", ["column", "dummies"])
def test_a_constant_among_the_columns_counts_as_an_intercept(constant, chunks):
    X, y, w = make()
    groups = np.eye(3)[np.arange(len(y)) % 3]
    own = np.full((len(y), 1), 2.5) if constant == "column" else groups
    design, y = np.hstack([X, own]), y + 100
    model = LinearRegression(fit_intercept=False)
    for rows in np.array_split(np.arange(len(y)), chunks):
        model.partial_fit(design[rows], y[rows], w[rows])
    ours, theirs = model.summary(), sm.WLS(y, design, w).fit()
    assert_allclose(
        [ours.r2, ours.adj_r2, ours.f_stat],
        [theirs.rsquared, theirs.rsquared_adj, theirs.fvalue],
        1e-8,
    )
    usual = LinearRegression().fit(design[:, :-1], y, w)
    assert_allclose(
        model.summary(design, y, "HC3", w).f_stat,
        usual.summary(design[:, :-1], y, "HC3", w).f_stat,
        1e-8,
    )


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-9)])
@pytest.mark.parametrize("power", range(8, 120, 4))
def test_a_pinned_fit_is_right_or_refused(model, power):
    X, y, _ = make(50, 3)
    try:
        model.fit(X, y, np.r_[10.0**power, np.ones(49)])
    except ValueError as error:
        assert power > 12 and "sample_weight is too uneven" in str(error)
    else:
        through = np.linalg.lstsq(X - X[0], y - y[0])[0]
        assert_allclose(model.coef_, through, rtol=1e-5)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
def test_fading_weights_allow_collinear_columns(model):
    X, y, _ = make(3000, 3)
    X, weights = np.c_[X, 2 * X[:, 0]], 0.9 ** np.arange(3000)
    recent = model.fit(X[:500], y[:500], weights[:500]).coef_
    assert_allclose(model.fit(X, y, weights).coef_, recent, rtol=1e-8)


def test_fading_weights_allow_a_level_seen_only_long_ago():
    X, y, _ = make(3000, 3)
    X, weights = np.c_[X, np.arange(3000) < 2000], 0.95 ** np.arange(3000)
    recent = LinearRegression().fit(X[:1000], y[:1000], weights[:1000])
    whole = LinearRegression().fit(X, y, weights)
    assert_allclose(whole.predict(X[:1000]), recent.predict(X[:1000]))


@pytest.mark.parametrize("order", [1, -1])
def test_a_chunk_too_heavy_for_the_others_is_refused(order):
    X, y, _ = make(50, 3)
    first, second = [(X[:1], y[:1], [1e40]), (X[1:], y[1:])][::order]
    model = LinearRegression().partial_fit(*first)
    with pytest.raises(ValueError, match="sample_weight"):
        model.partial_fit(*second)


def test_a_feature_in_the_last_digits_of_float32_is_kept():
    rng = np.random.default_rng(0)
    start = np.float32(1.7e9 + rng.uniform(0, 3e7, 500))
    end = np.float32(start + rng.uniform(0, 900, 500))
    model = LinearRegression().fit(np.c_[start, end], end - start)
    assert_allclose(model.coef_, [-1, 1], atol=1e-9)
