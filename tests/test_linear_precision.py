"""A column is only as precise as the type that it came in."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mlnotes import GradientDescentRegressor, LinearRegression, Ridge
from mlnotes.linear import iterative

pytestmark = pytest.mark.filterwarnings("error")


def make_collinear_data(row_count=200, offset=0, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(2, row_count)) + offset).astype(dtype)
    y = a.astype(float) + 2 * b + 0.1 * rng.normal(size=row_count)
    return np.column_stack([a, b, a + b]), y


def make_mixed_frame(X):
    rng = np.random.default_rng(1)
    return pd.DataFrame(X, columns=list("abc")).assign(
        wide=rng.normal(size=len(X)), shop=rng.choice(["p", "q"], len(X))
    )


CONTAINERS = {
    "array": lambda X: X,
    "rows": list,
    "sparse": sparse.csr_array,
    "pandas": make_mixed_frame,
    "nullable": lambda X: make_mixed_frame(X).convert_dtypes(),
    "polars": lambda X: pl.from_pandas(make_mixed_frame(X)),
    "arrow": lambda X: pa.Table.from_pandas(make_mixed_frame(X)),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("row_count", [20, 200, 20_000])
@pytest.mark.parametrize("offset", [0, 1000, 100_000])
def test_a_float32_sum_adds_no_rank(offset, row_count, container):
    X, y = make_collinear_data(row_count, offset)
    X = CONTAINERS[container](X)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == len(model.coef_) - 1
    assert np.abs(model.coef_).max() < 2
    assert np.isfinite(model.predict_interval(X)).all()
    assert model.leverage(X).sum() == pytest.approx(model.rank_ + 1)
    determined = model.summary().determined[1:].tolist()
    assert determined == [False] * 3 + [True] * (len(determined) - 3)


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearRegression(solver="svd", fit_intercept=False),
        Ridge(0),
        Ridge(1e-14),
        Ridge([1e-14, 1e-13]),
        GradientDescentRegressor(tol=1e-9),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_row_off_the_relation_gets_a_sensible_prediction(dtype, model):
    if dtype == "float16" and hasattr(model, "tol"):
        model = GradientDescentRegressor(tol=1e-6)
    model.fit(*make_collinear_data(dtype=dtype))
    assert model.predict([[0.333, 0.333, 0.667]]) == pytest.approx(1, abs=0.05)
    assert np.abs(model.coef_).max() < 2


def test_chunks_and_the_iterative_solver_agree_with_one_fit(monkeypatch):
    X, y = make_collinear_data()
    expected, chunked = LinearRegression().fit(X, y), LinearRegression()
    for rows in np.array_split(np.arange(len(y)), 7):
        chunked.partial_fit(X[rows], y[rows])
    assert chunked.rank_ == 2
    assert_allclose(chunked.coef_, expected.coef_, atol=1e-6)
    monkeypatch.setattr(iterative, "MAX_FACTOR_WORK", 0)
    iterated = LinearRegression().fit(sparse.csr_array(X), y)
    assert iterated.rank_ is None
    assert_allclose(iterated.coef_, expected.coef_, atol=1e-5)


def add_total(parts):
    return np.column_stack([parts, parts.sum(axis=1)])


def standardize(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


# Each makes float32 columns with one relation among them.
RELATIONS = {
    "total": add_total,
    "fractions": lambda parts: parts / parts.sum(axis=1, keepdims=True),
    "units": lambda parts: np.column_stack([parts, parts[:, 0] * 1.8 + 32]),
    "standardized": lambda parts: standardize(add_total(parts + 10)),
    "constant": lambda parts: np.column_stack(
        [parts, parts[:, 0] / 41 * (41 / parts[:, 0])]
    ),
}


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("seed", range(20))
def test_other_float32_relations(seed, relation):
    rng = np.random.default_rng(seed)
    parts = rng.lognormal(size=(500, rng.integers(2, 30))).astype("float32")
    X = RELATIONS[relation](parts)
    # Noise that grows with the row resembles rounding, which does too.
    noise = parts.mean(axis=1) * rng.normal(size=500) * (seed % 4 > 0)
    model = LinearRegression().fit(X, X[:, 0] - X[:, 1].astype(float) + noise)
    assert np.abs(model.coef_).max() < 100
    assert model.rank_ == X.shape[1] - 1 or not noise.any()


@pytest.mark.parametrize("degree, effect", [(2, 0), (2, 1), (3, 1)])
def test_a_polynomial_in_float32_years_is_kept(degree, effect):
    rng = np.random.default_rng(0)
    years = rng.integers(2000, 2021, 300).astype(float)
    X = np.float32(years[:, None] ** np.arange(1, degree + 1))
    y = effect * ((years - 2012) / 4) ** degree + 0.1 * rng.normal(size=300)
    expected = LinearRegression().fit(X.astype(float), y)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == degree
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-6)


def test_float64_columns_keep_their_last_digits():
    X, y = make_collinear_data()
    assert LinearRegression().fit(X.astype(float), y).rank_ == 3


@pytest.mark.parametrize("column_count", [28, 29, 60])
def test_a_wide_float32_table_of_low_rank(column_count):
    rng = np.random.default_rng(0)
    X = np.float32(
        rng.normal(size=(30, 5)) @ rng.normal(size=(5, column_count))
    )
    assert LinearRegression().fit(X, rng.normal(size=30)).rank_ == 5


def test_columns_that_are_nearly_always_integers_are_still_rounded():
    rng = np.random.default_rng(1)
    is_rare = rng.random((20_000, 2)) < 0.001
    parts = np.float32(1000 * np.where(is_rare, rng.random(is_rare.shape), 1))
    model = LinearRegression().fit(add_total(parts), rng.normal(size=20_000))
    assert model.rank_ == 2


@pytest.mark.parametrize(
    "dtype, offset, width", [("float32", 1.7e9, 3600), ("float16", 37, 0.8)]
)
def test_a_coarse_column_with_no_clear_effect_is_kept(dtype, offset, width):
    rng = np.random.default_rng(0)
    X = (offset + width * rng.random((100, 1))).astype(dtype)
    assert LinearRegression().fit(X, rng.normal(size=100)).rank_ == 1
