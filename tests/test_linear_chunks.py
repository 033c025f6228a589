"""`partial_fit` on text columns equals `fit`, in any order of chunks."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from mlnotes import LinearRegression

pytestmark = pytest.mark.filterwarnings("error")


def fit_chunks(chunks, **parameters):
    model = LinearRegression(**parameters)
    for X, y in chunks:
        model.partial_fit(X, y)
    return model


def assert_every_order_equals_fit(chunks, X, y, **parameters):
    expected = LinearRegression(**parameters).fit(X, y)
    for order in permutations(chunks):
        model = fit_chunks(order, **parameters)
        assert model.coef_names_ == expected.coef_names_
        assert_allclose(model.coef_, expected.coef_, atol=1e-9)
        assert_allclose(model.predict(X), expected.predict(X), atol=1e-9)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_short_chunk_is_not_taken_for_identifiers(library):
    rng = np.random.default_rng(0)
    shop = np.r_[rng.integers(90, size=2000), np.arange(75, 100)]
    x, y = rng.normal(size=(2, 2025))
    X = library.DataFrame({"x": x, "shop": [f"shop {k}" for k in shop]})
    chunks = [(X[i : i + 1000], y[i : i + 1000]) for i in (0, 1000, 2000)]
    assert_every_order_equals_fit(chunks, X, y)


SIZES = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
# The values of one column in each of three chunks, and its dtype.
COLUMNS = {
    "null": ([[None, None], ["a", "b"], ["b", None, "c"]], None),
    "NaN": ([[np.nan], ["a", "b"], [np.nan]], None),
    "one token": ([["NA"], ["a", "NA"], ["a", "b"]], None),
    "two tokens": ([["None"], ["a", "None"], ["b", None]], None),
    "only tokens": ([["None", None], ["NA"], ["a", "b"]], None),
    "three tokens": ([["NA", "a"], ["n/a"], ["", "b"]], None),
    "padding": ([["a ", "b"], ["a"], [" c"]], None),
    "ordered": ([["large"], ["medium", "large"], ["small"]], SIZES),
    "declared": ([[3, 1], [None], [2, 1]], "category"),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_is_learned_across_chunks(name, fit_intercept):
    rng, (parts, dtype) = np.random.default_rng(0), COLUMNS[name]

    def make_frame(values, x):
        return pd.DataFrame({"x": x, name: pd.Series(values, dtype=dtype)})

    parts = [values * (5 + 2 * k) for k, values in enumerate(parts)]
    xs, ys = ([rng.normal(size=len(part)) for part in parts] for _ in "xy")
    chunks = list(zip(map(make_frame, parts, xs), ys, strict=True))
    X, y = make_frame(sum(parts, []), np.concatenate(xs)), np.concatenate(ys)
    assert_every_order_equals_fit(chunks, X, y, fit_intercept=fit_intercept)


def test_a_chunk_of_codes_that_was_read_as_integers():
    first = pd.DataFrame({"code": ["A7", "B2", "101"] * 3})
    second, y = pd.DataFrame({"code": [101, 102] * 3}), np.arange(15.0)
    model = fit_chunks([(first, y[:9]), (second, y[9:])])
    X = pd.concat([first, second.astype(str)])
    expected = LinearRegression().fit(X.astype("category"), y)
    assert_allclose(model.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "parts, message",
    [
        ([[np.nan] * 5, [1.5, 2.5]], "NaN in column 'v'"),
        ([["a", "b"], [1.5, 2.5]], "held categories before"),
        (
            [[f"user {k}" for k in range(i, i + 200)] for i in (0, 200)],
            "identifier",
        ),
        (
            [[f"{k} ml" for k in range(i, i + 10)] for i in (0, 10)],
            "with a unit",
        ),
    ],
)
def test_a_later_chunk_raises_where_fit_would(parts, message):
    first, second = ((pd.DataFrame({"v": v}), np.arange(len(v))) for v in parts)
    model = fit_chunks([first])
    before = model.predict(first[0])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*second)
    assert_allclose(model.predict(first[0]), before)
