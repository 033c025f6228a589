"""Gradient descent converges, says that it has not, or says why not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_wine, make_regression
from sklearn.exceptions import ConvergenceWarning

from mlnotes import GradientDescentRegressor, InverseTime, LinearRegression

pytestmark = pytest.mark.filterwarnings("error")
SIZES = [None, 1, 10]


def heavy_tails():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, size=(2000, 5))
    return X, X @ rng.normal(size=5) + 20 * rng.standard_t(3, 2000)


DATA = {
    "diabetes": lambda: load_diabetes(return_X_y=True, scaled=False),
    "wine": lambda: load_wine(return_X_y=True),
    "wide": lambda: make_regression(2000, 200, noise=50, random_state=0),
    "heavy tails": heavy_tails,
}


@pytest.mark.parametrize("batch_size", SIZES)
@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("weighted", [False, True])
def test_defaults_reach_the_exact_fit(name, batch_size, weighted):
    X, y = DATA[name]()
    w = np.random.default_rng(0).uniform(0, 2, len(y)) if weighted else None
    model = GradientDescentRegressor(batch_size, random_state=0).fit(X, y, w)
    exact = LinearRegression().fit(X, y, w)
    assert exact.score(X, y, w) - model.score(X, y, w) <= model.tol
    squares = np.average((y - model.predict(X)) ** 2, weights=w)
    assert_allclose(model.loss_curve_[-1], squares / 2)
    assert len(model.loss_curve_) == model.n_iter_


@pytest.mark.parametrize("batch_size", SIZES)
def test_a_valley_too_flat_to_cross_is_a_warning(batch_size):
    x, hidden = np.random.default_rng(0).normal(size=(2, 100))
    X = np.column_stack([x, x + 1e-7 * hidden])
    with pytest.warns(ConvergenceWarning, match="short of the best"):
        GradientDescentRegressor(batch_size, max_iter=300).fit(X, x + hidden)


@pytest.mark.parametrize("batch_size", SIZES)
def test_inverse_time(batch_size):
    X, y = make_regression(1000, 3, noise=5, random_state=0)
    model = GradientDescentRegressor(batch_size, InverseTime(5, 50))
    model.set_params(random_state=0).fit(100 + 20 * X, y)
    assert model.score(100 + 20 * X, y) > 0.99


@pytest.mark.parametrize("batch_size", SIZES)
@pytest.mark.parametrize("rate", [0.01, InverseTime(5, 50)])
def test_divergence_names_the_step(batch_size, rate):
    model = GradientDescentRegressor(batch_size, rate, standardize=False)
    with pytest.raises(ValueError, match=r"step size 0\.0?1 "):
        model.fit(*DATA["diabetes"]())
    assert not hasattr(model, "n_features_in_")


def test_slow_divergence_is_caught_too():
    X, y = DATA["diabetes"]()
    limit = 2 / np.linalg.eigvalsh(np.corrcoef(X.T)).max()
    GradientDescentRegressor(None, 0.99 * limit, 200, None).fit(X, y)
    with pytest.raises(ValueError, match="diverged"):
        GradientDescentRegressor(None, 1.001 * limit, 200, None).fit(X, y)


def test_raw_batch_descent_is_the_textbook_loop():
    X, y = make_regression(50, 3, bias=4, random_state=0)
    design, theta = np.column_stack([np.ones(50), X]), np.zeros(4)
    for _ in range(7):
        theta -= 0.1 * design.T @ (design @ theta - y) / 50
    model = GradientDescentRegressor(None, 0.1, 7, None, False).fit(X, y)
    assert model.n_iter_ == 7
    assert_allclose([model.intercept_, *model.coef_], theta, 1e-12)


@pytest.mark.parametrize("n", [2, 3, 50, 51])
@pytest.mark.parametrize("batch_size", [1, 2, 7])
def test_seeded_descent_is_the_textbook_loop_on_numpys_shuffles(n, batch_size):
    X, y = make_regression(n, 3, bias=4, random_state=0)
    design, order = np.column_stack([np.ones(n), X]), np.arange(n)
    rng = np.random.default_rng(np.random.RandomState(5).randint(2**31 - 1))
    size, theta, average, losses = min(batch_size, n), np.zeros(4), 0, []
    for epoch in range(4):
        rng.shuffle(order)
        path = []
        for rows in np.split(order, range(size, n, size)):
            errors = design[rows] @ theta - y[rows]
            theta = theta - 0.01 * design[rows].T @ errors / size
            path.append(theta)
        share = 4 / (epoch + 4) if size < n else 1
        average = (1 - share) * average + share * np.mean(path, axis=0)
        losses.append(np.mean((design @ average - y) ** 2) / 2)
    model = GradientDescentRegressor(batch_size, 0.01, 4, None, False, 5)
    model.fit(X, y)
    assert_allclose([model.intercept_, *model.coef_], average, 1e-10)
    assert_allclose(model.loss_curve_, losses, 1e-10)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("tol", [None, 1e-4])
@pytest.mark.parametrize("batch_size", SIZES)
def test_raw_descent_takes_y_in_any_units(unit, tol, batch_size):
    X, y = make_regression(41, 2, noise=5, bias=4, random_state=0)
    model = GradientDescentRegressor(batch_size, "auto", 300, tol, False, 0)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected, 1e-9)


def test_the_seed_fixes_the_result():
    X, y = DATA["wine"]()
    fits = [
        GradientDescentRegressor(7, random_state=seed).fit(X, y).coef_
        for seed in (0, 0, 1)
    ]
    assert_array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


@pytest.mark.parametrize("batch_size", SIZES)
def test_constants_are_no_trouble(batch_size):
    X, y = make_regression(100, 2, random_state=0)
    model = GradientDescentRegressor(batch_size, random_state=0)
    assert_allclose(model.fit(X, 0 * y + 0.1).predict(X), 0.1)
    assert_allclose(model.fit(0 * X + 0.1, y).predict(X), y.mean())


@pytest.mark.parametrize("standardize", [True, False])
def test_a_table_with_nothing_to_learn_from_gets_the_mean(standardize):
    X, y = pd.DataFrame({"kind": ["a"] * 50}), np.arange(50.0)
    model = GradientDescentRegressor(standardize=standardize).fit(X, y)
    assert_allclose(model.predict(X), y.mean())
